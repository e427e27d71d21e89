package socketmux

import (
	"errors"
	"net"
	"strings"
	"syscall"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// Failure is why a connection could not be made, in a form that crosses the tunnel.
type Failure pb.SocketFailure

// The failures.
const (
	ErrRefused     = Failure(pb.SocketFailure_SOCKET_FAILURE_REFUSED)
	ErrUnknownHost = Failure(pb.SocketFailure_SOCKET_FAILURE_UNKNOWN_HOST)
	ErrUnreachable = Failure(pb.SocketFailure_SOCKET_FAILURE_UNREACHABLE)
	ErrTimedOut    = Failure(pb.SocketFailure_SOCKET_FAILURE_TIMED_OUT)
	ErrNotExposed  = Failure(pb.SocketFailure_SOCKET_FAILURE_NOT_EXPOSED)
	ErrTooMany     = Failure(pb.SocketFailure_SOCKET_FAILURE_TOO_MANY)
)

var errReset = errors.New("the tunnelled connection was reset")

func (f Failure) Error() string {
	return "connection failed: " + strings.ToLower(strings.TrimPrefix(pb.SocketFailure(f).String(), "SOCKET_FAILURE_"))
}

// wsaRefused is what Windows gives in place of ECONNREFUSED.
const wsaRefused = syscall.Errno(10061)

// FailureOf classifies the error of a dial. It is zero for any other.
func FailureOf(err error) Failure {
	failure, known := errors.AsType[Failure](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case known:
		return failure
	case unresolved:
		return ErrUnknownHost
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, wsaRefused):
		return ErrRefused
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH):
		return ErrUnreachable
	case isNetwork && network.Timeout():
		return ErrTimedOut
	}
	return 0
}

func abortFrame(id uint64, cause error) *pb.SocketFrame {
	abort := &pb.SocketAbort{Failure: pb.SocketFailure(FailureOf(cause))}
	return &pb.SocketFrame{Socket: id, Step: &pb.SocketFrame_Abort{Abort: abort}}
}
