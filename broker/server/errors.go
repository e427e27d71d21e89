package server

import (
	"context"
	"errors"
	"net/http"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/browserbroker/browserbroker/broker/evidence"
	"github.com/browserbroker/browserbroker/broker/fleet"
	"github.com/browserbroker/browserbroker/broker/inspect"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/profiles"
)

// errorDomain is the domain of every ErrorInfo.
const errorDomain = "browserbroker"

// Causes that only the API's adapters have.
const (
	errLeaseEnded       lease.Refusal = "LEASE_ENDED"
	errConnectionClosed lease.Refusal = "CONNECTION_CLOSED"
	errInternal         lease.Refusal = "INTERNAL"
	errUnauthenticated  lease.Refusal = "UNAUTHENTICATED"
)

var errStopping = lease.ErrDraining.Errorf("the broker has stopped")

// statuses is the one mapping of causes to status codes.
var statuses = map[lease.Refusal]struct {
	grpc codes.Code
	http int
}{
	lease.ErrInvalid:       {codes.InvalidArgument, http.StatusBadRequest},
	lease.ErrUnsupported:   {codes.FailedPrecondition, http.StatusBadRequest},
	lease.ErrNotAllowed:    {codes.PermissionDenied, http.StatusForbidden},
	lease.ErrNotFound:      {codes.NotFound, http.StatusNotFound},
	lease.ErrQueueFull:     {codes.ResourceExhausted, http.StatusTooManyRequests},
	lease.ErrWaitLimit:     {codes.ResourceExhausted, http.StatusTooManyRequests},
	lease.ErrLimit:         {codes.ResourceExhausted, http.StatusTooManyRequests},
	lease.ErrDraining:      {codes.Unavailable, http.StatusServiceUnavailable},
	lease.ErrNoBrowser:     {codes.Unavailable, http.StatusServiceUnavailable},
	profiles.ErrNotFound:   {codes.NotFound, http.StatusNotFound},
	profiles.ErrUnreadable: {codes.FailedPrecondition, http.StatusConflict},
	evidence.ErrNotFound:   {codes.NotFound, http.StatusNotFound},
	evidence.ErrUnreadable: {codes.FailedPrecondition, http.StatusConflict},
	inspect.ErrNoPage:      {codes.FailedPrecondition, http.StatusConflict},
	inspect.ErrControl:     {codes.FailedPrecondition, http.StatusConflict},
	fleet.ErrUnreachable:   {codes.Unavailable, http.StatusServiceUnavailable},
	errUnauthenticated:     {codes.Unauthenticated, http.StatusUnauthorized},
	errLeaseEnded:          {codes.FailedPrecondition, http.StatusGone},
	errConnectionClosed:    {codes.Aborted, http.StatusGone},
	errInternal:            {codes.Internal, http.StatusInternalServerError},
}

func causeOf(err error) lease.Refusal {
	if _, ended := errors.AsType[lease.End](err); ended {
		return errLeaseEnded
	}
	cause, _ := errors.AsType[lease.Refusal](err)
	if _, known := statuses[cause]; !known {
		return errInternal
	}
	return cause
}

// grpcError turns a handler's error into a status.
func grpcError(ctx context.Context, err error) error {
	if _, isStatus := status.FromError(err); isStatus { // nil, or the transport's own
		return err
	}
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	cause := causeOf(err)
	plain := status.New(statuses[cause].grpc, validText(err.Error()))
	detailed, err := plain.WithDetails(&errdetails.ErrorInfo{Reason: string(cause), Domain: errorDomain})
	if err != nil {
		return plain.Err()
	}
	return detailed.Err()
}

// peerError is a peer's refusal as this replica's own. Any other failure means that the peer was not reached.
func peerError(member fleet.Member, err error) error {
	if cause, _ := errors.AsType[lease.Refusal](err); err == nil || statuses[cause].http != 0 {
		return err
	}
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return lease.Refusal(info.GetReason()).Errorf("%s", s.Message())
		}
	}
	if s.Code() == codes.Unimplemented || s.Code() == codes.ResourceExhausted { // gRPC's own, which no retry helps
		return err
	}
	return fleet.ErrUnreachable.Errorf("the replica %s cannot be reached: %s", member.ID.Name(), s.Message())
}

// httpError is an error as the HTTP port reports it: in plain text, which CDP clients show when a handshake fails.
type httpError struct{ err error }

func (e httpError) Error() string   { return string(causeOf(e.err)) + ": " + e.err.Error() }
func (e httpError) HTTPStatus() int { return statuses[causeOf(e.err)].http }

func refuseHTTP(w http.ResponseWriter, err error) {
	if errors.Is(err, errUnauthenticated) {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	http.Error(w, httpError{err}.Error(), httpError{err}.HTTPStatus())
}
