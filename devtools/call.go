package devtools

import (
	"context"
	"errors"
	"fmt"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

type params map[string]any

// Call runs one command on a connection of its own. result may be nil.
func (e Endpoint) Call(ctx context.Context, method string, parameters map[string]any, result any) error {
	conn, err := e.connectShared(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return call(ctx, conn, method, parameters, result)
}

// call runs one command on a connection that nobody else uses yet. It skips the events before the reply.
func call(ctx context.Context, conn Conn, method string, p params, result any) error {
	command := envelope.Command{ID: 1, HasID: true, Method: method, Params: envelope.Marshal(p)}
	if err := conn.Send(ctx, command.Bytes()); err != nil {
		return err
	}
	for {
		data, err := conn.Recv(ctx)
		if err != nil {
			return err
		}
		message, err := envelope.ParseMessage(data)
		if err != nil {
			return fmt.Errorf("reading the reply to %s: %w", method, err)
		}
		if message.Method == "" {
			return message.Decode(result)
		}
	}
}

// refusedAs gives an HTTP status to the browser's refusal of a command. Other errors keep theirs.
func refusedAs(status int, err error) error {
	if refusal, ok := errors.AsType[*envelope.Error](err); ok {
		return httpError{status, refusal.Message}
	}
	return err
}
