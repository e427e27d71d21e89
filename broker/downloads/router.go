package downloads

import (
	"encoding/json"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Router takes one browser's download events to their leases.
type Router struct {
	root   cdp.Session
	lock   sync.Locker
	start  func(task func())
	all    map[string]*download
	leases map[*Lease]struct{}
}

// NewRouter takes the browser's root session and lock, and a way to run tasks that the browser's closing waits for.
func NewRouter(root cdp.Session, lock sync.Locker, start func(task func())) *Router {
	return &Router{root: root, lock: lock, start: start, all: map[string]*download{}, leases: map[*Lease]struct{}{}}
}

// Deny keeps a context's downloads out of the folder of whoever runs the browser. From the first call on, the root
// session hears of all downloads. It needs no lock.
func (r *Router) Deny(contextID string) {
	r.root.Post("Browser.setDownloadBehavior", denial(contextID), nil)
}

func denial(contextID string) cdp.Params {
	return cdp.Params{"browserContextId": contextID, "behavior": "deny", "eventsEnabled": true}
}

type download struct {
	Download
	lease    *Lease // nil while it is looked for, and for the owner's
	onRoot   bool   // the root session has heard of it, whose events say more than those of pages
	holding  bool   // while it is looked for or delivered
	held     []event
	ended    bool // the browser has done with it
	delivery *delivery
	saved    string // the path that the Store gave
}

type event struct {
	envelope.Message
	page Listener // nil for the root session's
}

// Origin tells where a download began. known is false for a frame that is no target, and l is nil for the owner's.
type Origin func(frameID string) (l *Lease, contextID string, known bool)

// Hear takes an event of the root session, or with page, one that a client's page session got.
func (r *Router) Hear(m envelope.Message, page Listener, origin Origin) {
	begun := envelope.Read[struct{ GUID, FrameID, SuggestedFilename, URL string }](m.Params)
	d := r.all[begun.GUID]
	if d == nil && begun.FrameID == "" {
		return
	}
	if d == nil {
		d = &download{Download: Download{GUID: begun.GUID, SuggestedFilename: begun.SuggestedFilename, URL: begun.URL}}
		r.all[d.GUID] = d
		if l, contextID, known := origin(begun.FrameID); known {
			d.assign(l, contextID)
		} else {
			r.search(d, begun.FrameID)
		}
	}
	d.onRoot = d.onRoot || page == nil
	r.passOn(d, event{m, page})
}

func (d *download) assign(l *Lease, contextID string) {
	if l == nil || l.scope.Context.Err() != nil {
		return
	}
	d.lease, d.ContextID = l, contextID
	l.own[d.GUID] = d
	setting, own := l.settings[contextID]
	if own || !l.scope.Borrowed {
		d.Setting = setting
		return
	}
	d.Borrowed, d.Setting = true, l.effective(l.borrowed)
	if d.Setting.Behavior == "deny" {
		d.cancel()
	}
}

// cancel asks the browser to stop the download.
func (d *download) cancel() {
	params := cdp.Params{"guid": d.GUID}
	if !d.Borrowed {
		params["browserContextId"] = d.ContextID
	}
	d.lease.router.root.Post("Browser.cancelDownload", params, nil)
}

func (r *Router) passOn(d *download, e event) {
	if d.holding {
		d.held = append(d.held, e)
		return
	}
	progress := envelope.Read[struct {
		State, FilePath           string
		ReceivedBytes, TotalBytes float64
	}](e.Params)
	last := progress.State == "completed" || progress.State == "canceled"
	if d.lease == nil {
		if last {
			delete(r.all, d.GUID)
		}
		return
	}
	leads := progress.State != "" && (e.page == nil || !d.onRoot)
	if leads && !d.ended {
		d.Size = int64(max(progress.ReceivedBytes, progress.TotalBytes))
		d.Completed, d.File = progress.State == "completed", progress.FilePath
	}
	switch store := d.lease.Store; {
	case last && !d.ended:
		d.held = append(d.held, e)
		if leads {
			d.lease.deliver(d)
		}
		return
	case last:
		e.Params = d.lastEvent(e.Params)
	case leads && store != nil && store.Progress(d.Download) != nil:
		d.cancel()
	}
	if e.page != nil {
		e.page.Emit(e.Method, e.Params)
		return
	}
	for listener := range d.lease.listeners {
		listener.Emit(e.Method, e.Params)
	}
}

// lastEvent tells how the download ended on the worker's side, and hides where it was staged.
func (d *download) lastEvent(raw json.RawMessage) json.RawMessage {
	params := envelope.ParseObject(raw)
	if !d.Completed {
		params.Set("state", "canceled")
	}
	if params.Has("filePath") && d.Completed && d.saved != "" {
		params.Set("filePath", d.saved)
	} else {
		params.Delete("filePath")
	}
	return params.Bytes()
}

func (r *Router) release(d *download) {
	held := d.held
	d.held, d.holding = nil, false
	for _, e := range held {
		r.passOn(d, e)
	}
}

// in reports whether the download is of a context. The empty id means any.
func (d *download) in(contextID string) bool { return contextID == "" || d.ContextID == contextID }
