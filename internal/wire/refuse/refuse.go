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

// The causes. docs/api.md says what each means.
const (
	Invalid            Cause = "INVALID_ARGUMENT"
	Unsupported        Cause = "UNSUPPORTED"
	Unauthenticated    Cause = "UNAUTHENTICATED"
	NotAllowed         Cause = "NOT_ALLOWED"
	NoProfile          Cause = "PROFILE_NOT_FOUND"
	ProfileUnreadable  Cause = "PROFILE_UNREADABLE"
	NoEvidence         Cause = "EVIDENCE_NOT_FOUND"
	EvidenceUnreadable Cause = "EVIDENCE_UNREADABLE"
	NoJob              Cause = "JOB_NOT_FOUND"
	NoPage             Cause = "PAGE_UNAVAILABLE"
	NotInControl       Cause = "NOT_IN_CONTROL"
	NoLease            Cause = "LEASE_NOT_FOUND"
	LeaseEnded         Cause = "LEASE_ENDED"
	ConnectionClosed   Cause = "CONNECTION_CLOSED"
	QueueFull          Cause = "QUEUE_FULL"
	WaitLimit          Cause = "WAIT_LIMIT"
	Limit              Cause = "LIMIT_EXCEEDED"
	Draining           Cause = "DRAINING"
	NoBrowser          Cause = "NO_BROWSER"
	ReplicaUnreachable Cause = "REPLICA_UNREACHABLE"
	Internal           Cause = "INTERNAL"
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
