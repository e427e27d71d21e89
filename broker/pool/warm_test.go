package pool

import (
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/internal/testkit/fakebrowser"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
)

func TestARefillWaitsForAnIdleCore(t *testing.T) {
	for name, c := range map[string]struct {
		idle func(passed time.Duration) time.Duration
		want time.Duration
	}{
		"idle": {func(passed time.Duration) time.Duration { return time.Hour + passed }, warmPause},
		"busy at first": {func(passed time.Duration) time.Duration { return time.Hour + max(0, passed-time.Second) },
			time.Second + warmPause},
		"nearly all busy": {func(passed time.Duration) time.Duration { return time.Hour + passed/10 },
			warmPatience * warmPause},
		"not told": {func(time.Duration) time.Duration { return 0 }, warmPause},
	} {
		faketime.Test(t, func(t *testing.T) {
			began := time.Now()
			m := &member{ctx: t.Context(),
				pool: &Pool{Config: Config{ReadIdle: func() time.Duration { return c.idle(time.Since(began)) }}}}
			if wanted := m.awaitIdleCore(); !wanted || time.Since(began) != c.want {
				t.Errorf("%s: %v after %s, want true after %s", name, wanted, time.Since(began), c.want)
			}
		})
	}
}

// startOnFakes starts a pool whose browsers each take two leases, and keep two warm contexts.
func startOnFakes(t *testing.T, most int) (*fixture, *fakebrowser.Host) {
	t.Helper()
	host := fakebrowser.New(1)
	return start(t, func(c *Config) {
		c.Launch = func(attach.Spec) attach.Source { return host.Source(attach.BackendLaunch) }
		c.Most, c.PerBrowser, c.Warm, c.Cores = most, 2, 2, 0
	}), host
}

func TestABrowserAheadStaysOnlyWhileLeasesCome(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		f, host := startOnFakes(t, 2)
		f.mustOpen("a")
		for range 4 {
			time.Sleep(spareTime / 2)
			if browsers := f.Status(); len(browsers) != 2 || browsers[1].ID != "b2" {
				t.Fatalf("while leases come: %+v", browsers)
			}
			f.release(f.mustOpen("a"))
		}
		time.Sleep(2 * spareTime)
		if browsers := host.Census().Browsers; browsers != 1 {
			t.Errorf("%d browsers are left when none comes", browsers)
		}

		f.mustOpen("a")
		f.release(f.mustOpen("a"))
		time.Sleep(2 * spareTime)
		if browsers := host.Census().Browsers; browsers != 2 {
			t.Errorf("%d browsers are left, though the second has had a lease", browsers)
		}
	})
}

func TestAFullBrowserKeepsWarmContextsOnlyWhileTheyAreAskedFor(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		f, host := startOnFakes(t, 1)
		first := f.mustOpen("a")
		after := func(pause time.Duration, what string, want int) {
			t.Helper()
			time.Sleep(pause)
			if got := first.lease.Browser.shared.Warm(); got != want {
				t.Errorf("%s: %d warm contexts, want %d", what, got, want)
			}
		}
		after(2*spareTime, "with a free place", 2)
		second := f.mustOpen("a")
		after(spareTime/2, "just filled", 2)
		after(spareTime, "full for long", 0)
		conn, err := second.Connect(t.Context())
		must(t, err)
		defer conn.Close()
		err = conn.Send(t.Context(), []byte(`{"id":1,"method":"Target.createTarget","params":{"url":"about:blank"}}`))
		must(t, err)
		after(spareTime/2, "asked for", 2)
		after(spareTime, "not asked for again", 0)
		f.release(second)
		after(2*warmRetry, "with a free place again", 2)
		if pages := host.Census().Pages; pages != 2 {
			t.Errorf("the browser has %d pages", pages)
		}
	})
}

func TestARetiredBrowserGetsNoRefill(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		m := &member{ctx: t.Context(), retiring: make(chan struct{}),
			pool: &Pool{Config: Config{ReadIdle: func() time.Duration { return time.Hour }}}}
		time.AfterFunc(time.Second, func() { close(m.retiring) })
		if m.awaitIdleCore() {
			t.Error("it was refilled")
		}
	})
}
