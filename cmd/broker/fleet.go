package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/fleet"
)

type fleetConfig struct {
	peers                []string
	name, ca, serverName string
}

func (c *fleetConfig) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&c.peers, "peer", nil,
		"the gRPC `HOST:PORT` of a replica, or of all that the host name resolves to (repeatable)")
	flags.StringVar(&c.name, "replica-name", "", "this replica's `name` in ids and lists (default: from the host name)")
	flags.StringVar(&c.ca, "peer-ca", "", "a PEM `file` of the authorities of peers' certificates (default: the system's)")
	flags.StringVar(&c.serverName, "peer-server-name", "", "the `name` in peers' certificates (default: that in --peer)")
}

func (c *fleetConfig) check(network networkConfig, access *accessConfig) error {
	for _, peer := range c.peers {
		host, port, err := net.SplitHostPort(peer)
		if n, _ := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strconv.FormatUint(n, 10) != port || n == 0 {
			return fmt.Errorf("--peer %q is not one HOST:PORT; repeat the flag for several", peer)
		}
	}
	switch {
	case len(c.peers) == 0 && c.name+c.ca+c.serverName != "":
		return errors.New("--replica-name, --peer-ca and --peer-server-name need --peer")
	case c.ca+c.serverName != "" && access.certificate == "":
		return errors.New("--peer-ca and --peer-server-name need --tls-cert: without it replicas talk in clear text")
	case len(c.peers) > 0 && (network.grpc.network != "tcp" || network.http.network != "tcp"):
		return errors.New("--peer needs --listen and --http-listen on TCP, where the other replicas can reach them")
	case c.name != "" && !fleet.ValidName.MatchString(c.name):
		return fmt.Errorf("--replica-name %q must have up to 70 lower-case letters, digits and hyphens", c.name)
	}
	return nil
}

// start returns nil for a broker on its own.
func (c *fleetConfig) start(w *wiring, clearText bool) *fleet.Fleet {
	if len(c.peers) == 0 {
		return nil
	}
	host, _ := os.Hostname()
	config := fleet.Config{
		Name: cmp.Or(c.name, replicaName(host, w.grpc.(*net.TCPAddr).Port)), Peers: c.peers, ClearText: clearText,
		Metrics: w.metrics, Log: w.log,
	}
	if certificates := w.server.Certificates; certificates != nil {
		config.TLS = func(host string) *tls.Config { return certificates.Peer(cmp.Or(c.serverName, host)) }
	}
	w.log.Info("joining a fleet", "replica", config.Name, "peers", c.peers)
	return fleet.Start(config)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// replicaName stays the same across restarts, and differs for brokers that share a host.
func replicaName(host string, port int) string {
	host, _, _ = strings.Cut(strings.ToLower(host), ".")
	name := cmp.Or(strings.Trim(notInName.ReplaceAllString(host[:min(len(host), 63)], "-"), "-"), "broker")
	if port != 7070 {
		name += "-" + strconv.Itoa(port)
	}
	return name
}
