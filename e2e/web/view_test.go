package web_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image/jpeg"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/internal/observe/screen"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

var colours = h.Routes{"/white": h.HTML(`<body bgcolor=white>`), "/black": h.HTML(`<body bgcolor=black>`)}

// view is a live view's stream, with the last news on it.
type view struct {
	t     *testing.T
	url   string
	lines *json.Decoder
	news  struct {
		Viewer, Page string
		Pinned       bool
		JPEG         []byte
	}
}

func openView(t *testing.T, b *h.Broker, hold *h.Hold) *view {
	v := &view{t: t, url: b.URL("/ui/api/leases/" + hold.ID() + "/view")}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, v.url, nil)
	h.Check(t, err)
	stream, err := http.DefaultClient.Do(request)
	h.Check(t, err)
	t.Cleanup(func() { _ = stream.Body.Close() })
	v.lines = json.NewDecoder(stream.Body)
	return v
}

func (v *view) await(colour string) {
	h.Until(v.t, "a picture that is "+colour, func() bool {
		v.news.JPEG = nil
		h.Check(v.t, v.lines.Decode(&v.news))
		if v.news.JPEG == nil {
			return false
		}
		picture, err := jpeg.Decode(bytes.NewReader(v.news.JPEG))
		h.Check(v.t, err)
		red, _, _, _ := picture.At(0, 0).RGBA()
		return (red > 0x8000) == (colour == "white")
	})
}

func (v *view) pin() {
	command := fmt.Sprintf(`{"viewer": %q, "action": "show", "page": %q}`, v.news.Viewer, v.news.Page)
	response, err := http.Post(v.url, "application/json", strings.NewReader(command))
	h.Check(v.t, err)
	defer response.Body.Close()
	h.Equal(v.t, "the status of pinning", response.StatusCode, http.StatusOK)
}

// The broker looks again at a page that has come to rest. These changes fall around that moment.
func TestTheViewMissesNoLastChange(t *testing.T) {
	t.Parallel()
	b, site := start(t), h.NewSite(t, colours)
	hold := b.Lease(t, nil)
	page := hold.Connect().Open(site.URL + "/white")
	v := openView(t, b, hold)
	for i := range 16 {
		now, next := []string{"white", "black"}[i%2], []string{"black", "white"}[i%2]
		v.await(now)
		time.Sleep(2*screen.Interval + time.Duration(i)*screen.Interval/8)
		page.Call("Page.navigate", h.P{"url": site.URL + "/" + next})
	}
}

func TestTheViewGoesOnToARecycledPage(t *testing.T) {
	t.Parallel()
	b, site := start(t), h.NewSite(t, colours)
	hold := b.Lease(t, nil)
	cdp, v := hold.Connect(), openView(t, b, hold)
	for i := range 8 {
		colour, id := []string{"white", "black"}[i%2], cdp.NewContext()
		page := cdp.OpenIn(id, "about:blank")
		page.Call("Page.navigate", h.P{"url": site.URL + "/" + colour})
		h.Until(t, "the test's page", func() bool {
			v.await(colour)
			return v.news.Page == page.TargetID
		})
		h.Equal(t, "whether the next test's page is pinned", v.news.Pinned, false)
		v.pin()
		cdp.Call("Target.disposeBrowserContext", h.P{"browserContextId": id})
	}
	if b.Metric(t, `contexts_closed_total{outcome="recycled"}`) == 0 {
		t.Error("no context was recycled")
	}
}
