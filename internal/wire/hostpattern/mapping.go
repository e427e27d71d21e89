package hostpattern

import (
	"slices"
	"strings"
)

// MappingFlag is Chrome's flag for replacing hosts before they are resolved.
const MappingFlag = "--host-resolver-rules"

// Mapping is the rules of MappingFlag. The zero value changes nothing.
type Mapping struct {
	rules    []mappingRule
	excluded List
}

type mappingRule struct {
	from Pattern
	to   Target // without a host the name does not resolve; without a port that stays
}

// MappingIn reads the last MappingFlag of a command line. It skips rules that it cannot read, as Chrome does.
func MappingIn(flags []string) (m Mapping) {
	for _, flag := range slices.Backward(flags) {
		if rules, found := strings.CutPrefix(flag, MappingFlag+"="); found {
			for rule := range strings.SplitSeq(strings.ToLower(rules), ",") {
				m.add(strings.Fields(rule))
			}
			break
		}
	}
	return m
}

func (m *Mapping) add(words []string) {
	if len(words) < 2 {
		return
	}
	pattern, err := Parse(words[1])
	switch {
	case err != nil:
	case words[0] == "exclude":
		m.excluded = append(m.excluded, pattern)
	case words[0] != "map" || len(words) != 3:
	case strings.HasSuffix(words[2], "~notfound"), strings.HasSuffix(words[2], "^notfound"):
		m.rules = append(m.rules, mappingRule{from: pattern})
	default:
		if host, port, err := splitPort(words[2]); err == nil {
			m.rules = append(m.rules, mappingRule{pattern, NewTarget(host, port)})
		}
	}
}

// Empty reports whether the mapping changes nothing.
func (m Mapping) Empty() bool { return len(m.rules) == 0 }

// Apply returns where a connection goes instead, and false for a name that must not resolve.
func (m Mapping) Apply(target Target) (Target, bool) {
	for _, rule := range m.rules {
		if rule.from.Matches(target) && !m.excluded.Matches(target) {
			if rule.to.Port == 0 {
				rule.to.Port = target.Port
			}
			return rule.to, rule.to.Host != ""
		}
	}
	return target, true
}
