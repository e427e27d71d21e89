package browserwide

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	// turnPatience is how long a trace waits for those of other leases.
	turnPatience = 2 * time.Minute
	// maxTrace bounds what the broker holds of one trace, before it is sifted.
	maxTrace = 256 << 20
	// traceHandle starts the handles of traces that wait to be read.
	traceHandle = "trace-"
)

// tracingTurn is one browser's, since Chrome records one trace at a time, of all its processes.
type tracingTurn struct {
	taken chan struct{}
	// These belong to whoever has the turn.
	session cdp.Session // on the browser, once one has been needed
	current atomic.Pointer[trace]
}

// tracer records a lease's traces on a session of the broker's, and gives the client what concerns its own pages.
type tracer struct {
	scope scope.Access
	turn  *tracingTurn

	mu      sync.Mutex
	running *trace
	stream  *bytes.Reader // the last trace, until it is closed
}

type trace struct {
	client           scope.Client
	session          cdp.Session
	asStream, zipped bool
	finish           func() // gives up the turn
	renderers        []int

	// Written by handlers, until complete is closed.
	chunks   []json.RawMessage
	size     int
	lost     bool
	complete chan struct{}
}

func (t *tracer) addRules(rules map[string]scope.Rule) {
	rules["Tracing.start"], rules["Tracing.end"] = t.start, t.end
	rules["Tracing.getCategories"] = func(*scope.Command) error { return nil }
	for _, method := range []string{"IO.read", "IO.close"} {
		other := rules[method]
		rules[method] = func(c *scope.Command) error {
			if strings.HasPrefix(c.Params.String("handle"), traceHandle) {
				return t.read(c)
			}
			return other(c)
		}
	}
}

func (t *tracer) start(c *scope.Command) error {
	if c.Params.String("streamFormat") == "proto" || c.Params.Has("perfettoConfig") {
		return errors.New("on a shared browser a trace is JSON, so that other leases' events can be left out: " +
			"take a lease with --exclusive")
	}
	r := &trace{client: c.Client(), complete: make(chan struct{})}
	r.asStream = c.Params.String("transferMode") == "ReturnAsStream"
	r.zipped = c.Params.String("streamCompression") == "gzip"
	c.Params.Set("transferMode", "ReportEvents")
	c.Params.Delete("streamCompression")
	if t.take(false) != nil {
		return envelope.Errorf(envelope.CodeServer, "Tracing has already been started (possibly in another tab).")
	}
	c.Aside(func(ctx context.Context) error {
		if err := t.begin(ctx, c, r); err != nil {
			return err
		}
		t.mu.Lock()
		t.running = r
		t.mu.Unlock()
		c.OnDetach(func() { go t.abandon(r) })
		c.Answer(nil)
		return nil
	})
	return nil
}

// take returns the running trace, and with forGood leaves the lease without it.
func (t *tracer) take(forGood bool) *trace {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.running
	if forGood {
		t.running = nil
	}
	return r
}

func (t *tracer) begin(ctx context.Context, c *scope.Command, r *trace) error {
	waiting, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	if !wait.Send(waiting, t.turn.taken, struct{}{}) {
		return fmt.Errorf("other leases have traced this browser for %s: take a lease with --exclusive", turnPatience)
	}
	t.turn.current.Store(r)
	r.finish = func() { <-t.turn.taken }
	err := t.openSession(ctx, c.TargetID, r)
	if err == nil {
		// Whatever becomes of the client, the turn must not pass on while this may still start a trace.
		err = r.session.Call(t.scope.Browser().Context(), "Tracing.start", c.Params, nil)
	}
	if err != nil {
		r.finish()
		return err
	}
	r.renderers = t.renderers(ctx)
	return nil
}

