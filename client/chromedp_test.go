package client_test

import (
	"context"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/testkit/fakebroker"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
	"github.com/browserbroker/browserbroker/internal/testkit/testconn"
)

func TestChromedpOnARealBrowserAcrossACut(t *testing.T) {
	chrome := testbrowser.StartChrome(t, testbrowser.Options{})
	n := connect(t, &fakebroker.Broker{Dial: func() (devtools.Conn, error) {
		return testconn.Dial(context.Background(), chrome.URL)
	}})
	lease := n.acquire(t, client.LeaseOptions{})
	first, closeFirst := lease.Chromedp(t.Context())
	defer closeFirst()
	for want := 1; want <= 3; want++ {
		got, err := chromedp.Run(first, chromedp.Evaluate[int]("window.n = (window.n ?? 0) + 1"))
		if got != want || err != nil {
			t.Fatalf("got %d, %v, want %d", got, err, want)
		}
		n.cut()
	}

	closed := chromedp.FromContext(first).Target.TargetID
	closeFirst()
	second, closeSecond := lease.Chromedp(t.Context())
	defer closeSecond()
	targets, err := chromedp.Targets(second)
	if err != nil {
		t.Fatalf("the lease did not outlive its first tab: %v", err)
	}
	for _, target := range targets {
		if target.TargetID == closed {
			t.Error("cancelling left the tab open")
		}
	}
}
