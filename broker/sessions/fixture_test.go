package sessions_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
	"github.com/browserbroker/browserbroker/internal/testkit/sessionstest"
)

const (
	ttl     = 30 * time.Second
	maxWait = 10 * time.Minute
)

// fixture is a Manager on fake time. The bubble fails the test if a goroutine outlives Shutdown.
type fixture struct {
	*sessions.Manager
	t        *testing.T
	browsers *sessionstest.Browsers
	registry *prometheus.Registry
}

func run(t *testing.T, maxLeases int, body func(*testing.T, *fixture), changes ...func(*sessions.Config)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		f := &fixture{t: t, browsers: &sessionstest.Browsers{}, registry: prometheus.NewRegistry()}
		config := sessions.Config{MaxLeases: maxLeases, MaxQueue: 4, MaxWait: maxWait, TTL: ttl, MaxTTL: time.Hour}
		for _, change := range changes {
			change(&config)
		}
		f.Manager = sessions.New(config, f.browsers, metrics.New(f.registry), slog.New(slog.DiscardHandler))
		defer func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
			defer cancel()
			_ = f.Shutdown(ctx)
		}()
		body(t, f)
	})
}

// worker is one call of Acquire.
type worker struct {
	t      *testing.T
	cancel context.CancelCauseFunc
	done   chan struct{}
	lease  *sessions.Lease
	err    error

	mu        sync.Mutex
	positions []int
}

// start calls Acquire, and lets everything happen that takes no time.
func (f *fixture) start(request sessions.Request) *worker {
	w := f.spawn(request)
	synctest.Wait()
	return w
}

func (f *fixture) spawn(request sessions.Request) *worker {
	ctx, cancel := context.WithCancelCause(context.Background())
	w := &worker{t: f.t, cancel: cancel, done: make(chan struct{})}
	request.OnQueued = func(position int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.positions = append(w.positions, position)
	}
	go func() {
		defer close(w.done)
		grant, err := f.Acquire(ctx, request, nil)
		w.lease, w.err = grant.Lease, err
	}()
	return w
}

// hold takes a lease that needs no heartbeats.
func (f *fixture) hold() *sessions.Lease {
	f.t.Helper()
	return f.start(sessions.Request{Pinned: true}).granted()
}

func (w *worker) finished() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

func (w *worker) leave(cause error) {
	w.cancel(cause)
	synctest.Wait()
}

func (w *worker) granted() *sessions.Lease {
	w.t.Helper()
	if synctest.Wait(); !w.finished() {
		w.t.Fatal("the worker still waits")
	}
	if w.err != nil {
		w.t.Fatalf("refused: %v", w.err)
	}
	return w.lease
}

func (w *worker) refused(want error) {
	w.t.Helper()
	if synctest.Wait(); !w.finished() {
		w.t.Fatalf("the worker still waits, want %v", want)
	}
	if !errors.Is(w.err, want) {
		w.t.Fatalf("got %v, want %v", w.err, want)
	}
}

// waiting checks that the worker has no answer yet, and which positions it has been told.
func (w *worker) waiting(positions ...int) {
	w.t.Helper()
	if synctest.Wait(); w.finished() {
		w.t.Fatalf("the worker no longer waits: %v", w.err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.positions, positions) {
		w.t.Fatalf("positions %v, want %v", w.positions, positions)
	}
}

func (f *fixture) list() []sessions.Info {
	return f.List(func(string) bool { return true }, sessions.Cursor{}, 999)
}

func (f *fixture) wantLoad(leases, queued int) {
	f.t.Helper()
	synctest.Wait()
	if got := f.Status(); got.Leases != leases || got.Queued != queued {
		f.t.Fatalf("%d leases and %d queued, want %d and %d", got.Leases, got.Queued, leases, queued)
	}
}

// wantEnd checks how a lease ended, or with "" that it runs.
func (f *fixture) wantEnd(l *sessions.Lease, want lease.Reason) {
	f.t.Helper()
	synctest.Wait()
	var got lease.Reason
	select {
	case <-l.Done():
		got = l.End().Reason
	default:
	}
	if got != want {
		f.t.Fatalf("the lease's end is %q, want %q", got, want)
	}
}

// metric sums the series of a counter or a gauge: all of them, or those with the given label value.
func (f *fixture) metric(name, label string) (sum int) {
	families, err := f.registry.Gather()
	if err != nil {
		f.t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "browserbroker_"+name && (label == "" || series.GetLabel()[0].GetValue() == label) {
				sum += int(series.GetCounter().GetValue() + series.GetGauge().GetValue())
			}
		}
	}
	return sum
}
