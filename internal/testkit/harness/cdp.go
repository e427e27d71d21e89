package harness

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
	"github.com/ysmood/gson"
)

// JSON is a result, or an event's parameters. Get takes a path such as "targetInfos.0.url".
type JSON = gson.JSON

// P holds a command's parameters.
type P = map[string]any

// Message is a reply or an event.
type Message struct {
	ID        int    `json:"id"`
	Method    string `json:"method"`
	SessionID string `json:"sessionId"`
	Params    JSON   `json:"params"`
	Result    JSON   `json:"result"`
	Error     *Error `json:"error"`
}

// Error is a command's failure, as the other side reported it.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    string `json:"data"`
}

func (e *Error) Error() string {
	return strings.TrimSpace(fmt.Sprint(e.Code, " ", e.Message, " ", e.Data))
}

// The failures of a command that got no answer.
var (
	ErrClosed  = errors.New("the CDP connection closed")
	ErrNoReply = errors.New("no reply")
)

// CDP is a plain DevTools client. It records every event. As a Session it is the connection's root.
type CDP struct {
	Session
	Closed <-chan struct{} // closed after the last message

	conn    net.Conn
	writing sync.Mutex
	reading sync.Mutex // held while the client plays one that has stopped reading

	mu      sync.Mutex
	lastID  int
	pending map[int]chan Message
	events  []Message
	cause   error
}

// Dial connects to a WebSocket URL until the test ends.
func Dial(t testing.TB, url string) *CDP {
	t.Helper()
	c, err := TryDial(t, url)
	Check(t, err)
	return c
}

// TryDial is Dial for a connection that may be refused.
func TryDial(t testing.TB, url string) (*CDP, error) {
	var refusal []byte
	dialer := ws.Dialer{OnStatusError: func(_ int, _ []byte, response io.Reader) {
		if parsed, err := http.ReadResponse(bufio.NewReader(response), nil); err == nil {
			refusal, _ = io.ReadAll(parsed.Body)
			parsed.Body.Close()
		}
	}}
	conn, buffered, _, err := dialer.Dial(Context(t), url)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w %s", url, err, refusal)
	}
	closed := make(chan struct{})
	c := &CDP{Closed: closed, conn: conn, pending: map[int]chan Message{}}
	c.Session = Session{t: t, cdp: c}
	var reader io.Reader = conn
	if buffered != nil {
		reader = buffered
	}
	go func() {
		defer close(closed)
		c.cause = c.read(reader)
		conn.Close()
	}()
	t.Cleanup(c.Close)
	return c, nil
}

// Close drops the connection.
func (c *CDP) Close() {
	c.conn.Close()
	<-c.Closed
}

// AwaitClosed waits until the other side has closed the connection.
func (c *CDP) AwaitClosed() {
	c.t.Helper()
	Receive(c.t, "the CDP connection to close", c.Closed)
}

// StopReading plays a stuck client, which reads at most one more message until resume is called.
func (c *CDP) StopReading() (resume func()) {
	c.reading.Lock()
	resume = sync.OnceFunc(c.reading.Unlock)
	c.t.Cleanup(resume)
	return resume
}

func (c *CDP) read(from io.Reader) error {
	for {
		data, err := wsutil.ReadServerText(struct {
			io.Reader
			io.Writer
		}{from, io.Discard})
		if err != nil {
			return err
		}
		var message Message
		if err := json.Unmarshal(data, &message); err != nil {
			c.t.Errorf("a CDP message is not JSON: %v: %.200s", err, data)
		}
		c.reading.Lock()
		c.deliver(message)
		c.reading.Unlock()
	}
}

func (c *CDP) deliver(message Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reply, ok := c.pending[message.ID]; ok {
		delete(c.pending, message.ID)
		reply <- message
	} else {
		c.events = append(c.events, message)
	}
}

// Write sends one message as it is.
func (c *CDP) Write(message []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(Patience))
	// A mask of zeros changes nothing, and masking megabytes is slow under the race detector.
	frame := ws.NewTextFrame(message)
	frame.Header.Masked = true
	if err := ws.WriteFrame(c.conn, frame); err != nil {
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return nil
}

// SendRaw sends the command that build makes for a fresh id. The function that it returns waits for the reply.
func (c *CDP) SendRaw(build func(id int) []byte) (wait func() (JSON, error)) {
	reply := make(chan Message, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.pending[id] = reply
	c.mu.Unlock()
	_ = c.Write(build(id)) // a failure shows as the connection's end, which may come after a reply
	return func() (JSON, error) {
		var message Message
		select {
		case message = <-reply:
		case <-c.Closed:
			if len(reply) == 0 {
				return JSON{}, fmt.Errorf("%w: %w", ErrClosed, c.cause)
			}
			message = <-reply
		case <-time.After(Patience):
			return JSON{}, ErrNoReply
		}
		if message.Error != nil {
			return JSON{}, message.Error
		}
		return message.Result, nil
	}
}

// Events lists the events so far with that method, on any session. The empty method selects errors without a known id.
func (c *CDP) Events(method string) []Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.events), func(m Message) bool { return m.Method != method })
}

// AwaitEvent returns the first event with that method whose parameters have every part in their JSON text.
func (c *CDP) AwaitEvent(method string, parts ...string) (event Message) {
	c.t.Helper()
	Until(c.t, fmt.Sprint(method, parts), func() bool {
		for _, event = range c.Events(method) {
			text := event.Params.JSON("", "")
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
				return true
			}
		}
		return false
	})
	return event
}

// Transcript is every event so far as text, to show that something never appeared.
func (c *CDP) Transcript() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var text strings.Builder
	for _, event := range c.events {
		fmt.Fprintln(&text, event.SessionID, event.Method, event.Params.JSON("", ""))
	}
	return text.String()
}
