package lease

import (
	"context"
	"errors"

	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Reason is the stable cause of a lease's end. It is also a metric label.
type Reason string

// The reasons for which a lease ends. Only Released is clean.
const (
	Released       Reason = "released"
	Expired        Reason = "expired"
	Revoked        Reason = "revoked"
	BrowserLost    Reason = "browser_lost"
	Shutdown       Reason = "shutdown"
	Backlog        Reason = "backlog"
	LimitExceeded  Reason = "limit_exceeded"
	StoppedByOwner Reason = "stopped_by_owner"
	MaxAge         Reason = "max_age"
	InternalError  Reason = "internal_error"
)

// Reasons lists every Reason.
var Reasons = []Reason{
	Released, Expired, Revoked, BrowserLost, Shutdown, Backlog, LimitExceeded, StoppedByOwner, MaxAge, InternalError,
}

// End is how a lease ended. As an error, it is what the lease's connections return after their last message.
type End struct {
	Reason  Reason
	Message string
	Warning string // what went wrong after the end, such as saving a profile
}

func (e End) Error() string { return "lease ended (" + string(e.Reason) + "): " + e.Message }

func (e End) Unwrap() error { return refuse.LeaseEnded }

// EndOf returns the end that has cancelled a lease's context, if one has.
func EndOf(ctx context.Context) (end End, ended bool) { return errors.AsType[End](context.Cause(ctx)) }
