package tunnel

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
)

// probeTimeout bounds a request that a firewall may drop. Two of them fit in the default --browser-timeout.
const probeTimeout = 12 * time.Second

var (
	errNoContexts = errors.New("the browser cannot create contexts")
	errElsewhere  = errors.New("the browser is on another host, and the broker has no --tunnel-host")
	errOwnProxy   = errors.New("the browser has proxy settings of its own, which a tunnel would replace")
)

// probe finds out how an attached browser reaches the broker, or why its leases can have no tunnel. Its endpoint does
// not tell: one on loopback may lead into a container, or through SSH.
func (h *Hub) probe(ctx context.Context, browser *pool.Browser) (*network, error) {
	if !browser.Capabilities.Contexts {
		return nil, errNoContexts
	}
	n := &network{hub: h, ctx: browser.Context(), entrance: entrance{host: loopback, bind: loopback}}
	var err error
	n.browser, err = h.knock(ctx, browser, n.entrance)
	local := err == nil
	if errors.Is(err, errElsewhere) && h.config.Host != "" {
		n.entrance = remoteEntrance(h.config.Host)
		if n.browser, err = h.knock(ctx, browser, n.entrance); errors.Is(err, errElsewhere) {
			err = fmt.Errorf("the browser does not reach the broker at %s (--tunnel-host)", h.config.Host)
		}
	}
	if err != nil {
		return nil, err
	}
	if proxied, err := usesProxy(ctx, browser); err != nil || !proxied {
		return n, err
	}
	// A context has one proxy setting, so the route must stand in for the owner's, from the same host.
	n.wayOut = proxyInCommandLine(ctx, browser)
	if n.wayOut == nil || !local {
		return nil, errOwnProxy
	}
	return n, nil
}

// remoteEntrance binds every address unless host is one of this machine's: a name or a NAT may lead to any.
func remoteEntrance(host string) entrance {
	if ip := net.ParseIP(host); ip != nil {
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip}); err == nil {
			_ = listener.Close()
			return entrance{host: host, bind: host}
		}
	}
	return entrance{host: host}
}

// knock has the browser ask a listener for a random name, and returns who did.
func (h *Hub) knock(ctx context.Context, browser *pool.Browser, at entrance) (caller, error) {
	listener, err := h.ports.listen(at)
	if err != nil {
		return caller{}, err
	}
	name := strings.ToLower(rand.Text()) + ".localhost"
	knocked := make(chan caller, 1)
	listening, stop := context.WithCancel(ctx)
	var answering sync.WaitGroup
	answering.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			answering.Go(func() { answerKnock(listening, conn, name, knocked) })
		}
	})
	settings := cdp.Params{"proxyServer": at.proxyURL(proxyrules.SOCKS5, listener), "proxyBypassList": bypassNothing}
	_, err = fetch(ctx, browser, settings, "http://"+name+"/")
	stop()
	h.ports.release(listener)
	answering.Wait()
	switch {
	case len(knocked) > 0:
		return <-knocked, nil
	case err != nil:
		return caller{}, err
	}
	return caller{}, errElsewhere
}

func answerKnock(ctx context.Context, conn *net.TCPConn, name string, knocked chan<- caller) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if target, err := readSOCKS(conn); err == nil && target.Host == name {
		from, _ := callerOf(conn)
		wait.Offer(knocked, from)
	}
}

// usesProxy asks for a name with a label too long for DNS. Chrome fails it without a query, unless it has a proxy.
func usesProxy(ctx context.Context, browser *pool.Browser) (bool, error) {
	netError, err := fetch(ctx, browser, nil, "http://"+strings.Repeat("x", 64)+".invalid/")
	return netError != "net::ERR_NAME_NOT_RESOLVED", err
}

var proxyFlag = regexp.MustCompile(`--(no-)?proxy-[a-z-]+(=\S*)?`)

// proxyInCommandLine returns nil for a proxy that is set in any other way.
func proxyInCommandLine(ctx context.Context, browser *pool.Browser) *proxyrules.Rules {
	var info struct{ CommandLine string }
	_ = browser.Root().Call(ctx, "SystemInfo.getInfo", nil, &info)
	rules, _ := proxyrules.FromFlags(proxyFlag.FindAllString(strings.ReplaceAll(info.CommandLine, `"`, ""), -1))
	return rules
}

// fetch loads a URL in a throwaway context with those settings, and returns the network's error, if any.
func fetch(ctx context.Context, browser *pool.Browser, settings cdp.Params, url string) (netError string, err error) {
	// Unlike a navigation, this shows no error page, for which Chrome would test the network on its own.
	var loaded struct{ Resource struct{ NetErrorName string } }
	err = browser.Probe(ctx, settings, func(session cdp.Session, targetID string) error {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		options := cdp.Params{"disableCache": true, "includeCredentials": false}
		params := cdp.Params{"frameId": targetID, "url": url, "options": options}
		return session.Call(ctx, "Network.loadNetworkResource", params, &loaded)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return "net::ERR_TIMED_OUT", nil
	}
	return loaded.Resource.NetErrorName, err
}
