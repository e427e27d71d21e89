// Package extension reaches an everyday Chrome that has no debugging port, through an extension that its owner loads.
// It writes the extension, pairs with it and shows it the leases. Package emulator makes a browser of its tabs.
package extension

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/internal/feature/extension/emulator"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Source is an attach.Source whose browser comes to it.
type Source struct {
	dir     string
	log     *slog.Logger
	pairing pairing
	server  *http.Server
	serving sync.WaitGroup

	arrivals chan *socket // a proven extension, for an Open that waits
	browser  atomic.Pointer[emulator.Browser]
}

// Start writes the extension to dir and listens for it on loopback. No other broker may use dir.
func Start(dir string, log *slog.Logger) (*Source, error) {
	s := &Source{dir: dir, log: log, arrivals: make(chan *socket)}
	var err error
	if s.pairing, err = readPairing(dir); err != nil {
		return nil, err
	}
	listener, err := s.pairing.listen()
	if err != nil {
		return nil, fmt.Errorf("listening for the extension: %w", err)
	}
	if err := install(dir, s.pairing); err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("writing the extension: %w", err)
	}
	s.serve(listener)
	return s, nil
}

// Open waits until the extension has connected.
func (s *Source) Open(ctx context.Context) (*attach.Browser, error) {
	s.log.Info("waiting for the extension; to load it, open chrome://extensions, turn on Developer mode, "+
		"click Load unpacked and choose the folder", "folder", s.dir)
	for {
		select {
		case extension := <-s.arrivals:
			if extension.say(greeting{}) != nil {
				_ = extension.Close()
				continue
			}
			browser := emulator.New(extension)
			s.browser.Store(browser)
			return &attach.Browser{Transport: browser, Backend: attach.BackendExtension, Name: s.String()}, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// String names the folder to load.
func (s *Source) String() string { return "extension in " + s.dir }

func (s *Source) connected() bool {
	browser := s.browser.Load()
	return browser != nil && !wait.IsOver(browser.Done())
}

// Close stops listening. The extension's files stay, so that it stays loaded.
func (s *Source) Close() {
	_ = s.server.Close()
	s.serving.Wait()
}
