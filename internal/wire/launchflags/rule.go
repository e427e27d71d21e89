package launchflags

import (
	"maps"
	"slices"
	"strings"
)

// flag is one switch, or one item of a list.
type flag struct{ name, value string }

// Split reads an argument as Chrome does, where one dash is as good as two. name is empty if it is not a flag.
func Split(argument string) (name, value string) {
	rest, isFlag := strings.CutPrefix(strings.TrimSpace(argument), "-")
	name, value, _ = strings.Cut(strings.TrimPrefix(rest, "-"), "=")
	if !isFlag || name == "" {
		return "", ""
	}
	return "--" + name, value
}

// Join is the usual spelling of what Split returns.
func Join(name, value string) string { return flag{name, value}.String() }

// items returns the flag, or each item if it is a list.
func items(name, value string) []flag {
	if !slices.Contains(lists, name) {
		return []flag{{name, value}}
	}
	var flags []flag
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			flags = append(flags, flag{name, item})
		}
	}
	return flags
}

func (f flag) String() string {
	if f.value == "" {
		return f.name
	}
	return f.name + "=" + f.value
}

// key is equal for flags of which the later replaces the earlier.
func (f flag) key() string {
	switch {
	case strings.HasSuffix(f.name, "-features"):
		return strings.Replace(f.String(), "--enable-", "--disable-", 1)
	case slices.Contains(lists, f.name):
		setting, _, _ := strings.Cut(f.value, "=")
		return f.name + "=" + setting
	}
	return f.name
}

type kind int

const (
	harmless kind = iota + 1
	toLease
	needsBrowser
	withheld
	workerOnly
)

type rule struct {
	kind   kind
	apply  func(l *Launch, value string) error // for toLease
	advice string                              // for workerOnly
}

// rules are by "--name" or by "--name=value".
type rules map[string]rule

// find also reports whether the rule is for that very value.
func (r rules) find(f flag) (found rule, exact bool) {
	found, exact = r[f.name+"="+f.value]
	if exact {
		return found, true
	}
	return r[f.name], false
}

func (r rules) add(rule rule, patterns ...string) rules {
	for _, pattern := range patterns {
		name, value := Split(pattern)
		if !strings.Contains(pattern, "=") {
			r[name] = rule
			continue
		}
		for _, f := range items(name, value) {
			r[f.name+"="+f.value] = rule
		}
	}
	return r
}

func index(groups ...rules) rules {
	all := rules{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return all
}

func class(k kind, patterns ...string) rules { return rules{}.add(rule{kind: k}, patterns...) }

func applied(name string, apply func(*Launch, string) error) rules {
	return rules{name: {kind: toLease, apply: apply}}
}

func reserved(advice string, names ...string) rules {
	return rules{}.add(rule{kind: workerOnly, advice: advice}, names...)
}
