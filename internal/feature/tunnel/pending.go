package tunnel

import (
	"context"
	"errors"
	"fmt"
	"sync"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

// vetFunc judges what a worker says that it has reached.
type vetFunc func(*pb.SocketConnected) error

func dialOn(ctx context.Context, stream *socketmux.Mux, target hostpattern.Target, vet vetFunc) (socketmux.Conn, error) {
	socket, err := stream.Dial(target)
	if err != nil {
		return nil, err
	}
	await := func(ctx context.Context) error {
		peer, err := socket.Connected(ctx)
		if err != nil {
			return err
		}
		return vet(peer)
	}
	switch err := await(ctx); {
	case errors.Is(err, context.DeadlineExceeded):
		return &pending{socket, sync.OnceValue(func() error { return await(context.Background()) })}, nil
	case err != nil:
		_ = socket.Close()
		return nil, err
	}
	return socket, nil
}

// pending is a connection that the worker has not answered for longer than it would try, so its link is cut. Chrome
// is about to give up on the proxy, and waits much longer for a server.
type pending struct {
	*socketmux.Socket
	ready func() error
}

func (p *pending) Read(data []byte) (int, error) {
	if err := p.ready(); err != nil {
		return 0, fmt.Errorf("connecting from the worker: %w", err) // a bare io.EOF would pass for the server's
	}
	return p.Socket.Read(data)
}

func (p *pending) Write(data []byte) (int, error) {
	if err := p.ready(); err != nil {
		return 0, err
	}
	return p.Socket.Write(data)
}
