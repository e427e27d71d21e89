package scope_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/backlog"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/feature/reuse"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
	"github.com/browserbroker/browserbroker/internal/testkit/fakebrowser"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
)

var (
	simulatedLeases = flag.Int("leases", 2000, "how many leases TestSimulation takes")
	firstSeed       = flag.Uint64("seed", 0, "of its first history")
)

const (
	leasesPerHistory = 250
	workersAtOnce    = 8
	warmContexts     = 1
)

// TestSimulation runs sessions, pool and scope together on fake browsers. Even seeds launch theirs, and odd ones
// attach.
func TestSimulation(t *testing.T) {
	// A panic that is contained shows only in this log.
	usual := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(failing{t}, nil)))
	t.Cleanup(func() { slog.SetDefault(usual) })
	var recycled atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d contexts were recycled", recycled.Load())
		if recycled.Load() < int64(*simulatedLeases/20) {
			t.Error("that is too few")
		}
	})
	for i := range uint64(max(1, *simulatedLeases/leasesPerHistory)) {
		seed := *firstSeed + i
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			faketime.Test(t, func(t *testing.T) {
				s := newSimulation(t, seed)
				s.run()
				recycled.Add(int64(s.closed("recycled")))
			})
		})
	}
}

type failing struct{ *testing.T }

func (f failing) Write(line []byte) (int, error) {
	f.Error(string(line))
	return len(line), nil
}

func TestABuildThatKeepsStorageRecyclesNothing(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := newSimulation(t, 0)
		s.host.KeepsStorage = true
		s.run()
		if s.closed("recycled") > 0 || s.closed(recycle.Canary) == 0 {
			t.Errorf("%d contexts were recycled, and %d kept from it by the canary", s.closed("recycled"),
				s.closed(recycle.Canary))
		}
	})
}

func TestAttachingLeavesNoContextWhenADisposalIsRefused(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := newSimulation(t, 1)
		defer s.stop()
		s.host.SetFaults(fakebrowser.Faults{Refused: 0.3})
		for range 30 {
			s.host.Drop()
			time.Sleep(10 * time.Minute)
			if have := s.host.Census(); have != (fakebrowser.Census{Browsers: 2}) {
				t.Fatalf("the browsers have %+v", have)
			}
		}
	})
}

type simulation struct {
	*testing.T
	random *rand.Rand
	host   *fakebrowser.Host
	pool   *pool.Pool
	leases *sessions.Manager
	tasks  sync.WaitGroup
	counts *metrics.Metrics
	routes sync.Map // of *route, by the name that its context has for a proxy

	mu        sync.Mutex
	browsers  []*scope.Browser
	workers   []*worker
	heardBy   map[string]*worker // the last to hear of each context or page
	contextOf map[string]string  // by page
	shown     map[string]string  // the latest id of each context, by the browser's own
	joined    int                // leases whose Disposed hook has not run
	ends      map[lease.Reason]int
	granted   int
	reused    int
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		T: t, random: rand.New(rand.NewPCG(seed, 0)), host: fakebrowser.New(seed),
		heardBy: map[string]*worker{}, shown: map[string]string{}, contextOf: map[string]string{},
		ends: map[lease.Reason]int{},
	}
	s.host.OnClose = s.checkClosing
	s.host.OnConnect = func(proxy string) {
		if r, ok := s.routes.Load(proxy); ok {
			r.(*route).refused.Add(1)
		}
	}
	registry, log := prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
	counts := metrics.New(registry)
	s.counts = counts
	config := pool.Config{
		PerBrowser: 3, Warm: warmContexts, IdleTime: 10 * time.Second, Timeout: 30 * time.Second,
		Retire: pool.Retirement{Contexts: 60}, Log: log,
		Scope: scope.Config{Limits: scope.Limits{Contexts: 4, Pages: 100, Pixels: 1 << 24},
			Backlog: backlog.NewBudget(1<<24, 1<<24), Metrics: counts},
		Features: []pool.Feature{s.feature(), reuse.New(reuse.Limits{IdleTime: 5 * time.Second, Uses: 5, Idle: 2}).Feature()},

		ReadIdle:   func() time.Duration { return 0 },
		ReadMemory: func() hostinfo.Memory { return hostinfo.Memory{} },
	}
	if seed%2 == 0 {
		config.Standing, config.Most = 1, 3
		config.Launch = func(attach.Spec) attach.Source { return s.host.Source(attach.BackendLaunch) }
	} else {
		config.Attach = []attach.Source{s.host.Source(attach.BackendCDP), s.host.Source(attach.BackendCDP)}
	}
	var err error
	if s.pool, err = pool.Start(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	limits := sessions.Config{MaxLeases: workersAtOnce - 2, MaxQueue: 100, MaxWait: time.Hour, TTL: 5 * time.Second,
		MaxTTL: time.Hour}
	s.leases = sessions.New(limits, s.pool, counts, log)
	return s
}

