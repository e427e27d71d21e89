package sessions_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

var anyone = sessions.Request{Pinned: true}

func named(id string) sessions.Request { return sessions.Request{RequestID: id, Pinned: true} }

func TestQueueIsFirstComeFirstServed(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		first := f.hold()
		a, b, c, d := f.start(anyone), f.start(anyone), f.start(anyone), f.start(anyone)
		f.start(anyone).refused(refuse.QueueFull)
		f.wantLoad(1, 4)

		b.leave(nil)
		b.refused(context.Canceled)
		time.Sleep(time.Second)
		a.waiting(1)
		c.waiting(3, 2)

		first.Release()
		second := a.granted()
		time.Sleep(time.Second)
		c.waiting(3, 2, 1)
		second.Release()
		c.granted().Release()
		d.granted()
		if got := f.metric("acquires_refused_total", ""); got != 1 {
			t.Errorf("%d refusals counted, want the full queue's alone", got)
		}
	})
}

func TestWaitLimit(t *testing.T) {
	for name, test := range map[string]struct {
		ask  *time.Duration
		want time.Duration
	}{
		"default": {nil, maxWait},
		"shorter": {new(1100 * time.Millisecond), 1100 * time.Millisecond},
		"longer":  {new(time.Hour), maxWait},
		"none":    {new(time.Duration(0)), 0},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 1, func(t *testing.T, f *fixture) {
				f.start(sessions.Request{MaxWait: test.ask, Pinned: true}).granted()
				start := time.Now()
				_, err := f.Acquire(context.Background(), sessions.Request{MaxWait: test.ask}, nil)
				if !errors.Is(err, refuse.WaitLimit) || time.Since(start) != test.want {
					t.Errorf("got %v after %s, want the wait limit after %s", err, time.Since(start), test.want)
				}
				f.wantLoad(1, 0)
			})
		})
	}
}

func TestWaitLimitSparesALeaseThatIsOpening(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		f.browsers.OnOpen = func(context.Context, lease.Spec) error { time.Sleep(5 * time.Second); return nil }
		w := f.start(sessions.Request{MaxWait: new(time.Second)})
		time.Sleep(5 * time.Second)
		w.granted()
	})
}

func TestWorkersQueueWhileThereIsNoBrowser(t *testing.T) {
	run(t, 5, func(_ *testing.T, f *fixture) {
		f.browsers.SetConnected(false)
		w := f.start(anyone)
		w.waiting(1)
		f.browsers.SetConnected(true)
		w.granted()
	})
}

func TestWorkerWithoutASuitableBrowserKeepsItsPlaceAndHoldsUpNobody(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		tries := 0
		f.browsers.OnOpen = func(_ context.Context, spec lease.Spec) error {
			if spec.Options.Exclusive {
				if tries++; tries == 1 {
					return refuse.NoBrowser
				}
			}
			return nil
		}
		picky := f.start(sessions.Request{Options: lease.Options{Exclusive: true}})
		time.Sleep(time.Minute)
		picky.waiting(1)
		passer, behind := f.hold(), f.start(anyone)

		f.browsers.SetConnected(true)
		passer.Release()
		picky.granted()
		behind.waiting(2)
	})
}

func TestFailedOpenGoesToItsWorkerAndFreesTheCapacity(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		broken := errors.New("broken")
		f.browsers.OnCheck = func(spec lease.Spec) error {
			if spec.Options.Borrow {
				return refuse.NotAllowed
			}
			return nil
		}
		f.browsers.OnOpen = func(_ context.Context, spec lease.Spec) error {
			if spec.Options.Exclusive {
				return broken
			}
			return nil
		}
		first := f.hold()
		f.start(sessions.Request{Options: lease.Options{Borrow: true}}).refused(refuse.NotAllowed)
		unlucky := f.start(sessions.Request{RequestID: "r", Options: lease.Options{Exclusive: true}})
		next := f.start(anyone)
		first.Release()
		unlucky.refused(broken)
		next.granted().Release()
		f.start(named("r")).granted()
	})
}

