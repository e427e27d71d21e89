package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

type params map[string]any

// commandError is the error member of a CDP reply.
type commandError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *commandError) Error() string { return e.Message }

// call runs one command on a connection that nobody else uses yet. It skips the events before the reply.
func call(ctx context.Context, conn Conn, method string, p params, result any) error {
	command, err := json.Marshal(params{"id": 1, "method": method, "params": p})
	if err != nil {
		return err
	}
	if err := conn.Send(ctx, command); err != nil {
		return err
	}
	for {
		message, err := conn.Recv(ctx)
		if err != nil {
			return err
		}
		var reply struct {
			Result json.RawMessage
			Error  *commandError
		}
		switch err := json.Unmarshal(message, &reply); {
		case err != nil:
			return fmt.Errorf("reading the reply to %s: %w", method, err)
		case reply.Error != nil:
			return reply.Error
		case reply.Result != nil:
			return json.Unmarshal(reply.Result, result)
		}
	}
}

// refusedAs gives an HTTP status to the browser's refusal of a command. Other errors keep theirs.
func refusedAs(status int, err error) error {
	if refusal, ok := errors.AsType[*commandError](err); ok {
		return httpError{status, refusal.Message}
	}
	return err
}
