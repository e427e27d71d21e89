package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/devtools"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// Pump serves a worker with a CDP connection, which it closes. ending turns the error of Recv into the last frame.
func Pump(browser devtools.Conn, ending func(error) *v1.ConnectionEnd) func(context.Context, *Conn) {
	return func(ctx context.Context, worker *Conn) {
		var commands sync.WaitGroup
		defer commands.Wait()
		commands.Go(func() { pumpCommands(ctx, worker, browser) })
		for {
			message, err := browser.Recv(ctx)
			if err != nil {
				if ctx.Err() == nil {
					worker.End(ending(err))
				}
				return
			}
			if worker.Send(ctx, message) != nil {
				return
			}
		}
	}
}

func pumpCommands(ctx context.Context, worker *Conn, browser devtools.Conn) {
	for {
		command, err := worker.Recv(ctx)
		if err != nil {
			_ = browser.Close()
			return
		}
		// A failed Send means that the browser's side is ending. It stays open until its replies have been read out.
		_ = browser.Send(ctx, command)
	}
}

// Messages is one end of a stream of protobuf messages: gRPC's own, or one that a Conn carries.
type Messages[In, Out any] interface {
	Send(*Out) error
	// Recv returns io.EOF after a clean end.
	Recv() (*In, error)
	Context() context.Context
}

// Carry makes a Conn stand for a stream, until ctx ends.
func Carry[In, Out any](ctx context.Context, conn *Conn) Messages[In, Out] {
	return carried[In, Out]{ctx, conn}
}

type carried[In, Out any] struct {
	ctx  context.Context
	conn *Conn
}

func (c carried[In, Out]) Context() context.Context { return c.ctx }

func (c carried[In, Out]) Send(message *Out) error {
	data, err := proto.Marshal(any(message).(proto.Message))
	if err != nil {
		return err
	}
	return c.conn.Send(c.ctx, data)
}

func (c carried[In, Out]) Recv() (*In, error) {
	data, err := c.conn.Recv(c.ctx)
	if last, ok := errors.AsType[*EndError](err); ok && proto.Size(last.End) == 0 {
		return nil, io.EOF
	} else if err != nil {
		return nil, err
	}
	message := new(In)
	if err := proto.Unmarshal(data, any(message).(proto.Message)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return message, nil
}
