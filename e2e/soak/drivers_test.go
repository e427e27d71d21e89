//go:build soak

package soak_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

var sessions = flag.Int("sessions", 60, "how many WebDriver sessions to open")

func TestDrivers(t *testing.T) {
	scratch, site := h.TempDir(t), h.NewSite(t, nil)
	flags := []string{"--webdriver-idle-time", "5s", "--browser-idle-time", "2s"}
	b := h.BrokerOptions{Env: []string{"TMPDIR=" + scratch}, Flags: flags}.Start(t)
	random := rand.New(rand.NewPCG(*seed, 0))
	drivers := func() int { return b.Descendants().With("driver") + b.Descendants().With("firefox") }
	folders := func() []string { return h.Entries(h.Entries(scratch)...) }
	for n := range *sessions {
		browser, end := "chrome", random.IntN(4)
		if n%8 == 7 {
			browser = "firefox"
		}
		t.Run(fmt.Sprint(n, " ", browser, " ", []string{"quits", "vanishes", "loses its driver", "loses its browser"}[end]),
			func(t *testing.T) {
				session := b.Hub(t, "").Open(h.P{"browserName": browser})
				session.Call("POST", "/url", h.P{"url": site.URL})
				switch end {
				case 0:
					session.Quit()
				case 2:
					b.Descendants().Having("driver").Kill()
				case 3:
					b.Descendants().Having("-headless").Kill()
				}
				b.AwaitLeases(t, 0)
				h.UntilEqual(t, "the drivers' processes", drivers, 0)
				h.UntilEqual(t, "their folders", func() int { return len(folders()) }, 0)
			})
	}
}
