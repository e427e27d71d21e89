// Package contain keeps a bug from ending the process, so that it costs only what was being served.
package contain

import (
	"errors"
	"log/slog"
	"runtime/debug"
)

// ErrPanic stands for a panic. Workers see it, so the cause goes only to the log.
var ErrPanic = errors.New("the broker failed; its log has the cause")

// Run returns f's error, or ErrPanic.
func Run(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Recovered(cause)
		}
	}()
	return f()
}

// Recovered logs what recover returned, and returns ErrPanic.
func Recovered(cause any) error {
	slog.Error("recovered from a panic", "panic", cause, "stack", string(debug.Stack()))
	return ErrPanic
}

// Do is Run for a function that cannot fail otherwise.
func Do(f func()) error {
	return Run(func() error {
		f()
		return nil
	})
}
