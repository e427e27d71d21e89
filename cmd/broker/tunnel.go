package main

import (
	"fmt"
	"net"
	"os"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/feature/tunnel"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
)

func (c *browserConfig) tunnelFeature(flags *pflag.FlagSet) wireFunc {
	var config tunnel.Config
	flags.BoolVar(&config.AllowHostLoopback, "allow-host-loopback", false,
		"let leases without a tunnel reach this host's loopback, even if the broker listens beyond it")
	flags.Var(checkedValue(&config.Host, "host", "", parseTunnelHost), "tunnel-host",
		"the name or IP address by which an attached browser on another host reaches this one")
	return func(w *wiring) error { return wireTunnel(w, config, c.launch.Flags) }
}

func parseTunnelHost(text string) (string, error) {
	_, _, noPort := net.SplitHostPort(text)
	target, err := hostpattern.ParseTarget(text, 1)
	if err != nil || noPort == nil || target.IP().IsUnspecified() {
		return "", fmt.Errorf("%q is not a name or an IP address, without a port, that a browser could dial", text)
	}
	return target.Host, nil
}

func wireTunnel(w *wiring, config tunnel.Config, flags []string) (err error) {
	config.Listeners, config.Log = []net.Addr{w.grpc, w.http}, w.log
	config.MaxSockets = w.capacity.pageSockets
	if w.pool.Launch != nil {
		config.Mapping = hostpattern.MappingIn(flags)
		if config.Proxy, err = proxyrules.FromFlags(flags); err != nil {
			return fmt.Errorf("--browser-flag: %w", err)
		} else if config.Proxy == nil {
			if config.Proxy, err = proxyrules.FromEnvironment(os.Getenv); err != nil {
				return err
			}
		}
	}
	hub := tunnel.New(config)
	w.use(hub.Feature())
	w.server.Tunnel, w.network = hub, hub
	w.onClose(hub.Wait)
	return nil
}
