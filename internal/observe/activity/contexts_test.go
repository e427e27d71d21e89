package activity

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/backlog"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openScope(ctx context.Context, t *testing.T) scope.Access {
	log := slog.New(slog.DiscardHandler)
	launcher, err := attach.NewLauncher(attach.LaunchOptions{Path: testbrowser.HeadlessShell(t),
		StateDir: t.TempDir(), Log: log})
	must(t, err)
	opened, err := launcher.Open(ctx)
	must(t, err)
	browser, err := scope.Attach(ctx, opened.Transport, scope.Config{
		Limits: scope.Limits{Contexts: 4, Pages: 8, Pixels: 1 << 24}, Backlog: backlog.NewBudget(1<<24, 1<<24),
		Metrics: metrics.New(prometheus.NewRegistry()), Log: log,
	})
	must(t, err)
	t.Cleanup(func() { browser.Close(io.EOF) })
	s, err := browser.Open(scope.Options{ID: "lease", Capabilities: lease.Capabilities{Contexts: true},
		End: func(lease.End) {}})
	must(t, err)
	return s
}

func TestNothingIsRecordedOfAContextThatHasEnded(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	s := openScope(ctx, t)
	r, err := Record(ctx, s, Options{Budget: &Budget{Limit: 1 << 24}})
	must(t, err)
	defer r.Close()
	leased, err := s.Connect(ctx)
	must(t, err)
	client := cdp.NewConn(cdp.Over(leased), new(sync.Mutex), func(envelope.Message) {})
	defer client.Close(io.EOF)
	var page struct{ TargetID, SessionID string }
	must(t, client.Call(ctx, "", "Target.createTarget", cdp.Params{"url": "about:blank"}, &page))
	must(t, client.Call(ctx, "", "Target.attachToTarget", cdp.Params{"targetId": page.TargetID, "flatten": true}, &page))
	own := s.Watches()[0] // whose reply follows the console's event
	contextID := own.Target.Context
	say := func(text string) {
		must(t, own.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": fmt.Sprintf("console.log(%q)", text)}, nil))
	}

	say("first")
	first := r.EndContext(contextID)
	say("while it is wiped")

	var got []string
	for _, line := range r.Take(ctx, first).Console {
		got = append(got, line.Text)
	}
	if !slices.Equal(got, []string{"first"}) {
		t.Errorf("got %q, want only the first line", got)
	}
}