func (t *tracer) openSession(ctx context.Context, targetID string, r *trace) (err error) {
	hear := func(m envelope.Message) { t.turn.current.Load().hear(m) }
	if targetID == "" {
		if t.turn.session.Conn == nil {
			t.turn.session, err = t.scope.Browser().Listen(ctx, func(_ cdp.Session, m envelope.Message) { hear(m) })
		}
		r.session = t.turn.session
		return err
	}
	look, err := t.scope.Look(ctx, targetID, "tracing", hear)
	if err != nil {
		return err
	}
	r.session, r.finish = look.Session, func() {
		look.Close()
		<-t.turn.taken
	}
	return nil
}

func (t *tracer) renderers(ctx context.Context) []int {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	pids, _ := t.scope.Renderers(ctx)
	return pids
}

func (r *trace) hear(m envelope.Message) {
	switch m.Method {
	case "Tracing.dataCollected":
		r.size += len(m.Params)
		if r.size <= maxTrace {
			r.chunks = append(r.chunks, m.Params)
		}
	case "Tracing.tracingComplete":
		r.lost = r.size > maxTrace || envelope.ParseObject(m.Params).Bool("dataLossOccurred")
		close(r.complete)
	}
}

// stop ends the recording and the turn.
func (t *tracer) stop(r *trace) error {
	defer r.finish()
	ctx, cancel := context.WithTimeout(t.scope.Browser().Context(), turnPatience)
	defer cancel()
	if err := r.session.Call(ctx, "Tracing.end", nil, nil); err != nil {
		return err
	}
	if !wait.On(ctx, r.complete) {
		return errors.New("the browser did not finish the trace")
	}
	return nil
}

// abandon stops a trace whose client has gone.
func (t *tracer) abandon(r *trace) {
	if t.take(false) == r && t.take(true) == r {
		_ = t.stop(r) // nobody is left to tell
	}
}

func (t *tracer) end(c *scope.Command) error {
	r := t.take(true)
	if r == nil {
		return envelope.Errorf(envelope.CodeServer, "Tracing is not started")
	}
	c.Answer(nil)
	go t.scope.Contain(func() {
		renderers := slices.Concat(r.renderers, t.renderers(t.scope.Context()))
		if t.stop(r) != nil {
			r.client.Tell("Tracing.tracingComplete", cdp.Params{"dataLossOccurred": true})
			return
		}
		t.deliver(r, ownEvents(r.chunks, renderers))
	})
	return nil
}

func (t *tracer) deliver(r *trace, events []json.RawMessage) {
	complete := cdp.Params{"dataLossOccurred": r.lost}
	if r.asStream {
		data := envelope.Marshal(cdp.Params{"traceEvents": events, "metadata": cdp.Params{}})
		complete["stream"], complete["traceFormat"], complete["streamCompression"] = traceHandle+"1", "json", "none"
		if r.zipped {
			var zipped bytes.Buffer
			writer := gzip.NewWriter(&zipped)
			_, _ = writer.Write(data) // a buffer takes everything
			_ = writer.Close()
			data, complete["streamCompression"] = zipped.Bytes(), "gzip"
		}
		t.mu.Lock()
		t.stream, events = bytes.NewReader(data), nil
		t.mu.Unlock()
	}
	for some := range slices.Chunk(events, 1000) {
		r.client.Tell("Tracing.dataCollected", cdp.Params{"value": some})
	}
	r.client.Tell("Tracing.tracingComplete", complete)
}

func (t *tracer) read(c *scope.Command) error {
	piece := make([]byte, min(cmp.Or(max(int(c.Params.Number("size")), 0), 1<<20), 8<<20))
	t.mu.Lock()
	stream := t.stream
	if c.Method == "IO.close" {
		t.stream = nil
	}
	var n int
	if stream != nil {
		n, _ = stream.Read(piece)
	}
	t.mu.Unlock()
	switch {
	case stream == nil:
		return envelope.Errorf(envelope.CodeInvalidParams, "Invalid stream handle")
	case c.Method == "IO.close":
		c.Answer(nil)
	default:
		c.Answer(cdp.Params{"data": piece[:n], "base64Encoded": true, "eof": n < len(piece)})
	}
	return nil
}
