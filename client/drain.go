package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// drainPoll paces a worker that waits for a broker to drain. In a fleet, an earlier try finds another replica.
const drainPoll = time.Second

// drainWait is one worker's wait for a draining broker's successor.
type drainWait struct {
	began time.Time
	told  bool
}

func (w *drainWait) pause(ctx context.Context, tell func(string)) {
	w.began = cmp.Or(w.began, time.Now())
	if time.Since(w.began) < drainPoll {
		return
	}
	if !w.told {
		w.told = true
		tell("the broker is draining: waiting for its running leases to end, and for it to come back")
	}
	wait.For(ctx, drainPoll)
}

// AwaitDrain returns at once unless the broker drains, and otherwise when its successor answers. Acquire waits so too,
// but a browser's client gives a launch less time than a drain may take. It follows the options MaxWait and OnWarning.
func (c *Client) AwaitDrain(ctx context.Context, options LeaseOptions) error {
	var wait drainWait
	began, answered := time.Now(), time.Now()
	for pace := newPace(); pace.wait(ctx); wait.pause(ctx, options.warn) {
		asking, cancel := context.WithTimeout(ctx, queueTTL)
		status, err := c.Admin().GetStatus(asking, &v1.GetStatusRequest{})
		cancel()
		switch {
		case err == nil && !status.GetDraining():
			return nil
		case err == nil:
			answered = time.Now()
		case !errors.Is(err, ErrUnreachable) || time.Since(answered) >= queueTTL:
			return err
		}
		if options.MaxWait > 0 && time.Since(began) >= options.MaxWait {
			return &Error{ErrDraining, fmt.Sprintf("the broker is draining, and has not come back within %s", options.MaxWait)}
		}
	}
	return context.Cause(ctx)
}
