package tunnel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
)

// remembered bounds the targets and the requests that a lease keeps track of.
const remembered = 4096

// outcomes has how a lease's latest connection to each target went. Chrome knows only the proxy, so they give its
// events the error and the address that they would have had on the worker.
type outcomes struct {
	mu       sync.Mutex
	warn     func(text string) // may be nil
	byTarget map[hostpattern.Target]outcome
	last     *failure          // of any target
	requests map[string]string // the URL of each that is under way, by its id
}

type outcome struct {
	address netip.AddrPort
	cause   *failure
}

func (o *outcomes) warnBy(warn func(text string)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.warn = warn
}

func (o *outcomes) add(target hostpattern.Target, address netip.AddrPort, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byTarget == nil || len(o.byTarget) >= remembered {
		o.byTarget = map[hostpattern.Target]outcome{}
	}
	now := outcome{cmp.Or(address, o.byTarget[target].address), nil}
	if err != nil {
		now.cause = explain(err)
		o.last = now.cause
	}
	o.byTarget[target] = now
	if now.cause != nil && now.cause.why != "" && o.warn != nil {
		o.warn(fmt.Sprintf("a page's connection to %s failed: %s", target, now.cause.why))
	}
}

func (o *outcomes) of(address string) outcome {
	u, err := url.Parse(address)
	if err != nil {
		return outcome{}
	}
	usualPorts := map[string]uint16{"http": 80, "https": 443, "ws": 80, "wss": 443}
	target, _ := hostpattern.ParseTarget(u.Host, usualPorts[u.Scheme])
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.byTarget[target]
}

// localError replaces the proxy's error in a text about a URL.
func (o *outcomes) localError(text, address string, withWhy bool) string {
	const reset = "net::ERR_CONNECTION_RESET" // what serveHTTP leaves the browser with
	cause, proxys := o.of(address).cause, reset
	o.mu.Lock()
	defer o.mu.Unlock()
	if strings.Contains(text, errSOCKS.Error()) {
		cause, proxys = cmp.Or(cause, o.last), errSOCKS.Error() // a redirect may have led elsewhere
	}
	if strings.Contains(text, "ERR_CERT_AUTHORITY_INVALID") && o.warn != nil {
		o.warn("the broker's browser does not trust a site's certificate, whatever this machine does: " +
			"have the broker's operator add its authority, or set your client to ignore certificate errors")
	}
	switch {
	case cause == nil:
		return text
	case withWhy:
		return strings.Replace(text, proxys, cause.Error(), 1)
	}
	return strings.Replace(text, proxys, "net::"+cause.code, 1)
}

func (o *outcomes) explainNavigation(c *scope.Command) error {
	address := c.Params.String("url")
	c.OnResult(func(result *envelope.Object) {
		if text := result.String("errorText"); text != "" {
			result.Set("errorText", o.localError(text, address, true))
		}
	})
	return nil
}

func (o *outcomes) events() map[string]scope.EventHook {
	edit := func(change func(params *envelope.Object)) scope.EventHook {
		return func(_ scope.Client, raw json.RawMessage) json.RawMessage {
			params := envelope.ParseObject(raw)
			change(params)
			return params.Bytes()
		}
	}
	fail := func(key string) scope.EventHook {
		return edit(func(params *envelope.Object) {
			params.Set(key, o.localError(params.String(key), o.urlOf(params.String("requestId")), false))
		})
	}
	return map[string]scope.EventHook{
		"Network.requestWillBeSent": edit(func(params *envelope.Object) {
			o.begin(params.String("requestId"), params.Object("request").String("url"))
			o.readdress(params, "redirectResponse")
		}),
		"Network.webSocketCreated":    edit(func(p *envelope.Object) { o.begin(p.String("requestId"), p.String("url")) }),
		"Network.responseReceived":    edit(func(p *envelope.Object) { o.readdress(p, "response") }),
		"Network.loadingFailed":       fail("errorText"),
		"Network.webSocketFrameError": fail("errorMessage"),
		"Log.entryAdded": edit(func(params *envelope.Object) {
			if entry := params.Object("entry"); strings.Contains(entry.String("text"), "net::ERR_") {
				entry.Set("text", o.localError(entry.String("text"), entry.String("url"), false))
				params.Set("entry", entry)
			}
		}),
	}
}

// begin keeps a request until room is needed, since each of several clients hears of its end.
func (o *outcomes) begin(requestID, address string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.requests == nil || len(o.requests) >= remembered {
		o.requests = map[string]string{}
	}
	o.requests[requestID] = strings.Clone(address[:min(len(address), 300)])
}

func (o *outcomes) urlOf(requestID string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.requests[requestID]
}

func (o *outcomes) readdress(params *envelope.Object, key string) {
	if !params.Has(key) {
		return
	}
	response := params.Object(key)
	address := o.of(response.String("url")).address
	if !address.IsValid() || response.String("remoteIPAddress") == "" {
		return
	}
	ip := address.Addr().Unmap().String()
	if strings.Contains(ip, ":") {
		ip = "[" + ip + "]"
	}
	response.Set("remoteIPAddress", ip)
	response.Set("remotePort", address.Port())
	params.Set(key, response)
}
