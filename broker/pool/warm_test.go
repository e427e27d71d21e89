package pool

import (
	"testing"
	"time"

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

func TestARetiredBrowserGetsNoRefill(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		m := &member{ctx: t.Context(), retiring: make(chan struct{}), pool: &Pool{Config: Config{ReadIdle: func() time.Duration { return time.Hour }}}}
		time.AfterFunc(time.Second, func() { close(m.retiring) })
		if m.awaitIdleCore() {
			t.Error("it was refilled")
		}
	})
}
