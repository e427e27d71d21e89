package lease

import "fmt"

// Refusal is the stable cause of a refused request. It is the reason in the API's ErrorInfo.
type Refusal string

// The causes for which a request is refused. Each is an error, to be matched with errors.Is.
const (
	ErrInvalid     Refusal = "INVALID_ARGUMENT" // the request makes no sense
	ErrUnsupported Refusal = "UNSUPPORTED"      // no browser of this broker can do it
	ErrNotAllowed  Refusal = "NOT_ALLOWED"      // the operator has not allowed it
	ErrNotFound    Refusal = "LEASE_NOT_FOUND"  // no such lease, or a wrong secret
	ErrQueueFull   Refusal = "QUEUE_FULL"
	ErrWaitLimit   Refusal = "WAIT_LIMIT"
	ErrLimit       Refusal = "LIMIT_EXCEEDED" // a lease has as many of something as it may
	ErrDraining    Refusal = "DRAINING"
	ErrNoBrowser   Refusal = "NO_BROWSER" // none is connected, or none has room, just now
)

func (r Refusal) Error() string { return string(r) }

// Errorf returns an error that matches r and reads as the formatted text alone.
func (r Refusal) Errorf(format string, args ...any) error {
	return &refused{r, fmt.Sprintf(format, args...)}
}

type refused struct {
	cause Refusal
	text  string
}

func (e *refused) Error() string { return e.text }
func (e *refused) Unwrap() error { return e.cause }
