package web

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/feature/inspect"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	// viewBeat keeps proxies from closing the view of a page at rest, and finds a viewer who has gone.
	viewBeat = 10 * time.Second
	// viewPatience is how long a viewer may take for one frame.
	viewPatience = 30 * time.Second
)

// viewNews is one line of a live view. A page that has drawn nothing yet has no picture.
type viewNews struct {
	Viewer string `json:"viewer"`
	Page   string `json:"page"`
	JPEG   []byte `json:"jpeg,omitempty"`
}

// serveView streams lines of JSON, which unlike a WebSocket can carry the token in a header.
func (s *page) serveView(w http.ResponseWriter, r *http.Request) error {
	l, err := s.leases.Running(r.PathValue("id"))
	if err != nil {
		return err
	}
	viewer, err := l.View(auth.From(r.Context()).Name)
	if err != nil {
		return err
	}
	defer viewer.Close()
	ctx, gone := context.WithCancel(r.Context())
	defer gone()
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx in front
	control, shown, sent := http.NewResponseController(w), "", time.Time{}
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }() // the connection may serve another request
	send := func(pageID string, jpeg []byte) {
		shown, sent = pageID, time.Now()
		_ = control.SetWriteDeadline(sent.Add(viewPatience))
		if json.NewEncoder(w).Encode(viewNews{viewer.ID, pageID, jpeg}) != nil || control.Flush() != nil {
			gone()
		}
	}
	viewer.Follow(ctx, func(frame screen.Frame) { send(frame.PageID, frame.JPEG) }, func(pageID string) {
		if pageID != shown || time.Since(sent) > viewBeat {
			send(pageID, nil)
		}
	})
	return nil
}

func (s *page) commandView(r *http.Request) (any, error) {
	var command struct {
		Viewer, Action, Page string
		Inputs               []inspect.Input
	}
	if err := readJSON(r, &command); err != nil {
		return nil, err
	}
	id, caller := r.PathValue("id"), auth.From(r.Context())
	l, err := s.leases.Running(id)
	if err != nil {
		return nil, err
	}
	viewer, err := l.Viewer(command.Viewer)
	if err != nil {
		return nil, err
	}
	switch command.Action {
	case "show":
		viewer.Pin(command.Page)
	case "input":
		err = viewer.Send(r.Context(), command.Inputs)
	case "take-over":
		if err = viewer.TakeOver(); err == nil {
			s.log.Info("a person took over a lease", "lease", id, "tenant", caller.Tenant, "token", caller.Name)
		}
	case "hand-back":
		err = viewer.HandBack()
	default:
		err = refuse.Invalid.Errorf("%.40q is not one of the actions show, input, take-over and hand-back", command.Action)
	}
	return struct{}{}, err
}
