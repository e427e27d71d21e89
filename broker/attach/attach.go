// Package attach turns a way of reaching a browser into one raw CDP transport.
package attach

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/browserbroker/browserbroker/broker/cdp"
)

// Backend is a kind of transport.
type Backend string

// The backends.
const (
	BackendLaunch     Backend = "launch"
	BackendCDP        Backend = "cdp"
	BackendPlaywright Backend = "playwright"
	BackendExtension  Backend = "extension"
)

// Source reaches a browser, afresh on each call.
type Source interface {
	// Open connects. ctx bounds the attempt and not the connection.
	Open(ctx context.Context) (*Browser, error)
	// String names the source for people, with tokens masked.
	String() string
}

// Browser is an open transport and what is known of its far end. Closing it ends a launched browser, and leaves
// any other as it was found.
type Browser struct {
	cdp.Transport
	Backend Backend
	Name    string // the executable or the endpoint that was reached, with tokens masked
	PID     int    // of a launched browser's first process, which leads its process group; otherwise 0

	// Staging is a launched browser's own folder for uploads and downloads.
	Staging string
	// Confined says that the kernel keeps it to its own files. Confinement says why not, or what is left open.
	Confined    bool
	Confinement string
}

// ErrHopeless is matched, with errors.Is, by the errors of Open that trying again cannot cure.
var ErrHopeless = errors.New("trying again cannot help")

// hopeless marks an error as ErrHopeless without changing its text.
type hopeless struct{ error }

func (h hopeless) Unwrap() []error { return []error{h.error, ErrHopeless} }

func orDiscard(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return log
}

// within runs the first exchange on a connection, and interrupts it by closing the connection if ctx ends.
func within(ctx context.Context, conn io.Closer, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := exchange()
	if !stop() {
		return ctx.Err()
	}
	return err
}
