package files

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/downloads"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// loadTime is how long the copy of a file stays for the browser to open it.
const loadTime = 30 * time.Second

//go:embed filefetch.js
var fileFetchScript string

// fileURLs answers a lease's requests for file: URLs from its worker's disk. Each is sent on to a staged copy, so
// Chrome's own loader gives the type, the ranges and the errors.
type fileURLs struct {
	*uploads
	lease *pool.Lease
	open  func() error
}

func newFileURLs(up *uploads, l *pool.Lease) *fileURLs {
	f := &fileURLs{uploads: up, lease: l}
	f.open = sync.OnceValue(f.intercept)
	return f
}

var errReadsHost = errors.New("this browser was started with " + launchflags.FileAccess + ", with which a file: " +
	"page's workers would read the broker's disk: start it without, and pass the flag in your client's launch")

func (f *fileURLs) intercept() error {
	s := f.lease.Scope
	var info struct{ CommandLine string }
	if err := s.Browser().Root().Call(s.Context(), "SystemInfo.getInfo", nil, &info); err != nil {
		return err
	}
	if strings.Contains(info.CommandLine, launchflags.FileAccess[1:]) {
		return errReadsHost
	}
	if err := s.Watch(s.Context(), f.watch); err != nil {
		return err
	}
	// A page that has not heard of it yet would still read the broker's disk. One that hangs loads nothing meanwhile.
	ctx, cancel := context.WithTimeout(s.Context(), time.Second)
	defer cancel()
	for _, w := range s.Watches() {
		if w.Target.IsPage() {
			w.Intercepted(ctx)
		}
	}
	return nil
}

var filePattern = &scope.Interception{Patterns: []json.RawMessage{[]byte(`{"urlPattern":"file:*"}`)}}

func (f *fileURLs) watch(w *scope.Watch) {
	w.Post("Fetch.enable", filePattern, nil) // it holds if Chrome refuses the sum, for a pattern of a client's
	w.Intercept("files", filePattern)
	if slices.Contains(f.lease.Options.LaunchFlags, launchflags.FileAccess) && f.lease.Browser.Launched() {
		w.EnablePage()
		w.Post("Page.addScriptToEvaluateOnNewDocument", cdp.Params{"source": fileFetchScript}, nil)
	}
	w.OnEvent(func(m envelope.Message) {
		if m.Method == "Fetch.requestPaused" {
			paused := envelope.ParseObject(m.Params)
			id, address := paused.String("requestId"), paused.Object("request").String("url")
			switch { // a client's browser-level Fetch shares the session
			case !strings.HasPrefix(address, "file:"):
			case paused.Has("responseStatusCode") || paused.Has("responseErrorReason"):
				w.Post("Fetch.continueRequest", cdp.Params{"requestId": id}, nil)
			default:
				kind, frame := paused.String("resourceType"), paused.String("frameId")
				go f.lease.Scope.Contain(func() { f.answer(w, id, address, kind, frame) })
			}
		}
	})
}

func (f *fileURLs) answer(w *scope.Watch, requestID, address, resourceType, frameID string) {
	params := cdp.Params{"requestId": requestID}
	up, err := f.stageURL(f.lease.Scope.Context(), w.Target.Context, address)
	time.AfterFunc(loadTime, up.discard)
	if err != nil {
		if f.lease.Scope.Context().Err() == nil && !errors.Is(err, errRemoved) {
			f.lease.Warn(fmt.Sprintf("a page cannot open %.300s: %v", address, err))
		}
		params["errorReason"] = "AccessDenied"
		w.Post("Fetch.failRequest", params, nil)
		return
	}
	body, contentType := bodyInPlace(up.staged, address, resourceType)
	if contentType != "" && f.mayLoadFiles(w, resourceType, frameID) {
		params["responseCode"], params["body"] = http.StatusOK, body
		params["responseHeaders"] = []cdp.Params{{"name": "Content-Type", "value": contentType}}
		w.Post("Fetch.fulfillRequest", params, nil)
		return
	}
	params["url"] = (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(up.staged), "/")}).String()
	w.Post("Fetch.continueRequest", params, nil)
}

