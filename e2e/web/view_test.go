package web_test

import (
	"bytes"
	"encoding/json"
	"image/jpeg"
	"net/http"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/internal/observe/screen"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// The broker looks again at a page that has come to rest. These changes fall around that moment.
func TestTheViewMissesNoLastChange(t *testing.T) {
	t.Parallel()
	b := start(t)
	site := h.NewSite(t, h.Routes{"/white": h.HTML(`<body bgcolor=white>`), "/black": h.HTML(`<body bgcolor=black>`)})
	hold := b.Lease(t, nil)
	page := hold.Connect().Open(site.URL + "/white")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, b.URL("/ui/api/leases/"+hold.ID()+"/view"), nil)
	h.Check(t, err)
	stream, err := http.DefaultClient.Do(request)
	h.Check(t, err)
	defer func() { _ = stream.Body.Close() }()
	lines := json.NewDecoder(stream.Body)
	isShown := func(colour string) bool {
		var news struct{ JPEG []byte }
		h.Check(t, lines.Decode(&news))
		if news.JPEG == nil {
			return false
		}
		picture, err := jpeg.Decode(bytes.NewReader(news.JPEG))
		h.Check(t, err)
		red, _, _, _ := picture.At(0, 0).RGBA()
		return (red > 0x8000) == (colour == "white")
	}

	for i := range 16 {
		now, next := []string{"white", "black"}[i%2], []string{"black", "white"}[i%2]
		h.Until(t, "a picture that is "+now, func() bool { return isShown(now) })
		time.Sleep(2*screen.Interval + time.Duration(i)*screen.Interval/8)
		page.Call("Page.navigate", h.P{"url": site.URL + "/" + next})
	}
}
