// Package hostpattern matches the hosts and ports of connections against patterns such as "*.internal", "api:8080"
// and "10.1.0.0/16". These are the patterns of --expose, and of Chrome's proxy bypass lists.
package hostpattern

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// Pattern matches targets. A range matches addresses as they are written, and no name that resolves into it.
type Pattern struct {
	host   string // may hold *
	prefix netip.Prefix
	port   uint16 // 0 matches any
}

// Parse reads a name with any number of *, an IP address, either with an optional port, or a range. ".example" is
// short for "*.example".
func Parse(text string) (Pattern, error) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return Pattern{prefix: prefix}, nil
	}
	host, port, err := splitPort(text)
	target := NewTarget(host, port)
	if err != nil || !target.IP().IsValid() && !isName(target.Host, "*") {
		return Pattern{}, fmt.Errorf("%.300q is not a host pattern such as db, *.internal, api:8080 or 10.1.0.0/16", text)
	}
	if strings.HasPrefix(target.Host, ".") {
		target.Host = "*" + target.Host
	}
	return Pattern{host: strings.TrimSuffix(target.Host, "."), port: port}, nil
}

// Matches reports whether the pattern covers the target.
func (p Pattern) Matches(target Target) bool {
	if p.prefix.IsValid() {
		return p.prefix.Contains(target.IP())
	}
	matches, _ := path.Match(p.host, strings.TrimSuffix(target.Host, ".")) // Parse lets no malformed pattern through
	return matches && (p.port == 0 || p.port == target.Port)
}

// List matches what any of its patterns does.
type List []Pattern

// ParseList reads patterns.
func ParseList(texts []string) (list List, err error) {
	list = make(List, len(texts))
	for i, text := range texts {
		if list[i], err = Parse(text); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// Matches reports whether a pattern covers the target.
func (l List) Matches(target Target) bool {
	return slices.ContainsFunc(l, func(p Pattern) bool { return p.Matches(target) })
}

// MaxHosts is how many names of its hosts file a worker may send.
const MaxHosts = 4096
