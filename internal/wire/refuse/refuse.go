// Package refuse is the one list of the causes for which a broker refuses a request, with their status codes.
package refuse

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Cause is the reason in the API's ErrorInfo. It is an error, to be matched with errors.Is.
type Cause string

// The causes. They are part of the API, and Statuses has the status of each.
const (
	Invalid            Cause = "INVALID_ARGUMENT"    // the request makes no sense; the message names the field
	Unsupported        Cause = "UNSUPPORTED"         // no browser of this broker can do it
	Unauthenticated    Cause = "UNAUTHENTICATED"     // no known token or client certificate, or another user
	NotAllowed         Cause = "NOT_ALLOWED"         // the operator has not allowed it, or the role is wrong
	NoProfile          Cause = "PROFILE_NOT_FOUND"   // the tenant has no profile of that name
	ProfileUnreadable  Cause = "PROFILE_UNREADABLE"  // its file is damaged, or of a later format
	NoEvidence         Cause = "EVIDENCE_NOT_FOUND"  // the lease still runs, or has left none
	EvidenceUnreadable Cause = "EVIDENCE_UNREADABLE" // it is damaged, or of a later format
	NoJob              Cause = "JOB_NOT_FOUND"       // the tenant has no such job, or no longer
	NoPage             Cause = "PAGE_UNAVAILABLE"    // the lease has no such page, or that draws nothing
	NotInControl       Cause = "NOT_IN_CONTROL"      // another person has taken over, or this one has not
	NoLease            Cause = "LEASE_NOT_FOUND"     // no such lease, a wrong secret, or another tenant's
	LeaseEnded         Cause = "LEASE_ENDED"         // streams of LeaseService get an end instead
	ConnectionClosed   Cause = "CONNECTION_CLOSED"   // a newer stream took over, or the broker dropped it
	QueueFull          Cause = "QUEUE_FULL"          // --max-queue workers are waiting already
	WaitLimit          Cause = "WAIT_LIMIT"          // no lease or slots came in time
	Limit              Cause = "LIMIT_EXCEEDED"      // the lease has as many of something as it may
	Draining           Cause = "DRAINING"            // the broker is stopping
	NoBrowser          Cause = "NO_BROWSER"          // no browser is connected
	ReplicaUnreachable Cause = "REPLICA_UNREACHABLE" // the lease's replica does not answer just now
	Internal           Cause = "INTERNAL"            // anything else
)

// Header has the cause in a refusal on the HTTP port.
const Header = "Browserbroker-Refusal"

// Status is how a cause is reported.
type Status struct {
	GRPC    codes.Code
	HTTP    int
	Acquire bool // a request for a lease can get it
}

// Statuses has every cause.
var Statuses = map[Cause]Status{
	Invalid:            {codes.InvalidArgument, http.StatusBadRequest, true},
	Unsupported:        {codes.FailedPrecondition, http.StatusBadRequest, true},
	Unauthenticated:    {codes.Unauthenticated, http.StatusUnauthorized, false},
	NotAllowed:         {codes.PermissionDenied, http.StatusForbidden, true},
	NoProfile:          {codes.NotFound, http.StatusNotFound, true},
	ProfileUnreadable:  {codes.FailedPrecondition, http.StatusConflict, true},
	NoEvidence:         {codes.NotFound, http.StatusNotFound, false},
	EvidenceUnreadable: {codes.FailedPrecondition, http.StatusConflict, false},
	NoJob:              {codes.NotFound, http.StatusNotFound, false},
	NoPage:             {codes.FailedPrecondition, http.StatusConflict, false},
	NotInControl:       {codes.FailedPrecondition, http.StatusConflict, false},
	NoLease:            {codes.NotFound, http.StatusNotFound, false},
	LeaseEnded:         {codes.FailedPrecondition, http.StatusGone, false},
	ConnectionClosed:   {codes.Aborted, http.StatusGone, false},
	QueueFull:          {codes.ResourceExhausted, http.StatusTooManyRequests, true},
	WaitLimit:          {codes.ResourceExhausted, http.StatusTooManyRequests, true},
	Limit:              {codes.ResourceExhausted, http.StatusTooManyRequests, true},
	Draining:           {codes.Unavailable, http.StatusServiceUnavailable, true},
	NoBrowser:          {codes.Unavailable, http.StatusServiceUnavailable, false},
	ReplicaUnreachable: {codes.Unavailable, http.StatusServiceUnavailable, false},
	Internal:           {codes.Internal, http.StatusInternalServerError, true},
}

func (c Cause) Error() string { return string(c) }

// Label is the cause as metrics have it.
func (c Cause) Label() string { return strings.ToLower(string(c)) }

// Errorf returns an error that matches c and reads as the formatted text alone.
func (c Cause) Errorf(format string, args ...any) error {
	return &refusal{c, fmt.Sprintf(format, args...)}
}

type refusal struct {
	cause Cause
	text  string
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.cause }

// CauseOf is Internal for an error without a known cause.
func CauseOf(err error) Cause {
	cause, _ := errors.AsType[Cause](err)
	if _, known := Statuses[cause]; !known {
		return Internal
	}
	return cause
}

// InStatus returns the cause that a broker has put into a gRPC status, if any.
func InStatus(s *status.Status) Cause {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return Cause(info.GetReason())
		}
	}
	return ""
}
