package launchflags

import (
	"maps"
	"regexp"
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
	if !isList(name) {
		return []flag{{name, value}}
	}
	var flags []flag
	for item := range strings.SplitSeq(unquote(value), ",") {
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
	case isList(f.name) && strings.HasSuffix(f.name, "-features"):
		return strings.Replace(f.String(), "--enable-", "--disable-", 1)
	case isList(f.name):
		setting, _, _ := strings.Cut(f.value, "=")
		return f.name + "=" + setting
	}
	return f.name
}

type kind int

const (
	harmless kind = iota + 1 // it is dropped
	toLease                  // it is applied to the lease's contexts
	usual                    // it needs a browser that was launched with it, and is in a client's default set
	shared                   // it needs such a browser, and affects only pages
	own                      // it needs a browser of the lease's own
	unknown                  // and a confined one
	carried                  // and the files that it names
	doubtful                 // it is left out, with a notice
	local                    // it needs the worker's own browser
	reserved                 // the stand-in deals with it
)

type rule struct {
	kind    kind
	accepts func(value string) bool             // nil accepts any; another value is local
	apply   func(l *Launch, value string) error // for toLease
	advice  string                              // for reserved
	fixed   bool                                // an operator's allowance does not change it
}

// rules are by "--name" or by "--name=value".
type rules map[string]rule

func (r rules) find(f flag) (found rule, ok bool) {
	if found, ok = r[f.name+"="+f.value]; !ok {
		found, ok = r[f.name]
	}
	return found, ok
}

func (r rules) add(rule rule, patterns ...string) rules {
	for pattern := range strings.FieldsSeq(strings.Join(patterns, " ")) {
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

// plain is class for flags whose value, if any, must be a number or words.
func plain(k kind, patterns ...string) rules { return matching(k, plainValue.String(), patterns...) }

// matching is class for flags whose value must match an expression.
func matching(k kind, value string, patterns ...string) rules {
	return rules{}.add(rule{kind: k, accepts: regexp.MustCompile(value).MatchString}, patterns...)
}

// features are turned on or off.
func features(k kind, names string) rules {
	list := strings.Join(strings.Fields(names), ",")
	return class(k, "--enable-features="+list, "--disable-features="+list)
}

func applied(name string, apply func(*Launch, string) error) rules {
	return rules{name: {kind: toLease, apply: apply}}
}

func forStandIn(advice string, names ...string) rules {
	return rules{}.add(rule{kind: reserved, advice: advice}, names...)
}
