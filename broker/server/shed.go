package server

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// shedInterval is how often a draining broker asks its gRPC clients to connect afresh.
const shedInterval = 5 * time.Second

// serveGRPC serves until the broker stops. A client keeps its connection whatever the balancer would choose now, and
// would bring a draining replica new work for good. gRPC sends GOAWAY only when a server stops, so during a drain each
// server is soon followed by another on the same listener, and keeps only the streams that it has.
func (s *Server) serveGRPC(listener net.Listener) {
	defer listener.Close()
	arrivals := make(chan arrival)
	s.workers.Go(func() { accept(s.life, listener, arrivals) })

	for replace := s.leases.Draining(); s.life.Err() == nil; {
		server := s.newGRPC()
		open, shut := context.WithCancel(context.Background())
		s.workers.Go(func() { s.report("gRPC", server.Serve(sharedListener{listener.Addr(), arrivals, open.Done(), shut})) })
		if replace != nil {
			wait.On(s.life, replace)
		} else {
			wait.For(s.life, shedInterval)
		}
		replace = nil
		s.workers.Go(func() {
			var stopping sync.WaitGroup
			defer stopping.Wait()
			stopped := make(chan struct{})
			stopping.Go(func() { wait.On(s.overdue, stopped); server.Stop() })
			server.GracefulStop()
			close(stopped)
		})
	}
}

type arrival struct {
	conn net.Conn
	err  error
}

// accept passes errors on too: the server knows which are worth another try.
func accept(ctx context.Context, listener net.Listener, arrivals chan<- arrival) {
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil && ctx.Err() != nil {
			return
		}
		if !wait.Send(ctx, arrivals, arrival{conn, err}) {
			if conn != nil {
				_ = conn.Close()
			}
		}
	}
}

// sharedListener is one server's use of the listener.
type sharedListener struct {
	addr     net.Addr
	arrivals <-chan arrival
	closed   <-chan struct{}
	shut     func()
}

func (l sharedListener) Addr() net.Addr { return l.addr }
func (l sharedListener) Close() error   { l.shut(); return nil }

func (l sharedListener) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, a.err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}
