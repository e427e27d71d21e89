package sessions_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/testkit/sessionstest"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

func TestLeaseExpiresOneTTLAfterItsWorkerWasLastHeard(t *testing.T) {
	run(t, 3, func(t *testing.T, f *fixture) {
		pinned, l := f.hold(), f.start(sessions.Request{}).granted()
		short := f.start(sessions.Request{Options: lease.Options{TTL: 2 * time.Second}}).granted()
		time.Sleep(2 * time.Second)
		f.wantEnd(short, lease.Expired)
		for range 5 {
			l.Heard()
			time.Sleep(ttl - time.Millisecond)
		}
		f.wantEnd(l, "")
		if infos := f.list(); !infos[0].Expires.IsZero() || time.Until(infos[1].Expires) != time.Millisecond {
			t.Errorf("listed as expiring at %v and %v", infos[0].Expires, infos[1].Expires)
		}
		time.Sleep(time.Millisecond)
		f.wantEnd(l, lease.Expired)
		f.wantEnd(pinned, "")
		f.wantLoad(1, 0)
	})
}

func TestFirstCauseWins(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		l := f.hold()
		scope := f.browsers.Scope(l.ID())
		if err := f.Revoke("other", ""); !errors.Is(err, refuse.NoLease) {
			t.Errorf("an unknown lease's revoke: %v", err)
		}
		for _, message := range []string{"stuck job", "again"} {
			if err := f.Revoke(l.ID(), message); err != nil {
				t.Fatal(err)
			}
			l.Release()
			scope.Fail(lease.End{Reason: lease.Backlog})
			synctest.Wait()
		}
		want := lease.End{Reason: lease.Revoked, Message: "stuck job"}
		if *l.End() != want || *scope.Ended() != want || f.metric("leases_ended_total", "") != 1 {
			t.Errorf("the lease ended with %v, and its scope with %v", l.End(), scope.Ended())
		}
		if _, err := l.Connect(context.Background()); !errors.Is(err, want) {
			t.Errorf("Connect after the end: %v", err)
		}
	})
}

func TestEndingLeaseHoldsItsCapacityUntilDisposalIsConfirmed(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		var tries []time.Duration
		start := time.Now()
		f.browsers.OnDispose = func(ctx context.Context, _ *sessionstest.Scope) error {
			switch tries = append(tries, time.Since(start)); len(tries) {
			case 1, 2:
				return errors.New("busy")
			case 3:
				<-ctx.Done()
				return ctx.Err()
			}
			return nil
		}
		l, next := f.hold(), f.start(anyone)
		l.Release()
		f.wantEnd(l, lease.Released)
		time.Sleep(time.Minute)
		next.waiting(1)
		if infos := f.list(); len(infos) != 1 || infos[0].End == nil || f.metric("leases", "ending") != 1 {
			t.Errorf("not listed as ending: %+v", infos)
		}
		time.Sleep(time.Second)
		next.granted()
		const ms = time.Millisecond
		if want := []time.Duration{0, 100 * ms, 300 * ms, time.Minute + 700*ms}; !slices.Equal(tries, want) {
			t.Errorf("disposal was tried at %v, want %v", tries, want)
		}
	})
}

func TestFindNeedsTheSecretAndRemembersTheEndForAWhile(t *testing.T) {
	run(t, 2, func(t *testing.T, f *fixture) {
		l, other := f.hold(), f.hold()
		wantNotFound := func(secret string) {
			t.Helper()
			if _, err := f.Find(l.ID(), secret); !errors.Is(err, refuse.NoLease) {
				t.Errorf("got %v, want not found", err)
			}
		}
		if found, _ := f.Find(l.ID(), l.Secret()); found != l {
			t.Error("not found with its secret")
		}
		wantNotFound("")
		wantNotFound(other.Secret())

		f.browsers.SetConnected(false)
		time.Sleep(10 * time.Minute)
		_, err := f.Find(l.ID(), l.Secret())
		if end, _ := errors.AsType[lease.End](err); end.Reason != lease.BrowserLost {
			t.Errorf("got %v, want the end", err)
		}
		wantNotFound(other.Secret())
		time.Sleep(10 * time.Minute)
		wantNotFound(l.Secret())
	})
}

func TestListIsForOneTenantAndHasNoLaunchFlags(t *testing.T) {
	run(t, 2, func(t *testing.T, f *fixture) {
		f.hold()
		l := f.start(sessions.Request{Tenant: "a", Options: lease.Options{LaunchFlags: []string{"--x"}}}).granted()
		infos := f.List(func(tenant string) bool { return tenant == "a" }, sessions.Cursor{}, 9)
		if len(infos) != 1 || infos[0].Spec.ID != l.ID() || infos[0].Spec.Options.LaunchFlags != nil {
			t.Errorf("listed %+v", infos)
		}
	})
}

func TestDrainLetsRunningLeasesFinish(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		l, waiting := f.start(named("r")).granted(), f.start(anyone)
		drained := f.Drain()
		waiting.refused(refuse.Draining)
		f.start(anyone).refused(refuse.Draining)
		if f.start(named("r")).granted() != l {
			t.Error("a retry did not get its running lease")
		}
		start := time.Now()
		time.AfterFunc(time.Hour, l.Release)
		<-drained
		if time.Since(start) != time.Hour {
			t.Errorf("drained after %s", time.Since(start))
		}
		f.wantEnd(l, lease.Released)
	})
}

func TestShutdownEndsEveryLeaseEvenOneThatIsOpening(t *testing.T) {
	run(t, 2, func(t *testing.T, f *fixture) {
		l := f.hold()
		f.browsers.OnOpen = func(ctx context.Context, _ lease.Spec) error { <-ctx.Done(); return nil }
		late := f.start(anyone)
		if err := f.Shutdown(context.Background()); err != nil || len(f.browsers.Scopes()) != 0 {
			t.Errorf("got %v, with %d scopes left", err, len(f.browsers.Scopes()))
		}
		f.wantEnd(l, lease.Shutdown)
		f.wantEnd(late.granted(), lease.Shutdown)
	})
}

func TestShutdownGivesUpOnAStuckBrowser(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		f.browsers.OnDispose = func(ctx context.Context, _ *sessionstest.Scope) error { <-ctx.Done(); return ctx.Err() }
		f.hold()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		start := time.Now()
		if err := f.Shutdown(ctx); err == nil || time.Since(start) != time.Second {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestALeaseThatWasNeverGrantedTakesTheOneWayOut(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		var attempts atomic.Int32
		f.browsers.OnJoin = func() error { return refuse.Unsupported }
		f.browsers.OnDispose = func(context.Context, *sessionstest.Scope) error {
			switch attempts.Add(1) {
			case 1:
				return errors.New("not yet")
			case 2:
				panic("a bug")
			}
			return nil
		}
		f.start(sessions.Request{}).refused(refuse.Unsupported)
		if held := f.Status().Leases; held != 1 {
			t.Errorf("%d leases hold capacity before the disposal", held)
		}
		time.Sleep(time.Second)
		if f.Status().Leases != 0 || len(f.browsers.Scopes()) != 0 || attempts.Load() != 3 {
			t.Errorf("after %d attempts: %+v", attempts.Load(), f.Status())
		}
	})
}

func TestAPanicWhileOpeningRefusesOneWorker(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		f.browsers.OnOpen = func(context.Context, lease.Spec) error { panic("a bug") }
		f.start(sessions.Request{}).refused(contain.ErrPanic)
		f.browsers.OnOpen = nil
		f.hold()
	})
}
