package inspect

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/auth"
)

func TestADriverIsWaitedForButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Lease{desk: desk{viewers: map[string]*Viewer{}}}
		taken := func(when string, want bool) {
			t.Helper()
			synctest.Wait()
			if got := l.Handoff().Taken; got != want {
				t.Fatalf("%s, taken is %v", when, got)
			}
		}
		v, _ := l.View("web", "")
		first := v.beginStream(func() {})
		_, _ = v.becomeDriver()
		v.streamEnded(first)
		time.Sleep(absence - time.Second)
		taken("after a short cut", true)
		if other, _ := l.View("shop", v.ID); other == v {
			t.Fatal("another token got the driver's view")
		}

		back, _ := l.View("web", v.ID)
		second := back.beginStream(func() {})
		time.Sleep(absence)
		taken("long after the driver is back", true)
		back.streamEnded(second)
		time.Sleep(absence)
		taken("after a long cut", false)
	})
}

func TestReleasesDoNotPushOutAFailure(t *testing.T) {
	all := New(nil)
	end := func(id string, reason lease.Reason) {
		all.Hear(sessions.Event{Kind: sessions.Ended,
			Lease: sessions.Info{Spec: lease.Spec{ID: id}, End: &lease.End{Reason: reason}}})
	}
	end("lost", lease.BrowserLost)
	for i := range 2 * keptEnds {
		end(fmt.Sprint(i), lease.Released)
	}
	for id, want := range map[string]int{"lost": 1, "0": 0, "": keptEnds + 1} {
		if got := len(all.ended.find(auth.Sole, id)); got != want {
			t.Errorf("the id %q finds %d leases, want %d", id, got, want)
		}
	}
}
