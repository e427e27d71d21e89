package tunnel_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestGuards(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t)
	var linkLocalHits atomic.Int32
	open := serve(t, h.HTML("open"))
	guarded := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { linkLocalHits.Add(1) }))
	own := port(b.HTTPAddr)

	for name, client := range map[string]*h.CDP{"tunnel": b.CtlLease(t).Connect(), "no tunnel": b.Connect(t)} {
		page := client.Open("about:blank")
		for _, host := range []string{"site.test", "localhost", "home.test", "[::1]"} {
			h.Equal(t, name+": "+host, load(page, "http://"+host+":"+open+"/"), "open")
		}
		for _, host := range []string{linkLocalIP, "metadata.test", "[::ffff:" + linkLocalIP + "]"} {
			h.Contains(t, name+": "+host, load(page, "http://"+host+":"+guarded+"/"), "BLOCKED", "link-local")
		}
		for _, host := range []string{"127.0.0.1", "x.localhost", "home.test", hostIP, "[::ffff:127.0.0.1]"} {
			want := []string{"BLOCKED", "own ports"}
			if host == hostIP && name == "tunnel" { // it is the worker's address too, and the broker does not listen on it
				want = []string{"ERR_CONNECTION_REFUSED"}
			}
			h.Contains(t, name+": "+host, load(page, "http://"+host+":"+own+"/metrics"), want...)
		}
		via := func(proxy, bypass string) h.Page {
			made := client.Call("Target.createBrowserContext", h.P{"proxyServer": proxy, "proxyBypassList": bypass})
			return client.OpenIn(made.Get("browserContextId").Str(), "about:blank")
		}
		h.Contains(t, name+": the broker as a proxy", load(via(b.HTTPAddr, ""), "http://site.test/"), "own ports")
		h.Contains(t, name+": a link-local proxy", load(via(linkLocalIP+":"+guarded, ""), "http://site.test/"), "link-local")
		for _, proxy := range []string{"direct://", "socks5://localhost:1", "localhost:1"} {
			h.Contains(t, name+": past "+proxy, load(via(proxy, "*"), "http://metadata.test:"+guarded+"/"), "link-local")
		}
		h.Refused(t, "a bad proxy", client.Err("Target.createBrowserContext", h.P{"proxyServer": "ftp://x"}), "ftp://x")
	}
	h.Equal(t, "requests at the link-local address", linkLocalHits.Load(), 0)

	b.Ctl(t, "lease", "--expose", "http://db").Fails(`"http://db" is not a host pattern`)
	b.Ctl(t, "lease", "--expose", "db", "--no-tunnel").Fails("--expose", "--no-tunnel")
	h.Equal(t, "a tunnel without asking", b.Lease(t, nil).Grant().GetCapabilities().GetTunnel(), false)
	asked := b.Lease(t, &pb.LeaseOptions{Tunnel: &pb.TunnelOptions{}}).Grant()
	h.Equal(t, "a tunnel on asking", asked.GetCapabilities().GetTunnel(), true)
}

func TestOperatorsProxy(t *testing.T) {
	t.Parallel()
	proxy, open := recordingProxy(t), serve(t, h.HTML("open"))
	for name, c := range map[string]struct {
		options     h.BrokerOptions
		credentials string
	}{
		"Environment": {
			h.BrokerOptions{Env: []string{"HTTP_PROXY=http://op:pw@" + proxy, "NO_PROXY=site.test"}}, "Basic b3A6cHc=",
		},
		"Flags": {h.BrokerOptions{Flags: []string{
			"--browser-flag=--proxy-server=" + proxy, "--browser-flag=--proxy-bypass-list=site.test",
			"--browser-flag=--host-resolver-rules=MAP *.test " + hostIP + ", MAP * ~NOTFOUND, EXCLUDE metadata.test",
		}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			page := c.options.Start(t).CtlLease(t).Connect().Open("about:blank")
			h.Equal(t, "a far host", load(page, "http://far.test/x"), "proxied http://far.test/x"+c.credentials)
			h.Equal(t, "a bypassed host", load(page, "http://site.test:"+open+"/"), "open")
			h.Equal(t, "the worker's", load(page, "http://localhost:"+open+"/"), "open")
			h.Contains(t, "a guarded host", load(page, "http://metadata.test:"+open+"/"), "link-local")
		})
	}
}
