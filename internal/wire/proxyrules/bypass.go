package proxyrules

import (
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
)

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
