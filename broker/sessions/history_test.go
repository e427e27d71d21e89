package sessions_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/testkit/sessionstest"
)

const historyCapacity = 4

var errInjected = errors.New("injected fault")

// history drives a Manager with random acts and faults. Several acts race between two checks.
type history struct {
	*fixture
	mu     sync.Mutex
	random *rand.Rand

	waiting []asking
	held    []*holding
}

type asking struct {
	*worker
	requestID string
}

// holding is what the model knows of a lease that a worker has been given.
type holding struct {
	*sessions.Lease
	requestID string
	heard     time.Time // a time by which it was certainly heard
	causes    map[lease.Reason]bool
}

func TestRandomHistories(t *testing.T) {
	ends := map[lease.Reason]int{}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			run(t, historyCapacity, func(_ *testing.T, f *fixture) {
				h := &history{fixture: f, random: rand.New(rand.NewPCG(seed, 0))}
				h.injectFaults()
				for range 300 {
					for range 1 + h.roll(3) {
						h.act()
					}
					h.check()
				}
				h.finish()
				for _, reason := range lease.Reasons {
					ends[reason] += f.metric("leases_ended_total", string(reason))
				}
			})
		})
	}
	for _, reason := range []lease.Reason{lease.Released, lease.Expired, lease.Revoked, lease.BrowserLost,
		lease.Shutdown} {
		if ends[reason] == 0 {
			t.Errorf("no history ended a lease as %s", reason)
		}
	}
}

func (h *history) roll(n int) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.random.IntN(n)
}

func (h *history) injectFaults() {
	fault := func(ctx context.Context) error {
		time.Sleep(time.Duration(h.roll(3)) * 300 * time.Millisecond)
		switch h.roll(8) {
		case 0:
			return errInjected
		case 1, 2, 3:
			return ctx.Err()
		}
		return nil // even if nobody waits any more
	}
	h.browsers.OnOpen = func(ctx context.Context, _ lease.Spec) error {
		if open := len(h.browsers.Scopes()); open >= historyCapacity {
			h.t.Errorf("opening a lease beside %d others", open)
		}
		return fault(ctx)
	}
	h.browsers.OnDispose = func(ctx context.Context, _ *sessionstest.Scope) error { return fault(ctx) }
}

func (h *history) act() {
	switch n := h.roll(100); {
	case n < 35:
		id := []string{"", "", "a", "b", "c", "d"}[h.roll(6)]
		h.waiting = append(h.waiting, asking{h.spawn(sessions.Request{RequestID: id, MaxWait: new(20 * time.Second)}), id})
	case n < 45 && len(h.waiting) > 0:
		w := h.waiting[h.roll(len(h.waiting))]
		if w.requestID == "" && h.roll(2) == 0 {
			w.cancel(sessions.ErrWithdrawn)
		}
		w.cancel(nil)
	case n < 70:
		if len(h.held) > 0 {
			h.actOn(h.held[h.roll(len(h.held))])
		}
	case n < 72:
		h.browsers.SetConnected(false)
		h.check() // so that the model knows each lease that was lost
	case n < 80:
		h.browsers.SetConnected(true)
	default:
		time.Sleep(time.Duration(h.roll(8)*h.roll(8)) * 300 * time.Millisecond)
	}
}

func (h *history) actOn(l *holding) {
	switch h.roll(3) {
	case 0:
		l.causes[lease.Released] = true
		l.Release()
	case 1:
		l.causes[lease.Revoked] = true
		if err := h.Revoke(l.ID(), ""); err != nil {
			h.t.Errorf("revoke: %v", err)
		}
	default:
		if synctest.Wait(); l.End() == nil { // or the heartbeat comes too late
			l.heard = time.Now()
		}
		l.Heard()
	}
}

func (h *history) check() {
	synctest.Wait()
	h.collect()
	h.checkHeld()
	h.checkBooks()
}

// checkHeld checks that a lease ends if and only if it has cause to.
func (h *history) checkHeld() {
	running := map[string]bool{}
	h.held = slices.DeleteFunc(h.held, func(l *holding) bool {
		if end := l.End(); end != nil {
			l.causes[lease.Expired] = time.Since(l.heard) >= ttl
			l.causes[lease.BrowserLost] = !h.browsers.Ready()
			if !l.causes[end.Reason] {
				h.t.Fatalf("%v, without such a cause", end)
			}
			return true
		}
		if len(l.causes) > 0 || !h.browsers.Ready() {
			h.t.Fatalf("a lease has outlived %v, or its browser", l.causes)
		}
		if l.requestID != "" && running[l.requestID] {
			h.t.Fatalf("two leases for the request %s", l.requestID)
		}
		running[l.requestID] = true
		return false
	})
}

// checkBooks compares what the Manager says with what the browser has and the workers hold.
func (h *history) checkBooks() {
	status, listed, scopes := h.Status(), h.list(), h.browsers.Scopes()
	if status.Leases > historyCapacity || len(listed) != len(scopes) || status.Queued > len(h.waiting) {
		h.t.Fatalf("%+v, with %d listed, %d scopes and %d waiting", status, len(listed), len(scopes), len(h.waiting))
	}
	if status.Queued > 0 && status.Leases < historyCapacity && h.browsers.Ready() {
		h.t.Fatalf("workers wait although there is room: %+v", status)
	}
	active := 0
	for _, info := range listed {
		if ended := h.browsers.Scope(info.Spec.ID).Ended(); (ended == nil) != (info.End == nil) {
			h.t.Fatalf("listed with the end %v, but the scope was told %v", info.End, ended)
		}
		if info.End == nil {
			active++
			if !time.Now().Before(info.Expires) {
				h.t.Fatal("a lease has outlived its TTL")
			}
		}
	}
	if active != len(h.held) {
		h.t.Fatalf("%d leases are active, but workers hold %d", active, len(h.held))
	}
}

// collect moves the workers that have their answer out of waiting.
func (h *history) collect() {
	h.waiting = slices.DeleteFunc(h.waiting, func(w asking) bool {
		if !w.finished() {
			return false
		}
		if (w.lease == nil) == (w.err == nil) {
			h.t.Fatalf("Acquire returned %v and %v", w.lease, w.err)
		}
		known := slices.ContainsFunc(h.held, func(l *holding) bool { return l.Lease == w.lease })
		if w.lease != nil && w.lease.End() == nil && !known {
			h.held = append(h.held, &holding{Lease: w.lease, requestID: w.requestID, causes: map[lease.Reason]bool{}})
		}
		return true
	})
}

func (h *history) finish() {
	if err := h.Shutdown(context.Background()); err != nil {
		h.t.Fatal(err)
	}
	synctest.Wait()
	h.collect()
	h.wantLoad(0, 0)
	if len(h.waiting) > 0 || len(h.browsers.Scopes()) > 0 || h.Requests() > 0 {
		h.t.Errorf("left over: %d workers, %d scopes, %d request ids", len(h.waiting), len(h.browsers.Scopes()), h.Requests())
	}
	granted, ended := h.metric("leases_granted_total", ""), h.metric("leases_ended_total", "")
	if gauges := h.metric("leases", "") + h.metric("queued_workers", ""); granted != ended || gauges != 0 {
		h.t.Errorf("the metrics say %d granted, %d ended and %d left", granted, ended, gauges)
	}
}
