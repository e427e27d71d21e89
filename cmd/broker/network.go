package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

type networkConfig struct {
	grpc, http    address
	advertise     *url.URL
	advertiseGRPC string
}

func (c *networkConfig) addFlags(flags *pflag.FlagSet) {
	flags.Var(checkedValue(&c.grpc, "address", "127.0.0.1:7070", parseAddress), "listen",
		"where to serve gRPC: HOST:PORT, or unix:///path")
	flags.Var(checkedValue(&c.http, "address", "127.0.0.1:7071", parseAddress), "http-listen",
		"where to serve CDP, health and metrics: HOST:PORT, or unix:///path")
	flags.Var(checkedValue(&c.advertise, "url", "", parseAdvertiseURL), "advertise-url",
		"how workers reach the HTTP port, if not at --http-listen, such as https://browsers.example.com")
	flags.StringVar(&c.advertiseGRPC, "advertise-addr", "",
		"the `address` by which runners reach gRPC, if not at the port of --listen on the web page's host")
}

// listen binds both listeners, or neither.
func (c *networkConfig) listen() (grpc, http net.Listener, err error) {
	if grpc, err = c.grpc.listen("--listen"); err != nil {
		return nil, nil, err
	}
	if http, err = c.http.listen("--http-listen"); err != nil {
		return nil, nil, errors.Join(err, grpc.Close())
	}
	return grpc, http, nil
}

// address is somewhere to listen.
type address struct{ network, name string }

func addressOf(listener net.Listener) address {
	return address{listener.Addr().Network(), listener.Addr().String()}
}

func (a address) String() string {
	switch {
	case a.network != "unix":
		return a.name
	case strings.HasPrefix(a.name, "/"):
		return "unix://" + a.name
	}
	return "unix:" + a.name
}

func parseAddress(text string) (address, error) {
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		path = strings.TrimPrefix(path, "//")
		if path == "" {
			return address{}, fmt.Errorf("%q has no path, as in unix:///run/broker.sock", text)
		}
		return address{"unix", path}, nil
	}
	host, port, err := net.SplitHostPort(text)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return address{}, fmt.Errorf("%q is neither HOST:PORT nor unix:///path", text)
	}
	if host == "localhost" {
		host = "127.0.0.1" // whatever the resolver would say
	}
	if _, err := netip.ParseAddr(host); err != nil && host != "" {
		return address{}, fmt.Errorf("%q needs an IP address, or none for all of them, as in :%s", text, port)
	}
	return address{"tcp", net.JoinHostPort(host, port)}, nil
}

// exposed reports whether other hosts can reach the address.
func (a address) exposed() bool {
	at, err := netip.ParseAddrPort(a.name)
	return a.network == "tcp" && (err != nil || !at.Addr().IsLoopback())
}

func (a address) listen(flag string) (net.Listener, error) {
	if a.network == "unix" {
		removeStaleSocket(a.name)
	}
	listener, err := net.Listen(a.network, a.name)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use, perhaps by another broker: choose another address with %s", a, flag)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%s): %w", a, flag, err)
	}
	return listener, nil
}

// removeStaleSocket removes what a killed broker left. It spares any other file, and a socket that someone serves.
func removeStaleSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // if it stays, listening says so
	}
}

// parseAdvertiseURL returns the ws:// or wss:// form of a URL.
func parseAdvertiseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("it must be a URL such as http://localhost:9000, with no user, query or fragment")
	}
	switch u.Scheme {
	case "http", "ws":
		u.Scheme = "ws"
	case "https", "wss":
		u.Scheme = "wss"
	default:
		return nil, fmt.Errorf("the scheme %q is not http, https, ws or wss", u.Scheme)
	}
	return u, nil
}
