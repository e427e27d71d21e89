// Package launchflags decides what becomes of the command-line flags with which a client would launch Chrome: each
// takes the lowest rung that gives the local result. The decisions are the table in table.go, and unknown.go for the
// rest.
package launchflags

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Launch is what a set of flags asks for.
type Launch struct {
	// Browser are the flags to launch a browser with. Sets that mean the same give the same slice.
	Browser []string
	// Special names those of them that are in no client's default set, and Own those that need a browser of its own.
	Special, Own []string
	// Unknown names those of Own that the table does not have. They are safe only in a confined browser.
	Unknown []string
	// LeftOut names the flags that do not apply, since they might reach the broker's host.
	LeftOut []string
	// Files are the flags that name the worker's files, which the browser needs a copy of.
	Files []FileFlag
	// Extensions says that the launch loads some, by a flag or later.
	Extensions bool

	Width, Height           int
	UserAgent               string
	Locale                  string // a BCP 47 tag
	Languages               string // for Accept-Language, such as "de-CH,en"
	Proxy, ProxyBypass      string
	IgnoreCertificateErrors bool
	MapsHosts               bool // by --host-resolver-rules, which the lease's routes to the network follow

	noProxy bool
}

// Policy is the table, with what an operator has changed. The zero value is the table alone.
type Policy struct {
	// Allowed flags reach a shared browser: "--name" with any value, "--name=value" with that value, and of a list such as
	// "--enable-features=A,B" each item.
	Allowed []string
	// NoOwnBrowser refuses what needs a browser of the lease's own.
	NoOwnBrowser bool
	// Unconfined leaves out the flags that the table does not have.
	Unconfined bool
}

// Check refuses a flag that cannot be allowed.
func (p Policy) Check() error {
	for _, pattern := range p.Allowed {
		name, _ := Split(pattern)
		if name == "" || strings.ContainsAny(name, " \t") {
			return fmt.Errorf("%q is not of the form --name or --name=value", pattern)
		}
		if r := table[name]; r.kind == reserved {
			return fmt.Errorf("%s cannot be allowed: %s", name, r.advice)
		}
	}
	return nil
}

// RefusedError names the flags that must not run on the broker's host.
type RefusedError struct{ Flags []string }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the launch flag %s would reach the broker's host, by a command, a file, a screen, a proxy or a "+
		"weaker sandbox: leave it out%s", strings.Join(e.Flags, ", "), OrAllow(e.Flags))
}

// OrAllow continues some advice with the allowances for flags that were refused or left out, if all can be allowed.
func OrAllow(flags []string) string {
	if slices.ContainsFunc(flags, func(name string) bool { return table[name].fixed }) {
		return ""
	}
	const allow = " --allow-browser-flag="
	return ", or have the operator start the broker with" + allow + strings.Join(flags, allow)
}

// Classify sorts flags by what they need. The error is a *RefusedError unless a flag makes no sense.
func (p Policy) Classify(arguments []string) (Launch, error) {
	flags, err := effective(arguments)
	if err != nil {
		return Launch{}, err
	}
	var launch Launch
	var refused []string
	allowed := class(shared, p.Allowed...)
	for _, f := range flags {
		r := ruleFor(f)
		if _, isAllowed := allowed.find(f); isAllowed && r.kind >= own && r.kind != reserved && !r.fixed {
			r = rule{kind: shared}
		}
		if r.kind == local {
			refused = append(refused, describe(f))
		} else if err := launch.add(f, r, p); err != nil {
			return Launch{}, fmt.Errorf("the launch flag %s: %w", f.name, err)
		}
	}
	if refused != nil {
		return Launch{}, &RefusedError{refused}
	}
	has := func(name string) bool { return slices.ContainsFunc(flags, func(f flag) bool { return f.name == name }) }
	if has(InfoBar) && !has(NoWindow) && !has("--disable-infobars") {
		launch.Browser = append(launch.Browser, InfoBar)
	}
	return launch, nil
}

func ruleFor(f flag) rule {
	r, known := table.find(f)
	switch {
	case !known:
		return rule{kind: judge(f)}
	case r.accepts != nil && !r.accepts(f.value):
		return rule{kind: local}
	}
	return r
}

func (l *Launch) add(f flag, r rule, p Policy) error {
	switch r.kind {
	case harmless:
		return nil
	case reserved:
		return errors.New(r.advice)
	case doubtful:
		l.LeftOut = append(l.LeftOut, describe(f))
		return nil
	case toLease:
		return r.apply(l, f.value)
	case usual:
		if _, exact := table[f.name+"="+f.value]; !exact {
			f.value = "" // Chrome only looks for the name, and each value would be another browser
		}
	case shared:
		if f.name == FileAccess {
			f.value = ""
		}
		l.Special = append(l.Special, describe(f))
	case unknown:
		l.Unknown = append(l.Unknown, describe(f))
		if p.Unconfined {
			return nil
		}
		l.Own = append(l.Own, describe(f))
	case own:
		l.Own = append(l.Own, describe(f))
	case carried:
		l.Own, l.Files = append(l.Own, f.name), append(l.Files, readFileFlag(f))
	}
	l.IgnoreCertificateErrors = l.IgnoreCertificateErrors || f.name == IgnoreCertificates
	l.Extensions = l.Extensions || slices.Contains(extensionFlags, f.name)
	if r.kind != carried {
		l.Browser = append(l.Browser, f.String())
	}
	return nil
}

// effective returns the flags that no later one replaces, in a fixed order.
func effective(arguments []string) ([]flag, error) {
	last := map[string]flag{}
	for _, argument := range arguments {
		name, value := Split(argument)
		if name == "" || strings.ContainsRune(argument, 0) {
			return nil, fmt.Errorf("the launch flag %.100q is not of the form --name or --name=value", argument)
		}
		for _, f := range items(name, value) {
			last[f.key()] = f
		}
	}
	byText := func(a, b flag) int { return strings.Compare(a.String(), b.String()) }
	return slices.SortedFunc(maps.Values(last), byText), nil
}

// describe leaves out values, which may be secret, except for the items of a list.
func describe(f flag) string {
	if isList(f.name) {
		return fmt.Sprintf("%s=%.100s", f.name, f.value)
	}
	return fmt.Sprintf("%.100s", f.name)
}
