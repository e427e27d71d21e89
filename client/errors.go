package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Reason is the stable cause of an error. Match it with errors.Is.
type Reason string

func (r Reason) Error() string { return string(r) }

// Why the broker refuses a request. These are the reasons in the API's ErrorInfo.
const (
	ErrInvalid            Reason = "INVALID_ARGUMENT" // the request makes no sense
	ErrUnsupported        Reason = "UNSUPPORTED"      // no browser of this broker can do it
	ErrNotAllowed         Reason = "NOT_ALLOWED"      // the operator has not allowed it
	ErrNotFound           Reason = "LEASE_NOT_FOUND"  // no such lease; as an end, the broker has restarted or forgotten it
	ErrQueueFull          Reason = "QUEUE_FULL"
	ErrWaitLimit          Reason = "WAIT_LIMIT"
	ErrLimit              Reason = "LIMIT_EXCEEDED" // a lease has too many of something; this can also end it
	ErrDraining           Reason = "DRAINING"
	ErrNoBrowser          Reason = "NO_BROWSER"
	ErrUnauthenticated    Reason = "UNAUTHENTICATED"     // no token or client certificate, or an unknown one
	ErrReplica            Reason = "REPLICA_UNREACHABLE" // the fleet cannot reach the lease's replica just now
	ErrConnection         Reason = "CONNECTION_CLOSED"   // the broker has dropped one CDP connection, and not the lease
	ErrNoEvidence         Reason = "EVIDENCE_NOT_FOUND"
	ErrEvidenceUnreadable Reason = "EVIDENCE_UNREADABLE" // it is damaged, or of a later format
	ErrNoJob              Reason = "JOB_NOT_FOUND"
	ErrEnded              Reason = "LEASE_ENDED"
	ErrNoPage             Reason = "PAGE_UNAVAILABLE" // the lease has no such page, or that shows nothing
	ErrNoProfile          Reason = "PROFILE_NOT_FOUND"
	ErrProfileUnreadable  Reason = "PROFILE_UNREADABLE" // its file is damaged, or of a later format
)

// Why a lease ends. These are the API's EndReason values.
const (
	ErrReleased       Reason = "RELEASED" // the only clean end
	ErrExpired        Reason = "EXPIRED"
	ErrRevoked        Reason = "REVOKED"
	ErrBrowserLost    Reason = "BROWSER_LOST"
	ErrShutdown       Reason = "SHUTDOWN"
	ErrMaxAge         Reason = "MAX_AGE"
	ErrBacklog        Reason = "BACKLOG"
	ErrStoppedByOwner Reason = "STOPPED_BY_OWNER"
	ErrInternal       Reason = "INTERNAL_ERROR"
)

// ErrWarning takes the place of ErrReleased if what follows a release has failed, such as saving a profile.
const ErrWarning Reason = "RELEASED_WITH_WARNING"

// Causes on the worker's side.
const (
	ErrUnreachable Reason = "UNREACHABLE" // no broker answered; as an end, for a whole TTL
	ErrClosed      Reason = "CLIENT_CLOSED"
)

// Error is a refusal, or the end of a lease.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Reason }

// Is also matches the broker's own name for the reason.
func (e *Error) Is(target error) bool { return target == refuse.Cause(e.Reason) }

// As does likewise.
func (e *Error) As(target any) bool {
	cause, wanted := target.(*refuse.Cause)
	if wanted {
		*cause = refuse.Cause(e.Reason)
	}
	return wanted
}

func endError(end *v1.LeaseEnd) *Error {
	err := ended(Reason(strings.TrimPrefix(end.GetReason().String(), "END_REASON_")), end.GetMessage())
	if warning := end.GetWarning(); warning != "" {
		err.Message += "; " + warning
		if err.Reason == ErrReleased {
			err.Reason = ErrWarning
		}
	}
	return err
}

func ended(reason Reason, message string) *Error {
	return &Error{reason, fmt.Sprintf("lease ended (%s): %s", strings.ToLower(string(reason)), message)}
}

// refusal returns nil unless the broker itself gave err.
func refusal(err error) *Error {
	s := status.Convert(err)
	if cause := refuse.InStatus(s); cause != "" {
		return &Error{Reason(cause), s.Message()}
	}
	return nil
}

var errSilent = errors.New("it did not answer in time")

// isCut reports whether err came from the network, so that a new stream may do better.
func isCut(err error) bool {
	if errors.Is(err, io.EOF) || errors.Is(err, errSilent) || errors.Is(err, context.Canceled) {
		return true
	}
	if known := refusal(err); known != nil {
		return known.Reason == ErrReplica
	}
	cuts := []codes.Code{codes.Unavailable, codes.Canceled, codes.Internal, codes.DeadlineExceeded}
	return isTooLarge(err) || slices.Contains(cuts, status.Code(err))
}

// isTooLarge reports whether a proxy has ended a stream for its size, as nginx does by default after 1 MiB.
func isTooLarge(err error) bool {
	s, isStatus := status.FromError(err)
	return isStatus && s.Code() == codes.Unknown && strings.Contains(s.Message(), "received from server: 413")
}

// Explain turns the error of a stream of Admin's into an *Error, where it has a stable cause.
func (c *Client) Explain(err error) error { return c.typed(err) }

// typed turns an error of gRPC's into one of this package's.
func (c *Client) typed(err error) error {
	if known := refusal(err); known != nil {
		return known
	}
	if isTooLarge(err) {
		return &Error{ErrLimit, "a proxy in front of the broker refuses a request of this size: " +
			"lift its limit, as nginx's `client_max_body_size 0` does"}
	}
	if status.Code(err) == codes.Unavailable || errors.Is(err, errSilent) || errors.Is(err, io.EOF) {
		cause := plainCause(err)
		return &Error{ErrUnreachable, fmt.Sprintf("cannot reach a broker at %s: %s%s", c.address, cause, c.tlsAdvice(cause))}
	}
	return err
}

var grpcWrapping = regexp.MustCompile(
	`^connection error: desc = "(?:transport: (?:Error while dialing|authentication handshake failed): )?(.*)"$`)

func plainCause(err error) string {
	return grpcWrapping.ReplaceAllString(status.Convert(err).Message(), "$1")
}
