package scope

import (
	"context"
	"encoding/json"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Chrome tells every browser session that listens of every download, and names only its frame. So the root session
// alone listens, finds the lease, and tells the lease's clients.

// Downloads takes charge of a lease's downloads. Its methods are called without the browser's lock, but for Progress.
type Downloads interface {
	// Folder is where on the browser's host a context's downloads are staged, each named by its GUID. If it is empty,
	// they are denied.
	Folder(contextID string) string
	// DropFolder follows the disposal of a context that a client has closed.
	DropFolder(contextID string)
	// Locate returns the context in whose folder a download lies, if any.
	Locate(guid string) (contextID string)
	// Progress must not block. An error cancels the download.
	Progress(d Download) error
	// Finish is called when a download has ended, and before any client hears so. For a completed one it returns
	// the file's path on the worker's disk. After an error, clients hear that it was cancelled.
	Finish(ctx context.Context, d Download) (path string, err error)
}

// Download is one download of a lease.
type Download struct {
	GUID              string
	SuggestedFilename string
	ContextID         string
	Setting           DownloadSetting // of its context when it began
	Borrowed          bool            // it is in the owner's context, and goes where the owner's downloads go
	Size              int64           // as far as it is known
	Completed         bool
	File              string // where the browser says that it has put it
}

type download struct {
	Download
	scope   *Scope // nil while it is looked for, and for the owner's
	heard   bool   // by the root session, whose events say more than those of pages
	holding bool   // while it is looked for or finished
	held    []downloadEvent
	ended   bool               // the browser has done with it
	abort   context.CancelFunc // set while Finish runs
	saved   string             // the path that Finish gave
}

type downloadEvent struct {
	envelope.Message
	to *session // nil for the root session's
}

// downloadEvent takes an event of the root session, or with to, one that a client's page session got.
func (b *Browser) downloadEvent(m envelope.Message, to *session) {
	event := decode[struct{ GUID, FrameID, SuggestedFilename string }](m.Params)
	d := b.downloads[event.GUID]
	if d == nil && event.FrameID != "" {
		d = &download{Download: Download{GUID: event.GUID, SuggestedFilename: event.SuggestedFilename}}
		b.downloads[d.GUID] = d
		t := b.targets[event.FrameID]
		if to != nil {
			t = to.target
		}
		if t == nil {
			b.search(d, event.FrameID)
		} else {
			d.assign(t.scope, t.Context)
		}
	}
	if d != nil {
		d.heard = d.heard || to == nil
		b.passOn(d, downloadEvent{m, to})
	}
}

func (d *download) assign(s *Scope, contextID string) {
	if s == nil || s.ending != nil || d.scope != nil {
		return
	}
	d.scope, d.ContextID, s.ownDownloads[d.GUID] = s, contextID, d
	if c := s.browser.contexts[contextID]; c != nil {
		d.Setting = c.downloads
	} else if d.Borrowed = s.options.Borrowed; d.Borrowed {
		if d.Setting = s.effective(s.borrowedDownloads); d.Setting.Behavior == "deny" {
			d.cancel()
		}
	}
}

// cancel asks the browser to stop the download.
func (d *download) cancel() {
	params := cdp.Params{"guid": d.GUID}
	if !d.Borrowed {
		params["browserContextId"] = d.ContextID
	}
	d.scope.browser.root.Post("Browser.cancelDownload", params, nil)
}

func (b *Browser) passOn(d *download, e downloadEvent) {
	if d.holding {
		d.held = append(d.held, e)
		return
	}
	progress := decode[struct {
		State, FilePath           string
		ReceivedBytes, TotalBytes float64
	}](e.Params)
	last, leads := progress.State == "completed" || progress.State == "canceled", e.to == nil || !d.heard
	if d.scope == nil {
		if last {
			delete(b.downloads, d.GUID)
		}
		return
	}
	if progress.State != "" && leads && !d.ended {
		d.Size, d.Completed = int64(max(progress.ReceivedBytes, progress.TotalBytes)), progress.State == "completed"
		d.File = progress.FilePath
	}
	switch downloader := d.scope.downloader; {
	case last && !d.ended:
		if d.held = append(d.held, e); leads {
			d.finish()
		}
		return
	case last:
		e.Params = d.lastEvent(e.Params)
	case progress.State != "" && leads && downloader != nil && downloader.Progress(d.Download) != nil:
		d.cancel()
	}
	if e.to != nil {
		e.to.emit(e.Method, e.Params)
		return
	}
	for listener := range d.scope.downloaders {
		listener.emit(e.Method, e.Params)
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

func (d *download) finish() {
	s, ended := d.scope, d.Download
	if d.ended = true; s.downloader == nil {
		s.browser.release(d)
		return
	}
	ctx, abort := context.WithCancel(context.Background())
	d.holding = true
	started := s.spawn(func() {
		defer abort()
		defer context.AfterFunc(s.ctx, func() { time.AfterFunc(s.deliveryGrace(), abort) })()
		path, err := s.downloader.Finish(ctx, ended)
		s.withLock(func() {
			d.abort, d.saved, d.Completed = nil, path, d.Completed && err == nil
			s.browser.release(d)
		})
	})
	if !started {
		abort()
		return
	}
	d.abort = abort
}

// deliveryGrace is how long a download may go on to the worker after its lease's end. A local browser would have
// saved it by then, and a client that hears no events cannot know that this one has not.
func (s *Scope) deliveryGrace() time.Duration {
	if end, _ := s.Ending(); end.Reason == lease.Released {
		return CloseDeadline
	}
	return 0
}

func (b *Browser) release(d *download) {
	held := d.held
	d.held, d.holding = nil, false
	for _, e := range held {
		b.passOn(d, e)
	}
}

// in reports whether the download is of a context. The empty id means any.
func (d *download) in(contextID string) bool { return contextID == "" || d.ContextID == contextID }

// delivering reports whether a context has downloads that are on their way to the worker.
func (s *Scope) delivering(contextID string) bool {
	for _, d := range s.ownDownloads {
		if d.abort != nil && d.in(contextID) {
			return true
		}
	}
	return false
}

func (s *Scope) awaitDeliveries(ctx context.Context, contextID string) error {
	return s.until(ctx, func() bool { return !s.delivering(contextID) })
}

func (s *Scope) forgetDownloads(contextID string) {
	for guid, d := range s.ownDownloads {
		if !d.in(contextID) {
			continue
		}
		if !d.ended && s.browser.contexts[d.ContextID] != nil {
			d.cancel() // its context lives on, for reuse
		}
		delete(s.ownDownloads, guid)
		delete(s.browser.downloads, guid)
	}
}
