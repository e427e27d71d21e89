// Package random_test runs random histories of leases on a real browser while its owner watches.
//
// A seed fixes each worker's choices, though not how the workers interleave. For other and longer histories:
//
//	go test ./e2e/random -seed 7 -rounds 100
package random_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func TestMain(m *testing.M) { h.Main(m) }

var (
	seed   = flag.Uint64("seed", 1, "the seed of the history")
	rounds = flag.Int("rounds", 8, "how many leases each worker asks for")
)

const (
	workers  = 5
	capacity = 3
)

// history is what all workers share.
type history struct {
	broker *h.Broker
	relay  *h.Relay // between the broker and the browser
	site   h.Site
	owner  *h.CDP

	// cutting keeps a cut from falling between a borrowed tab's creation and the broker's hearing of it. Such a tab
	// cannot be told from one of the owner's.
	cutting sync.RWMutex
	cuts    atomic.Int32
	lost    sync.Map // the ids of the leases that a cut may have ended
}

func TestRandomHistory(t *testing.T) {
	chrome := testbrowser.StartChrome(t, testbrowser.Options{})
	hi := &history{relay: h.NewRelay(t, h.Loopback(chrome.Port)), site: h.NewSite(t, nil), owner: h.Dial(t, chrome.URL)}
	hi.broker = h.StartBroker(t, "--attach", "http://"+hi.relay.Addr, "--allow-borrow", "--max-leases",
		fmt.Sprint(capacity))
	hi.owner.OpenIn(hi.owner.NewContext(), hi.site.URL+"/owner")
	contexts, pages := hi.owner.Contexts(), hi.owner.PageURLs()

	var working sync.WaitGroup
	for worker := range uint64(workers) {
		working.Go(func() {
			random := rand.New(rand.NewPCG(*seed, worker))
			for round := range *rounds {
				end, own := endings[random.IntN(len(endings))], rand.New(rand.NewPCG(random.Uint64(), 0))
				t.Run(fmt.Sprintf("seed%d-worker%d-round%d-%s", *seed, worker, round, end.name), func(t *testing.T) {
					(&turn{history: hi, t: t, random: own}).play(end)
				})
			}
		})
	}
	done := make(chan struct{})
	go func() { working.Wait(); close(done) }()
	defer working.Wait()
	seen, opened := hi.watch(t, done)

	for _, ids := range seen {
		if ids = slices.DeleteFunc(ids, hi.wasLost); len(ids) > capacity {
			t.Errorf("the browser had pages of the leases %v at once", ids)
		}
	}
	hi.broker.AwaitLeases(t, 0)
	h.UntilEqual(t, "the browser's contexts", hi.owner.Contexts, contexts)
	h.UntilEqual(t, "the browser's pages", hi.owner.PageURLs, slices.Sorted(slices.Values(append(pages, opened...))))
	for range capacity {
		hi.broker.Lease(t, nil) // no capacity has leaked
	}
}

// watch plays the owner until done. It returns the leases that had pages at each look, and the tabs that it opened.
func (hi *history) watch(t *testing.T, done <-chan struct{}) (seen [][]string, opened []string) {
	for look := 0; ; look++ {
		select {
		case <-done:
			return seen, opened
		case <-time.After(25 * time.Millisecond):
		}
		if leases := hi.broker.Leases(t); len(leases) > capacity {
			t.Errorf("%d leases are listed: %v", len(leases), leases)
		}
		seen = append(seen, hi.leasesWithPages())
		if look%20 == 0 && len(opened) < 20 {
			opened = append(opened, fmt.Sprint(hi.site.URL, "/owner/", look))
			hi.owner.Open(opened[len(opened)-1])
		}
	}
}

func (hi *history) leasesWithPages() []string {
	ids := map[string]bool{}
	for _, page := range hi.owner.Pages() {
		if _, id, ok := strings.Cut(page.URL, "/lease/"); ok {
			ids[id] = true
		}
	}
	return slices.Collect(maps.Keys(ids))
}

func (hi *history) wasLost(id string) bool {
	_, lost := hi.lost.Load(id)
	return lost
}

// cutBrowser breaks the broker's connection to the browser.
func (hi *history) cutBrowser() {
	hi.cutting.Lock()
	defer hi.cutting.Unlock()
	hi.cuts.Add(1)
	hi.relay.Cut()
	hi.cuts.Add(1)
}