// urlOf returns that of a frame, or of the nearest one around it that has an origin of its own.
func urlOf(t cdp.FrameTree, frameID, around string) (url string, found bool) {
	if !strings.HasPrefix(t.Frame.URL, "about:") && t.Frame.URL != "" {
		around = t.Frame.URL
	}
	for _, child := range t.ChildFrames {
		if url, found := urlOf(child, frameID, around); found {
			return url, true
		}
	}
	return around, t.Frame.ID == frameID
}

var webURL = regexp.MustCompile(`^(blob:)?(https?|data):`)

// mayLoadFiles is false for a page of the web. With --disable-web-security, only Chrome's own loader would refuse.
func (f *fileURLs) mayLoadFiles(w *scope.Watch, resourceType, frameID string) bool {
	if resourceType == "Document" {
		return true
	}
	if !w.Target.HasDocument() {
		return !webURL.MatchString(w.Target.URL)
	}
	var reply struct{ FrameTree cdp.FrameTree }
	if w.Call(f.lease.Scope.Context(), "Page.getFrameTree", nil, &reply) != nil {
		return false
	}
	url, _ := urlOf(reply.FrameTree, frameID, "") // a worker's request counts as its page's
	return !webURL.MatchString(url)
}

// maxScript keeps a command with a script in it under Chrome's limit.
const maxScript = 32 << 20

// bodyInPlace is the answer where Chrome's loader will not do: for a folder, and for what may be a worker's script,
// which must not change its URL.
func bodyInPlace(staged, address, resourceType string) (body []byte, contentType string) {
	info, err := os.Stat(staged)
	switch {
	case err != nil:
	case info.IsDir():
		entries, _ := os.ReadDir(staged) // the broker has just made it
		return listing(address, entries), "text/html; charset=utf-8"
	case (resourceType == "Other" || resourceType == "Script") && info.Size() <= maxScript && isScript(staged):
		if body, err = os.ReadFile(staged); err == nil {
			return body, "text/javascript"
		}
	}
	return nil, ""
}

func isScript(path string) bool { return strings.HasSuffix(filepath.Ext(path), "js") }

// stageURL returns an upload that must be discarded, also with an error.
func (u *uploads) stageURL(ctx context.Context, contextID, address string) (*upload, error) {
	in := u.staging.area(contextID)
	up := &upload{claim: claim{staging: u.staging, area: in}, dir: u.staging.newPath(in)}
	return up, u.fetch(ctx, &pb.FileTask{Kind: &pb.FileTask_FileUrl{FileUrl: address}}, "missing", up)
}

// listing stands in for Chrome's own, which would name the staged folder.
func listing(address string, entries []fs.DirEntry) []byte {
	address, _, _ = strings.Cut(address, "?")
	address = strings.TrimSuffix(address, "/") + "/"
	path, _ := url.PathUnescape(strings.TrimPrefix(address, "file://"))
	page := fmt.Appendf(nil, `<!doctype html><base href="%s"><title>Index of %s</title><h1 id="header">Index of %[2]s`+
		`</h1><div id="parentDirLinkBox"><a id="parentDirLink" class="icon up" href="..">[parent directory]</a></div>`+
		`<table><tbody id="tbody">`, html.EscapeString(address), html.EscapeString(path))
	for _, entry := range entries {
		kind, slash := "file", ""
		if entry.IsDir() {
			kind, slash = "dir", "/"
		}
		page = fmt.Appendf(page, `<tr><td><a class="icon %s" href="./%s">%s</a>`, kind,
			html.EscapeString(url.PathEscape(entry.Name())+slash), html.EscapeString(entry.Name()+slash))
	}
	return page
}

// replaceDownload puts the worker's file in the place of a file: URL's download, which Chrome reads past interception.
func (u *uploads) replaceDownload(ctx context.Context, d downloads.Download, file string) error {
	up, err := u.stageURL(ctx, d.ContextID, d.URL)
	defer up.discard()
	if err != nil {
		return err
	}
	return onBroker(os.Rename(up.staged, file))
}
