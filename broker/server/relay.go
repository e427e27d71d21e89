package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/browserbroker/browserbroker/internal/fleet"
)

// linger is how long a forwarded stream outlives its caller's, so that the last messages of a worker that hangs up
// right after them, such as a release, still reach the peer.
const linger = 250 * time.Millisecond

// Onward is the context for asking a peer in the name of a request's caller.
func Onward(ctx context.Context) context.Context {
	v := visitOf(ctx)
	md := metadata.Pairs(hopHeader, "1", authorityHeader, v.authority)
	if v.token != "" {
		md.Set("authorization", "Bearer "+v.token)
	}
	return metadata.NewOutgoingContext(ctx, md)
}

// onwardStream is Onward for a stream. It ends a moment after ctx, and at once when this replica stops.
func (s *router) onwardStream(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(s.life)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(linger, cancel) })
	md, _ := metadata.FromOutgoingContext(Onward(ctx))
	return metadata.NewOutgoingContext(lasting, md), func() { stop(); cancel() }
}

func (s *router) forwardStream(member fleet.Member, method string, first any, stream grpc.ServerStream) error {
	defer s.relays.begin(rules[method])()
	ctx, _ := s.onwardStream(stream.Context())
	upstream, err := member.Conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return peerError(member, err)
	}
	_ = upstream.SendMsg(first) // RecvMsg has the cause
	return s.relayStream(member, upstream, stream, func() (any, error) {
		request := &emptypb.Empty{}
		return request, stream.RecvMsg(request)
	})
}

// relayStream passes messages both ways, one at a time, so that each side's flow control holds back the other.
func (s *router) relayStream(
	member fleet.Member, upstream grpc.ClientStream, stream grpc.ServerStream, next func() (any, error),
) error {
	s.workers.Go(func() {
		for {
			request, err := next()
			if errors.Is(err, io.EOF) {
				_ = upstream.CloseSend()
			}
			if err != nil || upstream.SendMsg(request) != nil {
				return
			}
		}
	})
	for {
		response := &emptypb.Empty{}
		if err := upstream.RecvMsg(response); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return peerError(member, err)
		}
		if err := stream.SendMsg(response); err != nil {
			return err
		}
	}
}

// relayHTTP answers a request with what transport gets from a member, and relays a WebSocket until it ends.
func (s *router) relayHTTP(w http.ResponseWriter, r *http.Request, member fleet.Member, transport http.RoundTripper) {
	defer s.relays.begin(rules[r.Pattern])()
	clear(w.Header()) // the peer sets the same
	(&httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.RawQuery = r.URL.RawQuery
			p.Out.Header[schemeHeader] = r.Header[schemeHeader]
			p.Out.Header.Set(hopHeader, "1")
		},
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			rules[r.Pattern].refuse(w, peerError(member, err))
		},
	}).ServeHTTP(w, r)
}
