package devtools

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

var errServerClosed = errors.New("the DevTools server has stopped")

// Server serves one Endpoint on a port of its own, behind Guard.
type Server struct {
	url    string
	http   *http.Server
	cancel context.CancelCauseFunc
	served chan struct{}
	// requests is read-locked by each request. http.Server does not wait for those that became WebSockets.
	requests sync.RWMutex
}

// Listen starts serving endpoint on a TCP address such as "127.0.0.1:0".
func Listen(address string, endpoint Endpoint) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("opening a port for CDP clients: %w", err)
	}
	return Serve(listener, endpoint.Path, endpoint), nil
}

// Serve is Listen for any handler that has a browser's WebSocket at path. Close closes the listener.
func Serve(listener net.Listener, path string, handler http.Handler) *Server {
	ctx, cancel := context.WithCancelCause(context.Background())
	s := &Server{
		url:    (&url.URL{Scheme: "ws", Host: listener.Addr().String(), Path: path}).String(),
		cancel: cancel,
		served: make(chan struct{}),
	}
	s.http = &http.Server{
		Handler: Guard{}.Before(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.requests.RLock()
			defer s.requests.RUnlock()
			if ctx.Err() == nil {
				handler.ServeHTTP(w, r)
			}
		})),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
	}
	go func() {
		defer close(s.served)
		_ = s.http.Serve(listener)
	}()
	return s
}

// URL is the browser WebSocket's.
func (s *Server) URL() string { return s.url }

// Close stops listening, and waits for the WebSockets to deliver what is left. It cuts those that take too long.
func (s *Server) Close() {
	s.cancel(errServerClosed)
	_ = s.http.Close()
	<-s.served
	s.requests.Lock()
	defer s.requests.Unlock()
}
