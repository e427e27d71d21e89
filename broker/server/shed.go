package server

import (
	"context"
	"net"
	"sync"
	"time"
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
			waitFor(s.life, replace)
		} else {
			waitFor(s.life, time.After(shedInterval))
		}
		replace = nil
		s.workers.Go(func() {
			var stopping sync.WaitGroup
			defer stopping.Wait()
			stopped := make(chan struct{})
			stopping.Go(func() { waitFor(s.overdue, stopped); server.Stop() })
			server.GracefulStop()
			close(stopped)
		})
	}
}

func waitFor[T any](ctx context.Context, c <-chan T) {
	select {
	case <-c:
	case <-ctx.Done():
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
		select {
		case arrivals <- arrival{conn, err}:
		case <-ctx.Done():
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