func TestCancelledWaiterHandsBackItsGrant(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		f.browsers.OnOpen = func(ctx context.Context, _ lease.Spec) error {
			<-ctx.Done()
			time.Sleep(time.Second) // the browser makes the context all the same
			return nil
		}
		w := f.start(anyone)
		w.leave(nil)
		w.refused(context.Canceled)
		f.wantLoad(1, 0)
		time.Sleep(time.Second)
		f.wantLoad(0, 0)
		if len(f.browsers.Scopes()) != 0 || f.metric("leases_ended_total", "released") != 1 {
			t.Error("the late lease was not released and disposed of")
		}
	})
}

func TestRetryGetsTheSameLease(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		f.browsers.OnOpen = func(context.Context, lease.Spec) error { time.Sleep(time.Second); return nil }
		f.browsers.SetConnected(false)
		queued := f.start(named("r"))
		again := f.start(named("r"))
		again.waiting(1)
		queued.leave(nil)
		f.wantLoad(0, 1)

		f.browsers.SetConnected(true)
		f.wantLoad(1, 0)
		opening := f.start(named("r"))
		time.Sleep(time.Second)
		l := again.granted()
		if opening.granted() != l || f.start(named("r")).granted() != l {
			t.Fatal("a retry got another lease")
		}
		f.start(sessions.Request{RequestID: "r", Options: lease.Options{Files: true}}).refused(refuse.Invalid)
		stranger := f.start(sessions.Request{Tenant: "other", RequestID: "r"})
		stranger.waiting(1)
		stranger.leave(nil)

		l.Release()
		next := f.start(named("r"))
		time.Sleep(time.Second)
		if next.granted() == l {
			t.Fatal("got the ended lease again")
		}
	})
}

func TestRetryGetsItsPlaceBack(t *testing.T) {
	for name, test := range map[string]struct {
		cause    error
		away     time.Duration
		position int
	}{
		"cut off":          {nil, time.Second, 1},
		"cut off for long": {nil, ttl, 2},
		"withdrawn":        {sessions.ErrWithdrawn, time.Second, 2},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 1, func(_ *testing.T, f *fixture) {
				f.hold()
				w := f.start(named("r"))
				f.start(anyone)
				w.leave(test.cause)
				f.wantLoad(1, 1)
				time.Sleep(test.away)
				f.start(named("r")).waiting(test.position)
			})
		})
	}
}

func TestWithdrawingAlsoEndsEarlierTries(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		f.hold()
		stale, fresh := f.start(named("r")), f.start(named("r"))
		fresh.leave(sessions.ErrWithdrawn)
		stale.refused(sessions.ErrWithdrawn)
		f.wantLoad(1, 0)
	})
}

func TestABlockedWorkerWaitsWithoutAnAttempt(t *testing.T) {
	run(t, 2, func(t *testing.T, f *fixture) {
		var free atomic.Bool
		f.browsers.OnBlocked = func(spec lease.Spec) error {
			if spec.Options.Reuse == "" || free.Load() {
				return nil
			}
			return errors.New("the key is held")
		}
		var opened atomic.Int32
		f.browsers.OnOpen = func(context.Context, lease.Spec) error { opened.Add(1); return nil }
		blocked := f.start(sessions.Request{Options: lease.Options{Reuse: "key"}, Pinned: true})
		f.start(anyone).granted()
		time.Sleep(time.Second)
		blocked.waiting(1)
		if opened.Load() != 1 {
			t.Errorf("%d leases were opened, want only the one that was not blocked", opened.Load())
		}
		free.Store(true)
		f.browsers.SetConnected(true)
		blocked.granted()
	})
}

func TestAMissingProfileIsNoInternalError(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		f.browsers.OnCheck = func(lease.Spec) error { return refuse.NoProfile.Errorf("there is none") }
		f.start(anyone).refused(refuse.NoProfile)
		if own, internal := f.metric("acquires_refused_total", "profile_not_found"),
			f.metric("acquires_refused_total", "internal"); own != 1 || internal != 0 {
			t.Errorf("counted %d as profile_not_found and %d as internal", own, internal)
		}
	})
}
