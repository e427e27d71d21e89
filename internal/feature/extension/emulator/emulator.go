// Package emulator makes a whole CDP browser of what an extension gets from chrome.debugger: one session on each of
// some tabs, with their frames and workers. It adds the browser and tab targets, and any number of sessions on each
// target, which share the real one without seeing each other.
//
// The extension's messages have CDP's envelope. With a sessionId, which is a target's address, they are CDP. Without
// one they are the extension's own requests and events.
//
// One mutex guards all state. Replies and events are handled with it held, in the extension's order.
package emulator

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Browser is a cdp.Transport to the browser that an extension runs in.
type Browser struct {
	link   *cdp.Conn
	unread chan struct{} // wakes Read

	mu        sync.Mutex
	outbox    [][]byte
	self      *target
	targets   map[string]*target
	addresses map[string]*target
	sessions  map[string]*session
	discover  bool // only the root session does
	leases    map[string]Lease
}

// New takes over the connection to an extension.
func New(extension cdp.Transport) *Browser {
	b := &Browser{
		unread: make(chan struct{}, 1), targets: map[string]*target{}, addresses: map[string]*target{},
		sessions: map[string]*session{}, leases: map[string]Lease{},
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.self = b.addTarget(nil, "", madeUpInfo("browser"))
	b.sessions[""] = &session{target: b.self}
	b.link = cdp.NewConn(extension, &b.mu, b.heard)
	return b
}

// Read returns the next reply or event.
func (b *Browser) Read() ([]byte, error) {
	for {
		if message := b.pop(); message != nil {
			return message, nil
		}
		if !wait.On(b.link.Context(), b.unread) {
			return nil, context.Cause(b.link.Context())
		}
	}
}

func (b *Browser) pop() (message []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.outbox) > 0 {
		message, b.outbox[0], b.outbox = b.outbox[0], nil, b.outbox[1:]
	}
	return message
}

// push needs no limit, since the browser's reader never waits for a lease.
func (b *Browser) push(m envelope.Message) {
	b.outbox = append(b.outbox, m.Bytes())
	wait.Offer(b.unread, struct{}{})
}

// Write carries out a command, which the broker has already checked.
func (b *Browser) Write(message []byte) error {
	m, err := envelope.ParseMessage(message)
	if err != nil {
		return fmt.Errorf("reading a command for the extension: %w", err)
	}
	c := &command{browser: b, id: m.ID, method: m.Method, raw: m.Params}
	if !b.emulate(c, m.SessionID) {
		// Without the lock, so that waiting for the extension holds back only the sender.
		plain := envelope.Command{Method: c.method, SessionID: c.target.address, Params: c.raw}
		if err := b.link.Send(b.link.Context(), plain, c.replied); err != nil {
			b.mu.Lock()
			c.fail(err)
			b.mu.Unlock()
		}
	}
	return context.Cause(b.link.Context())
}

// emulate reports false for a command that needs nothing but to be passed on.
func (b *Browser) emulate(c *command, sessionID string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	c.session = b.sessions[sessionID]
	if c.session == nil {
		b.push(envelope.Message{ID: c.id, Error: envelope.Marshal(cdp.NoSession)})
		return true
	}
	c.target = c.session.target
	handle := browserCommands[c.method]
	switch {
	case handle != nil:
	case c.target.address == "" || strings.HasPrefix(c.method, "Browser.") || strings.HasPrefix(c.method, "Target."):
		handle = unavailable
	default:
		c.session.used[domain(c.method)] = true
		handle = sharedCommand(c.method)
		if handle == nil {
			return false
		}
	}
	c.params = envelope.ParseObject(c.raw)
	if err := handle(c); err != nil {
		c.fail(err)
	}
	return true
}

// Size allows for an address, which is a little longer than a session's id.
func (b *Browser) Size(message []byte) int { return len(message) + 64 }

// Close drops the connection, at which the extension closes its tabs.
func (b *Browser) Close() error {
	b.link.Close(net.ErrClosed)
	return nil
}

// Done is closed when the connection has ended.
func (b *Browser) Done() <-chan struct{} { return b.link.Context().Done() }

func (b *Browser) heard(m envelope.Message) {
	if m.SessionID == "" {
		b.extensionEvent(m)
	} else if t := b.addresses[m.SessionID]; t != nil {
		t.event(m)
	}
}

func domain(method string) string {
	name, _, _ := strings.Cut(method, ".")
	return name
}
