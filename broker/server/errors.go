package server

import (
	"context"
	"errors"
	"net/http"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/browserbroker/browserbroker/internal/fleet"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// errorDomain is the domain of every ErrorInfo.
const errorDomain = "browserbroker"

var errStopping = refuse.Draining.Errorf("the broker has stopped")

// grpcError turns a handler's error into a status.
func grpcError(ctx context.Context, err error) error {
	if _, isStatus := status.FromError(err); isStatus { // nil, or the transport's own
		return err
	}
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	cause := refuse.CauseOf(err)
	plain := status.New(refuse.Statuses[cause].GRPC, ValidText(err.Error()))
	detailed, err := plain.WithDetails(&errdetails.ErrorInfo{Reason: string(cause), Domain: errorDomain})
	if err != nil {
		return plain.Err()
	}
	return detailed.Err()
}

// peerError is a peer's refusal as this replica's own. Any other failure means that the peer was not reached.
func peerError(member fleet.Member, err error) error {
	if err == nil || refuse.CauseOf(err) != refuse.Internal || errors.Is(err, refuse.Internal) {
		return err
	}
	s := status.Convert(err)
	if cause := refuse.InStatus(s); cause != "" {
		return cause.Errorf("%s", s.Message())
	}
	if s.Code() == codes.Unimplemented || s.Code() == codes.ResourceExhausted { // gRPC's own, which no retry helps
		return err
	}
	return refuse.ReplicaUnreachable.Errorf("the replica %s cannot be reached: %s", member.ID.Name(), s.Message())
}

// httpError is an error as the HTTP port reports it: in plain text, which CDP clients show when a handshake fails.
type httpError struct{ err error }

func (e httpError) Error() string   { return string(refuse.CauseOf(e.err)) + ": " + e.err.Error() }
func (e httpError) HTTPStatus() int { return refuse.Statuses[refuse.CauseOf(e.err)].HTTP }

// RefuseHTTP answers a request with an error.
func RefuseHTTP(w http.ResponseWriter, err error) {
	if errors.Is(err, refuse.Unauthenticated) {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set(refuse.Header, string(refuse.CauseOf(err)))
	w.Header().Set("Connection", "close") // Playwright leaves a refused handshake's open, and its process never exits
	http.Error(w, httpError{err}.Error(), httpError{err}.HTTPStatus())
}
