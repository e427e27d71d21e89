package tunnel

import (
	"errors"
	"fmt"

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
