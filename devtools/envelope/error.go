package envelope

import (
	"errors"
	"fmt"
)

// The error codes of CDP.
const (
	CodeServer         = -32000
	CodeNoSession      = -32001
	CodeInvalidRequest = -32600
	CodeNoMethod       = -32601
	CodeInvalidParams  = -32602
	CodeParse          = -32700
)

// Error is the error of a CDP reply.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    string `json:"data,omitempty"`
}

// Errorf makes an Error.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Data != "" {
		return e.Message + ": " + e.Data
	}
	return e.Message
}

// IsRefusal reports whether err is the browser's answer to a command.
func IsRefusal(err error) bool { return errors.As(err, new(*Error)) }
