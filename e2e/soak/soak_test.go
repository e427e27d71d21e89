//go:build soak

// Package soak_test puts thousands of leases through one broker, with faults, and checks that it ends as it began.
package soak_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/browserbroker/browserbroker/client"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

var (
	leases = flag.Int("leases", 5000, "how many leases to take")
	seed   = flag.Uint64("seed", 1, "of the choice of work and faults")
)

const (
	workers      = 6
	crashEvery   = 700 // leases
	warmContexts = 2
	browsers     = 2
)

func TestMain(m *testing.M) { h.Main(m) }

type soak struct {
	*testing.T
	broker *h.Broker
	site   h.Site
	sdk    *client.Client

	crashed                       sync.Map // by browser id
	killed, cut, lost, downloaded atomic.Int32
}

func TestSoak(t *testing.T) {
	s := &soak{T: t, site: h.NewSite(t, h.Routes{"/report": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment; filename=report.txt")
		fmt.Fprint(w, "report")
	})})}
	s.broker = h.StartBroker(t, "--browser-path", watchableBrowser(t), "--browsers", strconv.Itoa(browsers),
		"--warm-contexts", strconv.Itoa(warmContexts), "--retire-contexts", "600", "--browser-idle-time", "5s")
	var err error
	s.sdk, err = client.Dial(s.broker.Addr)
	h.Check(t, err)
	defer s.sdk.Close()

	_, err = s.worker(t.Context(), s.sdk, rand.New(rand.NewPCG(*seed, 0)), func() {})
	h.Check(t, err)
	fresh := s.atRest(nil)

	// The first fifth fills caches and buffers. The other four must not add to what it leaves.
	fifth := *leases / 5
	s.run(0, fifth)
	first := s.atRest(nil)
	for part := 1; part < 5; part++ {
		s.run(part*fifth, (part+1)*fifth)
		s.atRest(&first)
	}
	// An ended connection is kept for a TTL, in case its worker has missed the end.
	first.goroutines = fresh.goroutines
	s.atRest(&first)
	t.Logf("%d leases: %d workers killed, %d connections cut, %d downloads, %d leases lost to %.0f crashes, %.0f "+
		"retirements",
		5*fifth, s.killed.Load(), s.cut.Load(), s.downloaded.Load(), s.lost.Load(),
		s.broker.Metric(t, `browser_losses_total`), s.broker.Metric(t, "browser_retirements_total"))
	h.Equal(t, "browsers lost", s.broker.Metric(t, `browser_losses_total`), float64((5*fifth-1)/crashEvery))
	if s.killed.Load() == 0 || s.cut.Load() == 0 || s.lost.Load() == 0 {
		t.Error("some kind of fault never touched a lease")
	}
}

func (s *soak) run(from, to int) {
	var next atomic.Int64
	next.Store(int64(from))
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for n := int(next.Add(1)) - 1; n < to && !s.Failed(); n = int(next.Add(1)) - 1 {
				if n > 0 && n%crashEvery == 0 {
					s.crashBrowser()
				}
				s.oneLease(n)
			}
		})
	}
	running.Wait()
	if s.Failed() {
		s.FailNow()
	}
}

func (s *soak) crashBrowser() {
	for _, browser := range s.broker.Status(s).GetBrowsers() {
		launched := regexp.MustCompile(`launched a browser" browser=` + browser.GetId() + ` .*pid=(\d+)`)
		if match := launched.FindStringSubmatch(s.broker.Stderr()); match != nil && browser.GetLeases() > 0 {
			s.crashed.Store(browser.GetId(), true)
			pid, _ := strconv.Atoi(match[1])
			h.Check(s, syscall.Kill(-pid, syscall.SIGKILL))
			return
		}
	}
	s.Error("no browser had a lease to lose")
}

func (s *soak) oneLease(n int) {
	ctx, cancel := context.WithTimeout(s.Context(), h.Patience)
	defer cancel()
	random := rand.New(rand.NewPCG(*seed, uint64(n)))
	var id string
	var err error
	switch fault := random.IntN(100); {
	case fault < 2:
		id, err = s.killedWorker(ctx)
	case fault < 6:
		id, err = s.cutWorker(ctx, random)
	default:
		id, err = s.worker(ctx, s.sdk, random, func() {})
	}
	if err != nil && s.wasOnCrashedBrowser(id) {
		s.lost.Add(1)
	} else if err != nil {
		s.Errorf("lease %d (%s), which no crash touched: %v", n, id, err)
	}
}

func (s *soak) wasOnCrashedBrowser(id string) bool {
	match := regexp.MustCompile(`lease granted" lease=` + id + ` .*browser=(\S+)`).FindStringSubmatch(s.broker.Stderr())
	if match == nil {
		return false
	}
	_, crashed := s.crashed.Load(match[1])
	return crashed
}

// cutWorker loses its link half way, and must not notice.
func (s *soak) cutWorker(ctx context.Context, random *rand.Rand) (id string, err error) {
	s.Run("cut", func(t *testing.T) {
		relay := h.NewRelay(t, s.broker.Addr)
		var sdk *client.Client
		if sdk, err = client.Dial(relay.Addr); err == nil {
			defer sdk.Close()
			id, err = s.worker(ctx, sdk, random, func() { relay.Cut(); s.cut.Add(1) })
		}
	})
	return id, err
}

func (s *soak) killedWorker(ctx context.Context) (id string, err error) {
	s.Run("killed", func(t *testing.T) {
		holder := s.broker.CtlLease(t, "--ttl", "5s")
		id = holder.ID
		var b *browser
		if b, err = dial(ctx, holder.CDPURL); err == nil {
			defer b.close()
			_, err = b.open(ctx, "", s.site.URL)
		}
		holder.Kill()
		s.killed.Add(1)
	})
	return id, err
}

func (s *soak) worker(ctx context.Context, sdk *client.Client, random *rand.Rand,
	halfWay func()) (id string, err error) {
	options := client.LeaseOptions{}
	if random.IntN(5) == 0 {
		options.Locale, options.TimeZone = "de-CH", "Asia/Tokyo"
	}
	lease, err := sdk.Acquire(ctx, options)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lease.Release(ctx)) }()
	url, err := lease.Listen()
	if err != nil {
		return lease.ID(), err
	}
	b, err := dial(ctx, url)
	if err != nil {
		return lease.ID(), err
	}
	defer b.close()
	return lease.ID(), s.work(ctx, b, random, lease.ID(), halfWay)
}
