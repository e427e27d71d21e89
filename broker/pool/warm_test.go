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
		"idle":            {func(passed time.Duration) time.Duration { return time.Hour + passed }, warmPause},
		"busy at first":   {func(passed time.Duration) time.Duration { return time.Hour + max(0, passed-time.Second) }, time.Second + warmPause},
		"nearly all busy": {func(passed time.Duration) time.Duration { return time.Hour + passed/10 }, warmPatience * warmPause},
		"not told":        {func(time.Duration) time.Duration { return 0 }, warmPause},
	} {
		faketime.Test(t, func(t *testing.T) {
			began := time.Now()
			m := &member{ctx: t.Context(), pool: &Pool{Config: Config{ReadIdle: func() time.Duration { return c.idle(time.Since(began)) }}}}
			if wanted := m.awaitIdleCore(); !wanted || time.Since(began) != c.want {
				t.Errorf("%s: %v after %s, want true after %s", name, wanted, time.Since(began), c.want)
			}
		})
	}
}

func TestAFullBrowserKeepsWarmContextsOnlyWhileTheyAreAskedFor(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		host := fakebrowser.New(1)
		f := start(t, func(c *Config) {
			c.Launch = func(attach.Spec) attach.Source { return host.Source(attach.BackendLaunch) }
			c.Most, c.PerBrowser, c.Warm, c.Cores = 1, 2, 2, 0
		})
		first := f.mustOpen("a")
		after := func(pause time.Duration, what string, want int) {
			t.Helper()
			time.Sleep(pause)
			if got := first.Browser().Warm(); got != want {
				t.Errorf("%s: %d warm contexts, want %d", what, got, want)
			}
		}
		after(2*warmIdle, "with a free place", 2)
		second := f.mustOpen("a")
		after(warmIdle/2, "just filled", 2)
		after(warmIdle, "full for long", 0)
		_, err := second.DefaultContext()
		must(t, err)
		after(warmIdle/2, "asked for", 2)
		after(warmIdle, "not asked for again", 0)
		f.release(second)
		after(2*warmRetry, "with a free place again", 2)
		if pages := host.Census().Pages; pages != 2 {
			t.Errorf("the browser has %d pages", pages)
		}
	})
}

func TestARetiredBrowserGetsNoRefill(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		m := &member{ctx: t.Context(), retiring: make(chan struct{}), pool: &Pool{Config: Config{ReadIdle: func() time.Duration { return time.Hour }}}}
		time.AfterFunc(time.Second, func() { close(m.retiring) })
		if m.awaitIdleCore() {
			t.Error("it was refilled")
		}
	})
}
