// Package evidence_test checks what leases leave behind, and the ways to look into one that runs.
package evidence_test

import (
	"bytes"
	"encoding/json"
	"image"
	"image/color"
	_ "image/jpeg"
	"image/png"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/client"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// secret is in every value that must not reach the disk.
const secret = "s3cret"

func TestOnOneBroker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, h.LaunchedShell.Prepare(t), "--max-evidence-body", "4KiB")
	t.Run("Unnoticed", func(t *testing.T) { testUnnoticed(t, w) }) // alone, since other leases attach sessions too
	t.Run("cases", func(t *testing.T) {
		for name, run := range map[string]func(*testing.T, *world){
			"DeadWorker": testDeadWorker, "Modes": testModes, "Socket": testSocket, "EveryTarget": testEveryTarget,
			"Dialogs": testDialogs, "HungPage": testHungPage, "Reuse": testReuse, "Run": testRun, "Replay": testReplay,
			"Video": testVideo, "Refusals": testRefusals, "Inspect": testInspect, "Request": testRequest,
			"LocalErrors": testLocalErrors,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, w)
			})
		}
	})
	h.Omits(t, "the broker's log", w.Stderr(), secret)
	h.Check(t, filepath.WalkDir(filepath.Join(w.dataDir, "evidence"),
		func(path string, entry fs.DirEntry, err error) error {
			h.Check(t, err)
			info, err := entry.Info()
			h.Check(t, err)
			h.Equal(t, "what others may do with "+path, info.Mode().Perm()&0o077, 0)
			if !entry.IsDir() {
				h.Omits(t, path, read(t, path), secret)
			}
			return nil
		}))
}

type world struct {
	*h.Broker
	sdk     *client.Client
	dataDir string
}

func newWorld(t *testing.T, upstream h.Upstream, flags ...string) *world {
	w := &world{dataDir: filepath.Join(h.TempDir(t), "data")}
	w.Broker = upstream.Start(t, h.BrokerOptions{Flags: append(flags, "--data-dir", w.dataDir, "--max-leases", "20")})
	var err error
	w.sdk, err = client.Dial(w.Addr)
	h.Check(t, err)
	t.Cleanup(func() { _ = w.sdk.Close() })
	return w
}

func always() *pb.LeaseOptions {
	return &pb.LeaseOptions{Evidence: &pb.EvidenceOptions{Mode: client.EvidenceAlways}}
}

// folder has one lease's evidence.
type folder struct {
	t    *testing.T
	path string
}

func (w *world) fetch(t *testing.T, id string) folder {
	t.Helper()
	dir := t.TempDir()
	_, err := w.sdk.FetchEvidence(h.Context(t), id, dir)
	h.Check(t, err)
	return folder{t, dir}
}

func (w *world) release(t *testing.T, hold *h.Hold) folder {
	t.Helper()
	hold.Release()
	return w.fetch(t, hold.ID())
}

func (f folder) text(name string) string { return read(f.t, filepath.Join(f.path, name)) }

func (f folder) names() (names []string) {
	for _, path := range h.Entries(f.path) {
		names = append(names, filepath.Base(path))
	}
	return names
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	h.Check(t, err)
	return string(data)
}

type pair struct{ Name, Value string }

type harEntry struct {
	Pageref, Comment string
	Request          struct {
		Method, URL          string
		Cookies, QueryString []pair
		PostData             *struct{ Text string }
	}
	Response struct {
		Status      int
		RedirectURL string
		Cookies     []pair
		Content     struct{ Text, Comment string }
	}
}

// entry is the first in the HAR file whose URL has a part.
func (f folder) entry(part string) harEntry {
	f.t.Helper()
	var har struct {
		Log struct {
			Version string
			Entries []harEntry
		}
	}
	h.Check(f.t, json.Unmarshal([]byte(f.text("network.har")), &har))
	h.Equal(f.t, "the HAR version", har.Log.Version, "1.2")
	for _, entry := range har.Log.Entries {
		if strings.Contains(entry.Request.URL, part) {
			return entry
		}
	}
	f.t.Fatalf("the HAR file has no request for %s: %+v", part, har.Log.Entries)
	return harEntry{}
}

// colourOf names the primary colour in the middle of a picture.
func colourOf(t *testing.T, picture string) string {
	t.Helper()
	decoded, _, err := image.Decode(strings.NewReader(picture))
	h.Check(t, err)
	r, g, b, _ := decoded.At(decoded.Bounds().Dx()/2, decoded.Bounds().Dy()/2).RGBA()
	return primary(r>>8, g>>8, b>>8)
}

func primary(r, g, b uint32) string {
	return map[[3]bool]string{{true, false, false}: "red", {false, true, false}: "lime",
		{false, false, true}: "blue"}[[3]bool{r > 128, g > 128, b > 128}]
}

func serve(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

// newSite has a page of each colour. /hang never answers, and /echo tells what it was sent.
func newSite(t *testing.T, routes h.Routes) h.Site {
	var dot bytes.Buffer
	h.Check(t, png.Encode(&dot, image.NewPaletted(image.Rect(0, 0, 7, 1), color.Palette{color.White})))
	all := h.Routes{
		"/hang":    http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
		"/dot.png": serve("image/png", dot.String()),
		"/login": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.SetCookie(w, &http.Cookie{Name: "id", Value: secret + "-cookie", HttpOnly: true})
			http.Redirect(w, r, "/red", http.StatusFound)
		}),
		"/echo/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = io.WriteString(w,
				strings.Join([]string{r.Method, r.Header.Get("Cookie"), r.Header.Get("X-Test"), string(body)}, "|"))
		}),
	}
	for _, colour := range []string{"red", "lime", "blue"} {
		all["/"+colour] = h.HTML("<!doctype html><title>" + colour + "</title><body style='background:" + colour + "'>.")
	}
	maps.Copy(all, routes)
	return h.NewSite(t, all)
}

// logIn opens a red page that has an HttpOnly cookie.
func logIn(cdp *h.CDP, site h.Site) h.Page {
	page := cdp.Open("about:blank")
	page.Call("Page.navigate", h.P{"url": site.URL + "/login"})
	page.AwaitLoad(site.URL + "/red")
	return page
}

// drawn waits until what a page shows now has been on the screen.
func drawn(page h.Page) { page.Call("Page.captureScreenshot", h.P{"format": "jpeg", "quality": 1}) }
