package proxyrules

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
)

// FromEnvironment reads http_proxy, https_proxy, all_proxy and no_proxy, each in either case. Without a proxy it
// returns nil.
func FromEnvironment(getenv func(string) string) (*Rules, error) {
	get := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToUpper(name))) }
	byScheme := map[string][]Proxy{}
	for scheme, variable := range map[string]string{"http": "http_proxy", "https": "https_proxy", "": "all_proxy"} {
		if value := get(variable); value != "" {
			proxy, ok := parseProxyURL(value)
			if !ok { // the value may hold a password
				return nil, fmt.Errorf("the variable %s is not a proxy's URL, such as http://proxy:3128", variable)
			}
			byScheme[scheme] = []Proxy{proxy}
		}
	}
	if len(byScheme) == 0 {
		return nil, nil
	}
	var bypass []string
	for host := range strings.FieldsFuncSeq(get("no_proxy"), func(r rune) bool { return r == ',' || r == ' ' }) {
		bypass = append(bypass, host)
		if _, err := netip.ParseAddr(host); err != nil {
			bypass = append(bypass, "."+host) // here a name stands for its subdomains too
		}
	}
	return &Rules{byScheme: byScheme, bypass: parseBypass(strings.Join(bypass, ","))}, nil
}

func parseProxyURL(text string) (Proxy, bool) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return Proxy{}, false
	}
	proxy, err := parseProxy(u.Scheme+"://"+u.Host, HTTP)
	proxy.User = u.User
	return proxy, err == nil
}

var credentials = regexp.MustCompile(`^(\w+://)?.*@`)

// ImpliedFlags are the flags that mean what Chrome on Linux reads in its environment. Unlike FromEnvironment, it puts
// all_proxy first, and drops credentials.
func ImpliedFlags(getenv func(string) string) []string {
	get := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToUpper(name))) }
	server := func(name string) string { return credentials.ReplaceAllString(get(name), "$1") }
	var servers, bypass []string
	for _, scheme := range []string{"http", "https"} {
		if proxy := server(scheme + "_proxy"); proxy != "" {
			servers = append(servers, scheme+"="+proxy)
		}
	}
	rules := cmp.Or(server("all_proxy"), strings.Join(servers, ";"))
	if parsed, _ := Parse(rules, ""); parsed == nil { // Chrome ignores what it cannot read
		return nil
	}
	for host := range strings.FieldsFuncSeq(get("no_proxy"), func(r rune) bool { return strings.ContainsRune(",; ", r) }) {
		if target, err := hostpattern.ParseTarget(host, 1); err == nil && !target.IP().IsValid() {
			host = "*" + host // a name stands for all that end in it
		}
		bypass = append(bypass, host)
	}
	return []string{"--proxy-server=" + rules, "--proxy-bypass-list=" + strings.Join(bypass, ",")}
}
