package cdp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
)

// wire is a transport whose far end the test plays. Like a Playwright server's, it makes messages grow.
type wire struct {
	in, out chan []byte
	closed  chan struct{}
}

func (w *wire) Size(message []byte) int { return 1024 * len(message) }
func (w *wire) Close() error            { close(w.closed); return nil }

func (w *wire) Read() ([]byte, error) {
	select {
	case message := <-w.in:
		return message, nil
	case <-w.closed:
		return nil, io.EOF
	}
}

func (w *wire) Write(message []byte) error {
	select {
	case w.out <- message:
		return nil
	case <-w.closed:
		return io.ErrClosedPipe
	}
}

type fixture struct {
	*Conn
	*wire
	lock  sync.Mutex
	heard []string
}

func withConn(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		f := &fixture{wire: &wire{make(chan []byte), make(chan []byte), make(chan struct{})}}
		f.Conn = NewConn(f.wire, &f.lock, f.note("event"))
		defer f.Conn.Close(io.EOF)
		test(t, f)
	})
}

func (f *fixture) note(name string) Handler {
	return func(m envelope.Message) { f.heard = append(f.heard, fmt.Sprint(name, " ", m.Decode(nil))) }
}

func (f *fixture) nextID() int32 {
	command, _ := envelope.ParseCommand(<-f.out)
	return command.ID
}

func TestRepliesAndEventsKeepTheBrowsersOrder(t *testing.T) {
	withConn(t, func(t *testing.T, f *fixture) {
		f.lastID = math.MaxInt32 - 1
		f.Post("", "A.first", nil, f.note("first"))
		f.Post("S", "A.second", nil, f.note("second"))
		f.Post("gone", "A.third", nil, f.note("third"))
		ids := []int32{f.nextID(), f.nextID(), f.nextID()}
		if !slices.Equal(ids, []int32{math.MaxInt32, 1, 2}) {
			t.Errorf("the ids are %v", ids)
		}
		f.lock.Lock()
		f.Abandon("gone")
		f.lock.Unlock()
		for _, m := range []envelope.Message{{ID: ids[1]}, {Method: "A.event"}, {ID: ids[2]}, {ID: ids[0]}, {ID: ids[0]}} {
			f.in <- m.Bytes()
		}
		synctest.Wait()
		want := []string{"third " + NoSession.Message, "second <nil>", "event <nil>", "first <nil>"}
		if !slices.Equal(f.heard, want) || len(f.calls)+len(f.bySession) > 0 {
			t.Errorf("heard %q, and %d calls are left", f.heard, len(f.calls))
		}
	})
}

func TestTheLimitIsOnWhatTheTransportSends(t *testing.T) {
	withConn(t, func(t *testing.T, f *fixture) {
		params := envelope.Marshal(Params{"text": strings.Repeat("x", devtools.MaxCommandBytes/1024)})
		err := f.Send(t.Context(), envelope.Command{Method: "A.b", Params: params}, f.note("reply"))
		if err == nil || !strings.Contains(err.Error(), "64 MiB") || len(f.calls)+len(f.unsent) > 0 {
			t.Errorf("got %v", err)
		}
	})
}

func TestABrowserThatBreaksFailsItsCalls(t *testing.T) {
	withConn(t, func(t *testing.T, f *fixture) {
		go func() { f.in <- []byte("<html>") }()
		err := f.Call(t.Context(), "", "A.b", nil, nil)
		if cause := context.Cause(f.Context()); cause == nil || !errors.Is(err, cause) {
			t.Errorf("the call got %v, and the connection ended with %v", err, cause)
		}
	})
}
