package random_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// ending is a way to end a lease, and the reason that its worker must then hear.
type ending struct {
	name   string
	reason pb.EndReason // unspecified when the worker is not there to hear it
	do     func(*turn)
}

var endings = []ending{
	{"release", pb.EndReason_END_REASON_RELEASED, func(u *turn) { u.hold.Release() }},
	{"close", pb.EndReason_END_REASON_RELEASED, func(u *turn) { u.client.Send("Browser.close", nil) }},
	{"revoke", pb.EndReason_END_REASON_REVOKED, func(u *turn) {
		_, _ = u.broker.Admin().RevokeLease(h.Context(u.t), &pb.RevokeLeaseRequest{Id: u.hold.ID()})
	}},
	{"kill", 0, func(u *turn) { u.hold.Abandon(); u.client.Close() }},
	{"expire", 0, func(u *turn) { u.hold.Abandon() }},
	{"loss", pb.EndReason_END_REASON_BROWSER_LOST, func(u *turn) { u.cutBrowser() }},
	{"cancel", 0, nil},
}

// turn is one request for a lease, and that lease's life.
type turn struct {
	*history
	t      *testing.T
	random *rand.Rand
	borrow bool
	hold   *h.Hold
	client *h.CDP
}

func (u *turn) play(end ending) {
	u.borrow = u.random.IntN(3) == 0
	options := &pb.LeaseOptions{Borrow: u.borrow}
	if end.reason == 0 {
		options.Ttl = durationpb.New(time.Second)
	}
	u.hold = u.broker.Request(u.t, &pb.Acquire{Options: options})
	if end.do == nil {
		time.Sleep(time.Duration(u.random.IntN(100)) * time.Millisecond) // in the queue, on the way, or just granted
		[]func(){u.hold.Release, u.hold.Abandon}[u.random.IntN(2)]()
		return
	}

	id, cuts := u.hold.ID(), u.cuts.Load()
	err := u.live(end)
	heard := u.hold.End().GetReason()
	switch {
	case heard == pb.EndReason_END_REASON_BROWSER_LOST || u.cuts.Load() != cuts:
		u.lost.Store(id, true)
		return
	case heard == pb.EndReason_END_REASON_EXPIRED && end.reason == 0:
		// A busy machine can starve the heartbeats of so short a TTL.
	case err != nil || heard != end.reason:
		u.t.Errorf("lease %s ended with %v after the error %v; want %v", id, heard, err, end.reason)
	}
	if slices.Contains(u.leasesWithPages(), id) {
		u.t.Errorf("lease %s is no longer listed, but the browser has a page of it", id)
	}
}

// live uses the lease, ends it, and waits for its disposal.
func (u *turn) live(end ending) error {
	allowCuts := func() {}
	if u.borrow {
		u.cutting.RLock()
		allowCuts = sync.OnceFunc(u.cutting.RUnlock)
		defer allowCuts()
	}
	err := u.work()
	if err == nil {
		if end.reason == pb.EndReason_END_REASON_BROWSER_LOST {
			allowCuts()
		} else {
			u.startMore()
		}
		end.do(u)
	}
	u.broker.AwaitGone(u.t, u.hold.ID())
	return err
}

// url marks a page as the lease's for the owner, who sees no lease.
func (u *turn) url() string { return u.site.URL + "/lease/" + u.hold.ID() }

// work makes pages, contexts and popups, and checks that the lease sees exactly those pages.
func (u *turn) work() (err error) {
	if u.client, err = h.TryDial(u.t, u.hold.Grant().GetCdpUrl()); err != nil {
		return err
	}
	pages := 0
	for range 1 + u.random.IntN(2) {
		made, err := u.openPage()
		if pages += made; err != nil {
			return err
		}
	}
	h.Eventually(u.t, "the lease's pages", func() error {
		var listed h.JSON
		listed, err = u.client.Try("Target.getTargets", h.P{"filter": []h.P{{"type": "page"}}})
		if targets := listed.Get("targetInfos").Arr(); err == nil && len(targets) != pages {
			return fmt.Errorf("it made %d and sees %v", pages, targets)
		}
		return nil
	})
	return err
}

func (u *turn) openPage() (pages int, err error) {
	params := h.P{"url": u.url()}
	if !u.borrow && u.random.IntN(2) == 0 {
		context, err := u.client.Try("Target.createBrowserContext", h.P{"disposeOnDetach": u.random.IntN(2) == 0})
		if err != nil {
			return 0, err
		}
		params["browserContextId"] = context.Get("browserContextId")
	}
	if u.random.IntN(3) > 0 {
		return 1, u.client.Err("Target.createTarget", params)
	}
	params["url"] = "about:blank#" + u.url() // loaded at once, so no navigation interrupts the script
	target, err := u.client.Try("Target.createTarget", params)
	if err != nil {
		return 0, err
	}
	session, err := u.client.Try("Target.attachToTarget", h.P{"targetId": target.Get("targetId"), "flatten": true})
	if err != nil {
		return 0, err
	}
	_, err = u.client.On(session.Get("sessionId").Str()).TryEval(fmt.Sprintf(`void open(%q, "", "noopener")`, u.url()))
	return 2, err
}

// startMore leaves commands on their way, for the end to overtake.
func (u *turn) startMore() {
	for range u.random.IntN(4) {
		switch u.random.IntN(3) {
		case 0:
			u.client.Send("Target.setAutoAttach", h.P{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
		case 1:
			u.client.Send("Target.createBrowserContext", nil)
		default:
			u.client.Send("Target.createTarget", h.P{"url": u.url()})
		}
	}
}
