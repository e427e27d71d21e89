// Package backoff spaces out attempts at something that keeps failing.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Backoff doubles its pauses, from First to Most.
type Backoff struct {
	First, Most time.Duration
	// Jitter cuts each pause by up to half, so that many who failed together do not try again together.
	Jitter bool

	last time.Duration
}

// Wait reports false if ctx ended first.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, b.First), b.Most)
	pause := b.last
	if b.Jitter {
		pause -= rand.N(pause / 2)
	}
	wait.For(ctx, pause)
	return ctx.Err() == nil
}

// Reset starts again from First.
func (b *Backoff) Reset() { b.last = 0 }
