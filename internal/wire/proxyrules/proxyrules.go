// Package proxyrules reads Chrome's manual proxy settings, and tells which proxies a request would use.
package proxyrules

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
)

// Protocol is how a proxy is spoken to.
type Protocol string

// The protocols. Direct stands for no proxy.
const (
	Direct Protocol = "direct"
	HTTP   Protocol = "http"
	HTTPS  Protocol = "https"
	SOCKS4 Protocol = "socks4"
	SOCKS5 Protocol = "socks5"
)

var defaultPorts = map[Protocol]uint16{HTTP: 80, HTTPS: 443, SOCKS4: 1080, SOCKS5: 1080}

// Proxy is one proxy server.
type Proxy struct {
	Protocol Protocol
	Address  hostpattern.Target
	User     *url.Userinfo // only a proxy from the environment has one
}

// SpeaksHTTP reports whether the proxy takes HTTP requests.
func (p Proxy) SpeaksHTTP() bool { return p.Protocol == HTTP || p.Protocol == HTTPS }

// Rules choose proxies for requests. A nil *Rules chooses none.
type Rules struct {
	byScheme map[string][]Proxy // under "" for every scheme that has none of its own
	bypass   []bypassRule
}

// Parse reads the values of --proxy-server and --proxy-bypass-list. Without a server it returns nil.
func Parse(servers, bypass string) (*Rules, error) {
	if strings.TrimSpace(servers) == "" {
		return nil, nil
	}
	rules := &Rules{byScheme: map[string][]Proxy{}, bypass: parseBypass(bypass)}
	for entry := range strings.SplitSeq(servers, ";") {
		scheme, list, found := strings.Cut(strings.TrimSpace(entry), "=")
		protocol := HTTP
		scheme = strings.TrimSpace(scheme)
		if !found {
			scheme, list = "", scheme
		} else if scheme == "socks" {
			scheme, protocol = "", SOCKS4
		}
		for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			proxy, err := parseProxy(strings.TrimSpace(text), protocol)
			if err != nil {
				return nil, err
			}
			rules.byScheme[scheme] = append(rules.byScheme[scheme], proxy)
		}
	}
	return rules, nil
}

// FromFlags reads the proxy settings in a browser's command line. Without any it returns nil.
func FromFlags(flags []string) (*Rules, error) {
	values := map[string]string{}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		values[name] = strings.Trim(value, `"'`) // some clients quote as if for a shell
	}
	if _, none := values["--no-proxy-server"]; none {
		return Parse("direct://", "")
	}
	for _, name := range []string{"--proxy-pac-url", "--proxy-auto-detect"} {
		if _, given := values[name]; given {
			return nil, fmt.Errorf("%s needs a proxy script, which the broker cannot run: use --proxy-server", name)
		}
	}
	return Parse(values["--proxy-server"], values["--proxy-bypass-list"])
}

func parseProxy(text string, protocol Protocol) (Proxy, error) {
	if strings.Contains(text, "@") {
		return Proxy{}, errors.New("a proxy's address cannot hold credentials: give them when the proxy asks")
	}
	address := text
	if name, rest, found := strings.Cut(text, "://"); found {
		protocol, address = Protocol(strings.ToLower(name)), strings.TrimSuffix(rest, "/")
	}
	switch protocol {
	case Direct:
		return Proxy{Protocol: Direct}, nil
	case "socks", "socks5h":
		protocol = SOCKS5
	}
	port, known := defaultPorts[protocol]
	target, err := hostpattern.ParseTarget(address, port)
	if !known || err != nil {
		return Proxy{}, fmt.Errorf("the proxy %.300q is not HOST:PORT after http://, https://, socks4:// or socks5://", text)
	}
	return Proxy{Protocol: protocol, Address: target}, nil
}

// For lists the proxies to try in turn for an "http" or "https" request. It is empty for one that goes direct.
func (r *Rules) For(scheme string, target hostpattern.Target) []Proxy {
	if r == nil || r.bypasses(scheme, target) {
		return nil
	}
	if proxies := r.byScheme[scheme]; proxies != nil {
		return proxies
	}
	return r.byScheme[""]
}

// Proxies lists every proxy that the rules name.
func (r *Rules) Proxies() (all []Proxy) {
	if r == nil {
		return nil
	}
	for _, proxies := range r.byScheme {
		all = append(all, proxies...)
	}
	return slices.DeleteFunc(all, func(p Proxy) bool { return p.Protocol == Direct })
}

// NeedHTTP reports whether following the rules takes more than a request's host and port, which is all that SOCKS
// tells.
func (r *Rules) NeedHTTP() bool {
	if r == nil {
		return false
	}
	return r.byScheme["http"] != nil || r.byScheme["https"] != nil ||
		slices.ContainsFunc(r.Proxies(), Proxy.SpeaksHTTP) ||
		slices.ContainsFunc(r.bypass, func(rule bypassRule) bool { return rule.scheme != "" })
}

type bypassRule struct {
	scheme  string // empty for any
	matches func(hostpattern.Target) bool
	undoes  bool // what it matches is proxied after all
}

// parseBypass skips what it cannot read, as Chrome does.
func parseBypass(list string) (rules []bypassRule) {
	for text := range strings.FieldsFuncSeq(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ';' }) {
		switch text = strings.TrimSpace(text); text {
		case "<-loopback>":
			rules = append(rules, bypassRule{matches: bypassedByDefault, undoes: true})
		case "<local>":
			rules = append(rules, bypassRule{matches: isPlainName})
		default:
			scheme, rest, found := strings.Cut(text, "://")
			if !found {
				scheme, rest = "", text
			}
			if pattern, err := hostpattern.Parse(rest); err == nil {
				rules = append(rules, bypassRule{scheme: scheme, matches: pattern.Matches})
			}
		}
	}
	return rules
}

// bypasses lets the last rule that matches decide.
func (r *Rules) bypasses(scheme string, target hostpattern.Target) bool {
	for _, rule := range slices.Backward(r.bypass) {
		if (rule.scheme == "" || rule.scheme == scheme) && rule.matches(target) {
			return !rule.undoes
		}
	}
	return bypassedByDefault(target)
}

func bypassedByDefault(target hostpattern.Target) bool {
	return target.IsLocalhost() || target.IP().IsLoopback() || target.IP().IsLinkLocalUnicast()
}

func isPlainName(target hostpattern.Target) bool { return !strings.ContainsAny(target.Host, ".:") }
