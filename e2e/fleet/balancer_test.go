package fleet

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/types/known/emptypb"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// balancer gives each gRPC stream and each HTTP request to the next replica. It knows nothing of leases, and never
// repeats a request that a replica has got.
type balancer struct {
	grpcAddr, httpAddr string

	mu       sync.Mutex
	backends []*h.Broker
	// turns are counted for each gRPC connection, so that three streams of one client are sure to meet every replica.
	turns map[string]int
}

func startBalancer(t *testing.T) *balancer {
	b := &balancer{turns: map[string]int{}}
	listener, err := net.Listen("tcp", h.Loopback(0))
	h.Check(t, err)
	streams := grpc.NewServer(grpc.UnknownServiceHandler(b.relay))
	go func() { _ = streams.Serve(listener) }()
	t.Cleanup(streams.Stop)

	requests := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "replica" },
		ErrorLog: log.New(t.Output(), "the balancer: ", 0),
		Transport: &http.Transport{DisableKeepAlives: true,
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				return net.Dial("tcp", b.next("http").HTTPAddr)
			}},
	})
	t.Cleanup(requests.Close)
	b.grpcAddr, b.httpAddr = listener.Addr().String(), requests.Listener.Addr().String()
	return b
}

func (b *balancer) add(replica *h.Broker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends = append(b.backends, replica)
}

// remove does what a failed readiness check would: streams that are open stay.
func (b *balancer) remove(replica *h.Broker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends = slices.DeleteFunc(b.backends, func(other *h.Broker) bool { return other == replica })
}

func (b *balancer) next(client string) *h.Broker {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turns[client]++
	return b.backends[b.turns[client]%len(b.backends)]
}

func (b *balancer) relay(_ any, in grpc.ServerStream) error {
	ctx := in.Context()
	method, _ := grpc.Method(ctx)
	from, _ := peer.FromContext(ctx)
	headers, _ := metadata.FromIncomingContext(ctx)
	out, err := b.next(from.Addr.String()).Conn.NewStream(metadata.NewOutgoingContext(ctx, headers),
		&grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		if errors.Is(pump(in.RecvMsg, out.SendMsg), io.EOF) {
			_ = out.CloseSend()
		}
	}()
	if err := pump(out.RecvMsg, in.SendMsg); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func pump(receive, send func(any) error) (err error) {
	for err == nil {
		message := &emptypb.Empty{} // keeps any message's bytes, as unknown fields
		if err = receive(message); err == nil {
			err = send(message)
		}
	}
	return err
}
