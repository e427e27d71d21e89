package activity

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// The steps whose text is a URL.
const (
	opened    = "opened"
	navigated = "navigated"
	webSocket = "websocket"
)

type stepReader func(r *Recorder, from *source, at time.Time, params json.RawMessage)

// steps has the events of a page's life.
var steps = map[string]stepReader{
	"Page.frameNavigated":         (*Recorder).navigate,
	"Page.domContentEventFired":   plainStep("domcontentloaded"),
	"Page.loadEventFired":         plainStep("load"),
	"Page.javascriptDialogClosed": plainStep("dialog-closed"),
	"Inspector.targetCrashed":     plainStep("crashed"),
	"Page.navigatedWithinDocument": func(r *Recorder, from *source, at time.Time, params json.RawMessage) {
		if to := envelope.Read[struct{ FrameID, URL string }](params); to.FrameID == from.origin.ID {
			r.arrive(from, at, to.URL)
		}
	},
	"Page.javascriptDialogOpening": func(r *Recorder, from *source, at time.Time, params json.RawMessage) {
		dialog := envelope.Read[struct{ Type, Message string }](params)
		r.step(from.origin, at, "dialog", fmt.Sprintf("%s: %s", dialog.Type, dialog.Message))
	},
}

func plainStep(kind string) stepReader {
	return func(r *Recorder, from *source, at time.Time, _ json.RawMessage) { r.step(from.origin, at, kind, "") }
}

func (r *Recorder) step(page Origin, at time.Time, kind, text string) {
	text = clip(text)
	r.events.add(Line{Time: at, Page: page, Kind: kind, Text: text}, len(text))
}

func (r *Recorder) openPage(from *source, url string) {
	page := &Page{Origin: from.origin, Opened: time.Now(), URL: clip(url)}
	from.page = page
	r.inbox.post(0, func() {
		r.used = append(r.used, page)
		r.pages.add(page, len(page.URL))
		r.step(page.Origin, page.Opened, opened, page.URL)
	})
}

// closePage does nothing the second time, or for what is no page.
func (r *Recorder) closePage(from *source) {
	at := time.Now()
	r.inbox.post(0, func() {
		if i := slices.Index(r.used, from.page); i >= 0 {
			r.used = slices.Delete(r.used, i, i+1)
			r.step(from.origin, at, "closed", "")
		}
	})
}

func (r *Recorder) navigate(from *source, at time.Time, params json.RawMessage) {
	frame := envelope.Read[struct {
		Frame struct{ ParentID, URL, URLFragment, UnreachableURL string }
	}](params).Frame
	if frame.UnreachableURL != "" { // Chrome's error page
		frame.URL = frame.UnreachableURL
	}
	if frame.ParentID == "" {
		r.arrive(from, at, frame.URL+frame.URLFragment)
	}
}

func (r *Recorder) arrive(from *source, at time.Time, url string) {
	from.page.URL = clip(url)
	r.use(from.origin.ID)
	r.step(from.origin, at, navigated, url)
}

func (r *Recorder) openWebSocket(from *source, at time.Time, params json.RawMessage) {
	r.step(from.origin, at, webSocket, envelope.Read[struct{ URL string }](params).URL)
}
