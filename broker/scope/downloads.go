package scope

import (
	"context"
	"encoding/json"

	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Chrome tells every browser session that listens of every download, and names only its frame. So the root session
// alone listens, finds the lease, and tells the lease's clients.

// Downloads takes charge of a lease's downloads. Its methods are called without the browser's lock, but for Progress.
type Downloads interface {
	// Folder is where on the browser's host the lease's downloads are staged, each named by its GUID.
	Folder() (string, error)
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
	ReceivedBytes     float64
	TotalBytes        float64
	State             string          // "inProgress", "completed" or "canceled"
	Setting           DownloadSetting `json:"-"` // of its context when it began
}

// DownloadSetting is what a client asked for with setDownloadBehavior.
type DownloadSetting struct {
	Behavior string // "allow" or "allowAndName"; with any other, nothing is saved
	Path     string // on the worker's disk
}

type download struct {
	Download
	scope   *Scope // nil while its frame is looked for, and for the owner's
	context string
	held    []heldEvent // while it is looked for or finished
	holding bool
	ended   bool   // Finish has been called
	outcome string // the path that it gave
}

type heldEvent struct {
	envelope.Message
	to *session // nil for the browser's own event
}

func setDownloadBehavior(c *Command) (err error) {
	s, contextID := c.scope, c.ContextID
	setting := DownloadSetting{c.Params.String("behavior"), c.Params.String("downloadPath")}
	saves := setting.Behavior == "allow" || setting.Behavior == "allowAndName"
	switch {
	case !saves && setting.Behavior != "deny" && setting.Behavior != "default":
		return envelope.Errorf(envelope.CodeInvalidParams, "Invalid parameters: unknown behavior")
	case saves && setting.Path == "":
		return envelope.Errorf(envelope.CodeInvalidParams, "downloadPath not provided")
	case c.Method == "Browser.setDownloadBehavior":
		if contextID, err = c.namedContext(contextNotFound); err != nil {
			return err
		}
		listens := c.Params.Bool("eventsEnabled")
		err = c.locked(func() error {
			if delete(s.downloaders, c.session); listens {
				s.downloaders[c.session] = struct{}{}
			}
			return nil
		})
	}
	apply := func(ctx context.Context, id string) error { return s.applyDownloadSetting(ctx, id, setting, saves) }
	switch c.ContextID = contextID; {
	case err != nil:
	case c.inOwnersContext(): // Playwright cannot connect without this command, and the folder is the owner's
	case contextID == "":
		err = s.setUpDefault(c.Context(), apply)
	default:
		err = apply(c.Context(), contextID)
	}
	if err != nil {
		return err
	}
	return c.answer(nil)
}

func (s *Scope) applyDownloadSetting(ctx context.Context, contextID string, setting DownloadSetting, saves bool) error {
	params := cdp.Params{"browserContextId": contextID, "behavior": "deny", "eventsEnabled": true}
	if saves && s.downloader != nil {
		folder, err := s.downloader.Folder()
		if err != nil {
			return err
		}
		params["behavior"], params["downloadPath"] = "allowAndName", folder
	}
	return s.browser.exchange(ctx, "", "Browser.setDownloadBehavior", params, func(reply envelope.Message) error {
		if c := s.browser.contexts[contextID]; c != nil && reply.Error == nil {
			c.downloads = setting
		}
		return reply.Decode(nil)
	})
}

// denyDownloads keeps a new context's downloads out of the folder of whoever runs the browser.
func (b *Browser) denyDownloads(contextID string) {
	params := cdp.Params{"browserContextId": contextID, "behavior": "deny", "eventsEnabled": true}
	b.root.Post("Browser.setDownloadBehavior", params, nil)
}

func cancelDownload(c *Command) error {
	guid := c.Params.String("guid")
	if _, err := c.namedContext(contextNotFound); err != nil {
		return err
	}
	c.viaBrowser()
	return c.locked(func() error {
		d := c.scope.ownDownloads[guid]
		if d == nil {
			return envelope.Errorf(envelope.CodeInvalidParams, "No download item found for the given GUID")
		}
		if c.Params.Delete("browserContextId"); c.scope.browser.contexts[d.context] != nil {
			c.Params.Set("browserContextId", d.context)
		}
		return nil
	})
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
			b.findFrame(d, event.FrameID)
		} else {
			d.assign(t)
		}
	}
	if d != nil {
		b.passOn(d, heldEvent{m, to})
	}
}

