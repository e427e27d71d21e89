package web

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/feature/inspect"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// viewPatience is how long a viewer may take for one frame.
const viewPatience = 30 * time.Second

// serveView streams lines of JSON, which unlike a WebSocket can carry the token in a header.
func (s *page) serveView(w http.ResponseWriter, r *http.Request) error {
	follow, err := s.viewOf(r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx in front
	control := http.NewResponseController(w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }() // the connection may serve another request
	follow(r.Context(), func(news inspect.News) error {
		_ = control.SetWriteDeadline(time.Now().Add(viewPatience))
		if err := json.NewEncoder(w).Encode(news); err != nil {
			return err
		}
		return control.Flush()
	})
	return nil
}

func (s *page) viewOf(r *http.Request) (follow func(context.Context, func(inspect.News) error), err error) {
	visible, err := s.leases.Visible(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if stills, ok := visible.(*inspect.Stills); ok {
		return stills.Follow, nil
	}
	viewer, err := visible.(*inspect.Lease).View(auth.From(r.Context()).Name, r.URL.Query().Get("viewer"))
	return viewer.Follow, err
}

func (s *page) commandView(r *http.Request) (any, error) {
	var command struct {
		Viewer, Action, Page, Text string
		Accept                     bool
		Inputs                     []inspect.Input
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
		if err = viewer.TakeOver(r.Context()); err == nil {
			s.log.Info("a person took over a lease", "lease", id, "tenant", caller.Tenant, "token", caller.Name)
		}
	case "hand-back":
		err = viewer.HandBack()
	case "answer":
		err = viewer.Answer(r.Context(), command.Accept, command.Text)
	case "leave":
		viewer.Close()
	default:
		err = refuse.Invalid.Errorf("%.40q is none of show, take-over, input, answer, hand-back and leave", command.Action)
	}
	return struct{}{}, err
}