// feature notes the browsers and routes their contexts. It watches the leases that ask for a locale, and is slow at
// their end.
func (s *simulation) feature() pool.Feature {
	count := func(change int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.joined += change
	}
	join := func(ctx context.Context, l *pool.Lease) error {
		count(+1)
		l.Scope.Use(scope.Hooks{Disposed: func() { count(-1) }})
		if l.Options.Context.Locale == "" {
			return nil
		}
		l.Scope.Use(scope.Hooks{BeforeClose: func(_ context.Context, closing scope.Closing) error {
			if closing.Final {
				time.Sleep(time.Second)
			}
			return nil
		}})
		return l.Scope.Watch(ctx, func(*scope.Watch) {})
	}
	return pool.Feature{
		Connected: func(_ context.Context, browser *pool.Browser) error {
			browser.UseNetwork(s)
			s.mu.Lock()
			defer s.mu.Unlock()
			s.browsers = append(s.browsers, browser.Shared.(*scope.Browser))
			return nil
		},
		Join: join,
	}
}

type route struct {
	refused atomic.Int32
	close   func()
}

func (s *simulation) Route(_ string, params *envelope.Object) (scope.Route, error) {
	r := &route{}
	name := fmt.Sprintf("%p", r)
	r.close = func() { s.routes.Delete(name) }
	s.routes.Store(name, r)
	params.Set("proxyServer", name)
	return r, nil
}

func (r *route) Assign(string) {}
func (r *route) Pause()        {}
func (r *route) Refused() int  { return int(r.refused.Load()) }
func (r *route) Close()        { r.close() }

func (s *simulation) closed(outcome recycle.Reason) int {
	return int(testutil.ToFloat64(s.counts.ContextsClosed.WithLabelValues(string(outcome))))
}

func (s *simulation) run() {
	s.host.SetFaults(fakebrowser.Faults{Late: 0.15, Lost: 0.002, Refused: 0.01})
	began := time.Now()
	for !s.Failed() && s.step() {
		if time.Since(began) > 10*time.Hour {
			s.Errorf("the broker is stuck after %d leases: %+v", s.granted, s.leases.Status())
		}
	}
	s.host.SetFaults(fakebrowser.Faults{})
	for _, w := range s.running() {
		w.leave()
	}
	time.Sleep(5 * time.Minute)
	s.checkAtRest()
	s.stop()
}

func (s *simulation) stop() {
	if err := s.leases.Shutdown(s.Context()); err != nil {
		s.Error(err)
	}
	s.pool.Close()
	s.tasks.Wait()
	if left := s.host.Census(); left != (fakebrowser.Census{}) {
		s.Errorf("after the broker has stopped: %+v", left)
	}
}

// running drops the workers that have finished.
func (s *simulation) running() []*worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.workers = slices.DeleteFunc(s.workers, func(w *worker) bool { return w.finished })
	return slices.Clone(s.workers)
}

// step lets several acts race, and then checks. It reports whether more leases are wanted.
func (s *simulation) step() bool {
	workers := s.running()
	for range workersAtOnce - len(workers) {
		s.startWorker()
	}
	for _, w := range workers {
		w.act()
	}
	if s.random.IntN(150) == 0 {
		s.host.Drop()
	}
	time.Sleep(time.Duration(s.random.IntN(200)) * time.Millisecond)
	synctest.Wait()
	for _, b := range s.connected() {
		if err := b.CheckConsistency(); err != nil {
			s.Error(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.granted < leasesPerHistory
}

func (s *simulation) connected() []*scope.Browser {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.browsers = slices.DeleteFunc(s.browsers, func(b *scope.Browser) bool { return b.Context().Err() != nil })
	return slices.Clone(s.browsers)
}

func (s *simulation) checkAtRest() {
	if status := s.leases.Status(); status.Leases+status.Queued > 0 {
		s.Errorf("at rest, the broker has %+v", status)
	}
	warm := 0
	for _, b := range s.connected() {
		warm += b.Warm()
		if b.Leftovers()+b.AwaitingReuse() > 0 {
			s.Errorf("at rest, a browser has %d records of leases and %d contexts to reuse", b.Leftovers(), b.AwaitingReuse())
		}
	}
	have := s.host.Census()
	if want := (fakebrowser.Census{Browsers: len(s.connected()), Contexts: warm, Pages: warm}); have != want {
		s.Errorf("at rest, the browsers have %+v, want %+v", have, want)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ends[lease.Released] == 0 || s.ends[lease.Revoked] == 0 || s.ends[lease.InternalError] > 0 {
		s.Errorf("the leases ended so: %v", s.ends)
	}
	if s.joined != 0 {
		s.Errorf("the Disposed hooks of %d leases have not run", s.joined)
	}
	s.Logf("%d leases, %d of them reused, and %d contexts recycled: %v", s.granted, s.reused, s.closed("recycled"), s.ends)
}

// checkClosing fails if the broker closes the owner's, or what a running lease knows of and has not asked to close.
func (s *simulation) checkClosing(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id = cmp.Or(s.shown[id], id)
	w := s.heardBy[id]
	asked := w != nil && (w.closing[id] || w.closing[s.contextOf[id]])
	if isOwners(id) || w != nil && w.lease.End() == nil && !asked {
		s.Errorf("%s was wrongly closed", id)
	}
}

func isOwners(id string) bool { return id == fakebrowser.OwnersContext || id == fakebrowser.OwnersPage }