func (d *download) assign(t *target) {
	if d.scope, d.context = t.scope, t.Context; d.scope == nil {
		return
	}
	d.scope.ownDownloads[d.GUID] = d
	if c := t.browser.contexts[t.Context]; c != nil {
		d.Setting = c.downloads
	}
}

func (b *Browser) passOn(d *download, e heldEvent) {
	if d.holding {
		d.held = append(d.held, e)
		return
	}
	progress := decode[Download](e.Params)
	last := progress.State == "completed" || progress.State == "canceled"
	s := d.scope
	if s == nil {
		if last {
			delete(b.downloads, d.GUID)
		}
		return
	}
	if progress.State != "" && !d.ended && s.downloader != nil && b.contexts[d.context] != nil {
		d.State, d.ReceivedBytes, d.TotalBytes = progress.State, progress.ReceivedBytes, progress.TotalBytes
		if last {
			d.held = append(d.held, e)
			b.finish(d)
			return
		}
		if s.downloader.Progress(d.Download) != nil {
			b.root.Post("Browser.cancelDownload", cdp.Params{"guid": d.GUID, "browserContextId": d.context}, nil)
		}
	}
	if last {
		e.Params = d.lastEvent(e.Params)
	}
	if e.to != nil {
		e.to.emit(e.Method, e.Params)
		return
	}
	for listener := range s.downloaders {
		listener.emit(e.Method, e.Params)
	}
}

// lastEvent tells how the download ended on the worker's side, and hides where it was staged.
func (d *download) lastEvent(raw json.RawMessage) json.RawMessage {
	params := envelope.ParseObject(raw)
	if d.ended {
		params.Set("state", d.State)
	}
	if had := params.Has("filePath"); had && d.outcome != "" {
		params.Set("filePath", d.outcome)
	} else {
		params.Delete("filePath")
	}
	return params.Bytes()
}

func (b *Browser) finish(d *download) {
	s, ended := d.scope, d.Download
	d.holding, d.ended = true, true
	s.spawn(func() {
		path, err := s.downloader.Finish(s.ctx, ended)
		s.Locked(func() {
			if d.outcome = path; err != nil {
				d.State, d.outcome = "canceled", ""
			}
			b.release(d)
		})
	})
}

func (b *Browser) release(d *download) {
	held := d.held
	d.held, d.holding = nil, false
	for _, e := range held {
		b.passOn(d, e)
	}
}

// frameSearchTime bounds the search, since a page that is busy or shows a dialog does not answer.
const frameSearchTime = 5 * time.Second

// findFrame asks the leases' pages for a frame that is no target. It is needed only when no client has enabled the
// Page domain there, as that would have told of the download first.
func (b *Browser) findFrame(d *download, frameID string) {
	d.holding = true
	var candidates []*target
	for s := range b.scopes {
		candidates = append(candidates, s.ownTargets()...)
	}
	candidates = slices.DeleteFunc(candidates, func(t *target) bool { return !t.IsPage() && t.Type != "iframe" })
	ctx, found := context.WithTimeout(b.Context(), frameSearchTime)
	var searches sync.WaitGroup
	for _, t := range candidates {
		id := t.ID
		searches.Go(func() {
			if b.hasFrame(ctx, id, frameID) {
				b.spares.Locked(func() { d.assign(t) })
				found()
			}
		})
	}
	b.workers.Go(func() {
		searches.Wait()
		found()
		b.spares.Locked(func() { b.release(d) })
	})
}

type frameTree struct {
	Frame       struct{ ID string }
	ChildFrames []frameTree
}

func (t frameTree) has(id string) bool {
	return t.Frame.ID == id || slices.ContainsFunc(t.ChildFrames, func(child frameTree) bool { return child.has(id) })
}

func (b *Browser) hasFrame(ctx context.Context, targetID, frameID string) bool {
	var result struct{ FrameTree frameTree }
	err := b.Visit(ctx, targetID, func(page cdp.Session) error { return page.Call(ctx, "Page.getFrameTree", nil, &result) })
	return err == nil && result.FrameTree.has(frameID)
}
