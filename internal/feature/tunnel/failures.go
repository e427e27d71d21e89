package tunnel

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

// failure is why a connection was not made, in Chrome's words.
type failure struct {
	code string
	why  string // for what a local browser would not have met
}

func (f *failure) Error() string {
	if f.why == "" {
		return "net::" + f.code
	}
	return fmt.Sprintf("net::%s (%s)", f.code, f.why)
}

var dialFailures = map[socketmux.Failure]*failure{
	socketmux.ErrRefused:     {code: "ERR_CONNECTION_REFUSED"},
	socketmux.ErrUnknownHost: {code: "ERR_NAME_NOT_RESOLVED"},
	socketmux.ErrUnreachable: {code: "ERR_ADDRESS_UNREACHABLE"},
	socketmux.ErrTimedOut:    {code: "ERR_CONNECTION_TIMED_OUT"},
	socketmux.ErrNotExposed:  {blocked, "the worker has not exposed this host: see --expose"},
	socketmux.ErrTooMany: {
		"ERR_INSUFFICIENT_RESOURCES", fmt.Sprintf("a lease may have %d connections to its worker", socketmux.MaxSockets),
	},
}

// explain returns nil for an error that Chrome has no word for.
func explain(err error) *failure {
	if known, ok := errors.AsType[*failure](err); ok {
		return known
	}
	return dialFailures[socketmux.FailureOf(err)]
}

// remembered is how many failures a lease keeps. A navigation's is among the last, as its reply follows at once.
const remembered = 32

// failures are a lease's latest. Chrome reports every failure behind a proxy as the proxy's, so they are kept to
// give a navigation the error that it would have had on the worker.
type failures struct {
	mu     sync.Mutex
	count  int
	latest []failed
}

type failed struct {
	number int
	target hostpattern.Target
	cause  *failure
}

func (f *failures) add(target hostpattern.Target, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count++
	f.latest = append(f.latest[max(0, len(f.latest)+1-remembered):], failed{f.count, target, explain(err)})
}

// since finds the failure of a target after the first so many. With orAny, any other will do: a redirect's.
func (f *failures) since(count int, target hostpattern.Target, orAny bool) (found *failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, entry := range slices.Backward(f.latest) {
		switch {
		case entry.number <= count:
		case entry.target == target:
			return entry.cause
		case orAny && found == nil:
			found = entry.cause
		}
	}
	return found
}

func (f *failures) explainNavigation(c *scope.Command) error {
	f.mu.Lock()
	before := f.count
	f.mu.Unlock()
	address := c.Params.String("url")
	c.OnResult(func(result *envelope.Object) {
		text := result.String("errorText")
		bySOCKS := text == errSOCKS.Error()
		if !bySOCKS && text != "net::ERR_CONNECTION_RESET" { // what serveHTTP leaves the browser with
			return
		}
		if cause := f.since(before, targetOf(address), bySOCKS); cause != nil {
			result.Set("errorText", cause.Error())
		}
	})
	return nil
}

// targetOf gives the zero target for a URL without one.
func targetOf(address string) (target hostpattern.Target) {
	if u, err := url.Parse(address); err == nil {
		target, _ = hostpattern.ParseTarget(u.Host, map[string]uint16{"http": 80, "https": 443}[u.Scheme])
	}
	return target
}
