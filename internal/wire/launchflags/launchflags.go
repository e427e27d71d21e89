// Package launchflags decides what becomes of the command-line flags with which a client would launch Chrome.
// The decisions are the table in table.go.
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
	// Special says that some of them are in no client's default set, so that no other browser will do.
	Special bool
	// Withheld are the flags that would weaken site isolation, and are left out.
	Withheld []string

	Width, Height           int
	UserAgent               string
	Locale                  string // a BCP 47 tag
	Languages               string // for Accept-Language, such as "de-CH,en"
	Proxy, ProxyBypass      string
	IgnoreCertificateErrors bool
	MapsHosts               bool // by --host-resolver-rules, which the lease's routes to the network follow

	noProxy bool
}

// Policy is the table, with the flags that an operator allows beside it. The zero value allows none.
type Policy struct{ allowed rules }

// NewPolicy allows more flags to reach a browser: "--name" with any value, "--name=value" with that value, and of a
// list such as "--enable-features=A,B" each item.
func NewPolicy(allowed []string) (Policy, error) {
	for _, pattern := range allowed {
		name, _ := Split(pattern)
		if name == "" || strings.ContainsAny(name, " \t") {
			return Policy{}, fmt.Errorf("%q is not of the form --name or --name=value", pattern)
		}
		if r := table[name]; r.kind == workerOnly {
			return Policy{}, fmt.Errorf("%s cannot be allowed: %s", name, r.advice)
		}
	}
	return Policy{class(needsBrowser, allowed...)}, nil
}

// RefusedError names the flags that the policy does not allow.
type RefusedError struct{ Flags []string }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("this broker does not allow the launch flag %s: leave it out, or have the operator start the "+
		"broker with --allow-browser-flag=%s", strings.Join(e.Flags, ", "), strings.Join(e.Flags, " --allow-browser-flag="))
}

// Classify sorts flags by what they need. The error is a *RefusedError unless a flag makes no sense.
func (p Policy) Classify(arguments []string) (Launch, error) {
	flags, err := effective(arguments)
	if err != nil {
		return Launch{}, err
	}
	var launch Launch
	var refused []string
	for _, f := range flags {
		if err := p.sort(f, &launch); errors.Is(err, errNotAllowed) {
			refused = append(refused, describe(f))
		} else if err != nil {
			return Launch{}, fmt.Errorf("the launch flag %s: %w", f.name, err)
		}
	}
	if refused != nil {
		return Launch{}, &RefusedError{refused}
	}
	return launch, nil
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

var errNotAllowed = errors.New("not allowed")

func (p Policy) sort(f flag, into *Launch) error {
	r, exact := table.find(f)
	allowed, _ := p.allowed.find(f)
	switch r.kind {
	case harmless:
		return nil
	case workerOnly:
		return errors.New(r.advice)
	case needsBrowser:
		if !exact {
			f.value = "" // Chrome only looks for the name, and each value would be another browser
		}
		into.Browser = append(into.Browser, f.String())
		return nil
	case toLease:
		return r.apply(into, f.value)
	case withheld:
		if allowed.kind == 0 {
			into.Withheld = append(into.Withheld, describe(f))
			return nil
		}
	}
	if allowed.kind == 0 {
		return errNotAllowed
	}
	into.Browser = append(into.Browser, f.String())
	into.Special = into.Special || r.kind != withheld
	return nil
}

// describe leaves out values, which may be secret, except for the items of a list.
func describe(f flag) string {
	if slices.Contains(lists, f.name) {
		return fmt.Sprintf("%s=%.100s", f.name, f.value)
	}
	return fmt.Sprintf("%.100s", f.name)
}
