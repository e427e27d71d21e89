// Package cdp shares one browser transport: it numbers commands, matches replies, and hands on events in order.
package cdp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const hugeMessage = 32 << 20

// Handler receives a reply or an event. Handlers run one at a time, in the browser's order, with the connection's
// Locker held. They must not block, since every user of the browser waits for them.
type Handler func(envelope.Message)

// Conn is a shared connection to a browser.
type Conn struct {
	transport Transport
	locker    sync.Locker
	onEvent   Handler
	heard     atomic.Int64 // time since born at the last message
	born      time.Time
	omitted   atomic.Pointer[[]byte]
	translate atomic.Pointer[func([]byte)]

	turn    chan struct{} // holds a value while someone writes
	posted  chan struct{} // wakes the writer
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	mu        sync.Mutex
	lastID    int32
	calls     map[int32]call
	bySession map[string]map[int32]struct{}
	unsent    [][]byte
}

type call struct {
	session string
	done    Handler
}

// NewConn starts reading from a transport, which it then owns.
func NewConn(transport Transport, locker sync.Locker, onEvent Handler) *Conn {
	c := &Conn{
		transport: transport, locker: locker, onEvent: onEvent, born: time.Now(),
		turn: make(chan struct{}, 1), posted: make(chan struct{}, 1),
		calls: map[int32]call{}, bySession: map[string]map[int32]struct{}{},
	}
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	c.workers.Go(func() { c.stop(contain.Run(c.read)) })
	c.workers.Go(func() { c.stop(contain.Do(c.write)) })
	c.workers.Go(func() {
		<-c.ctx.Done()
		_ = transport.Close() // the cause is already known
	})
	return c
}

// Context is cancelled, with the cause, when the connection ends. No handler is called after that.
func (c *Conn) Context() context.Context { return c.ctx }

// Silence is how long the browser has said nothing.
func (c *Conn) Silence() time.Duration { return time.Since(c.born) - time.Duration(c.heard.Load()) }

// Fail ends the connection with a cause, without waiting.
func (c *Conn) Fail(cause error) { c.stop(cause) }

// Close ends the connection with a cause, and waits for its goroutines and its transport.
func (c *Conn) Close(cause error) {
	c.stop(cause)
	c.workers.Wait()
}

// Send sends a client's command, and returns when it is written, which holds back a client that outruns the browser.
// Unless it fails for the command's size, done is called with the reply.
func (c *Conn) Send(ctx context.Context, command envelope.Command, done Handler) error {
	command.ID = c.register(command.SessionID, done)
	data := command.Bytes()
	if err := c.checkSize(data); err != nil {
		c.take(command.ID)
		return err
	}
	c.enqueue(data)
	select {
	case c.turn <- struct{}{}:
		c.flush()
	case <-ctx.Done():
		c.wakeWriter()
	}
	return nil
}

// Fits refuses parameters that would make a command too large. Post does not check.
func (c *Conn) Fits(method string, params json.RawMessage) error {
	return c.checkSize(envelope.Command{ID: math.MaxInt32, Method: method, Params: params}.Bytes())
}

func (c *Conn) checkSize(data []byte) error {
	if size := c.transport.Size(data); size > devtools.MaxCommandBytes {
		return envelope.Errorf(envelope.CodeInvalidRequest,
			"the command takes %d bytes on its way to the browser, and the limit is %d MiB",
			size, devtools.MaxCommandBytes>>20)
	}
	return nil
}

// Post sends one of the broker's own commands without blocking. done may be nil.
func (c *Conn) Post(session, method string, params any, done Handler) {
	command := envelope.Command{ID: c.register(session, done), Method: method, SessionID: session}
	if params != nil {
		command.Params = envelope.Marshal(params)
	}
	c.enqueue(command.Bytes())
	c.wakeWriter()
}

// Call sends one of the broker's own commands and decodes the reply into result, which may be nil. The browser's
// refusal is an *envelope.Error. A handler must not use it.
func (c *Conn) Call(ctx context.Context, session, method string, params, result any) error {
	replied := make(chan envelope.Message, 1)
	c.Post(session, method, params, func(reply envelope.Message) { replied <- reply })
	select {
	case reply := <-replied:
		return reply.Decode(result)
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", method, context.Cause(ctx))
	case <-c.ctx.Done():
		return fmt.Errorf("%s: %w", method, context.Cause(c.ctx))
	}
}

