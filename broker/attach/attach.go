// Package attach turns a way of reaching a browser into one raw CDP transport.
package attach

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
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
	// Guards are what a confined browser is kept from. TCP holds only for one with a ProxyPort.
	Guards []confine.Guard
	// ProxyPort, unless it is 0, is the one port to which it can connect, apart from its Spec's. That port is free on all
	// loopback addresses but 127.0.0.1.
	ProxyPort uint16
}

// ErrHopeless is matched, with errors.Is, by the errors of Open that trying again cannot cure.
var ErrHopeless = errors.New("trying again cannot help")

// hopeless marks an error as ErrHopeless without changing its text.
type hopeless struct{ error }

func (h hopeless) Unwrap() []error { return []error{h.error, ErrHopeless} }

func orDiscard(log *slog.Logger) *slog.Logger { return cmp.Or(log, slog.New(slog.DiscardHandler)) }

// within runs the first exchange on a connection, and interrupts it by closing the connection if ctx ends.
func within(ctx context.Context, conn io.Closer, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := exchange()
	if !stop() {
		return ctx.Err()
	}
	return err
}

// greet finds out what a new WebSocket speaks, unless backend says, and makes it carry flat CDP. It closes the socket
// on failure.
func greet(ctx context.Context, s *socket, backend Backend) (*Browser, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	browser := &Browser{Transport: s, Backend: backend}
	err := within(ctx, s, func() (err error) {
		if backend != BackendPlaywright {
			if browser.Backend, err = detect(s, backend); err != nil {
				return err
			}
		}
		if browser.Backend == BackendPlaywright {
			browser.Transport, err = openPlaywright(s)
		}
		return err
	})
	if err == nil {
		return browser, nil
	}
	_ = s.Close()
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it took the WebSocket and then did not answer in time (%w); "+
			"if it is a Playwright service, try --attach-type playwright", err)
	}
	return nil, err
}

// detect sends a harmless CDP command. A Playwright server answers with an error of its own shape, and carries on.
func detect(s *socket, given Backend) (Backend, error) {
	if err := s.Write([]byte(`{"id":1,"method":"Browser.getVersion","params":{}}`)); err != nil {
		return "", err
	}
	for {
		message, err := s.Read()
		if err != nil {
			return "", err
		}
		var reply struct {
			ID     int
			Result *struct{}
			Error  struct{ Error *struct{} }
		}
		err = json.Unmarshal(message, &reply)
		switch {
		case err == nil && reply.ID != 1:
			continue // an event
		case err == nil && reply.Error.Error != nil && given == BackendCDP:
			return "", hopeless{errors.New("it is a Playwright server, and --attach-type says cdp")}
		case err == nil && reply.Error.Error != nil:
			return BackendPlaywright, nil
		case reply.Result != nil || given == BackendCDP:
			return BackendCDP, nil
		}
		return "", fmt.Errorf("it is neither a Chromium browser nor a Playwright server: it answered %s",
			s.quote(string(message)))
	}
}