// NoSession is Chrome's error for a session that does not exist.
var NoSession = envelope.Errorf(envelope.CodeNoSession, "Session with given id not found.")

// Abandon fails the commands that wait on a session that is gone: Chrome will not answer them. The caller holds
// the Locker.
func (c *Conn) Abandon(session string) {
	c.mu.Lock()
	ids := c.bySession[session]
	delete(c.bySession, session)
	c.mu.Unlock()
	for id := range ids {
		if done := c.take(id); done != nil {
			done(envelope.Message{ID: id, Error: envelope.Marshal(NoSession)})
		}
	}
}

func (c *Conn) register(session string, done Handler) int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	for taken := true; taken; _, taken = c.calls[c.lastID] {
		c.lastID = c.lastID%math.MaxInt32 + 1
	}
	if done != nil {
		c.calls[c.lastID] = call{session, done}
		if c.bySession[session] == nil {
			c.bySession[session] = map[int32]struct{}{}
		}
		c.bySession[session][c.lastID] = struct{}{}
	}
	return c.lastID
}

func (c *Conn) take(id int32) Handler {
	c.mu.Lock()
	defer c.mu.Unlock()
	pending, ok := c.calls[id]
	if !ok {
		return nil
	}
	delete(c.calls, id)
	delete(c.bySession[pending.session], id)
	if len(c.bySession[pending.session]) == 0 {
		delete(c.bySession, pending.session)
	}
	return pending.done
}

// OmitContext takes a context's id out of all later commands. Chrome tells that of its own profile, but before version
// 156 may not find it by that.
func (c *Conn) OmitContext(id string) {
	c.omitted.Store(new([]byte(`"browserContextId":"` + id + `"`)))
}

// Translate has all later messages changed in place, in both directions. For the browser's, f runs like a Handler.
func (c *Conn) Translate(f func(message []byte)) { c.translate.Store(&f) }

func (c *Conn) applyTranslation(data []byte) {
	if f := c.translate.Load(); f != nil {
		(*f)(data)
	}
}

func (c *Conn) enqueue(data []byte) {
	c.applyTranslation(data)
	if member := c.omitted.Load(); member != nil && bytes.Contains(data, *member) {
		data = bytes.ReplaceAll(data, *member, []byte(`"_":0`))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.unsent = append(c.unsent, data)
	}
}

func (c *Conn) wakeWriter() { wait.Offer(c.posted, struct{}{}) }

func (c *Conn) write() {
	for wait.On(c.ctx, c.posted) {
		c.turn <- struct{}{}
		c.flush()
	}
}

// flush writes what is queued, whoever queued it, and gives up the turn. Senders write for themselves to save a
// hand-over between goroutines on each command.
func (c *Conn) flush() {
	defer func() { <-c.turn }()
	c.mu.Lock()
	batch := c.unsent
	c.unsent = nil
	c.mu.Unlock()
	for _, data := range batch {
		if err := c.transport.Write(data); err != nil {
			c.stop(err)
			return
		}
	}
}

func (c *Conn) read() error {
	for {
		data, err := c.transport.Read()
		if err != nil {
			return err
		}
		c.heard.Store(int64(time.Since(c.born)))
		if len(data) > hugeMessage {
			debug.FreeOSMemory() // the pieces that it came in, before its copy for the client is made
		}
		message, err := envelope.ParseMessage(data)
		if err != nil {
			return fmt.Errorf("reading from the browser: %w", err)
		}
		c.dispatch(message, data)
	}
}

// dispatch takes a message with the bytes that its payloads share.
func (c *Conn) dispatch(message envelope.Message, data []byte) {
	c.locker.Lock()
	defer c.locker.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	c.applyTranslation(data)
	if message.Method != "" {
		c.onEvent(message)
	} else if done := c.take(message.ID); done != nil {
		done(message)
	}
}

// Transport carries whole messages of flat CDP to and from one browser. One goroutine reads and one writes.
type Transport interface {
	// Read returns the next message, which the caller keeps.
	Read() ([]byte, error)
	// Write sends one message, and may change or keep the slice.
	Write(message []byte) error
	// Size is how many bytes a message takes on the narrowest hop to the browser, after any wrapping.
	Size(message []byte) int
	// Close interrupts Read and Write, and frees all that the transport holds. It can be called twice.
	Close() error
}
