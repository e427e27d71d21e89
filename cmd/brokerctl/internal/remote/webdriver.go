package remote

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/cmd/brokerctl/internal/runners"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// Hub is one address for WebDriver's clients.
type Hub struct {
	*Front
	Prefix string // of its paths
	Worker string // as in runners.Feed

	// started has the sessions of a hub that stands in for a local driver, and end with it. Otherwise it is nil.
	started  *sync.Map
	shutdown func()
}

// session is one that a client has asked for.
type session struct {
	lease     *client.Lease
	peer      *webdriver.Peer
	marks     *runners.Listener
	downloads *downloads
}

// ServeDriver stands in for a local chromedriver or geckodriver, until ctx ends or its client shuts it down.
func (f *Front) ServeDriver(ctx context.Context, listener net.Listener, worker string) {
	ctx, shutdown := context.WithCancel(ctx)
	defer shutdown()
	hub := Hub{Front: f, Worker: worker, started: &sync.Map{}, shutdown: shutdown}
	server := devtools.Serve(listener, "", hub)
	<-ctx.Done()
	server.Close()
	for s := range hub.started.Range {
		s.(*session).end(context.Background())
	}
}

func (h Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) { webdriver.Serve(w, r, h.serve) }

func (h Hub) serve(w http.ResponseWriter, r *http.Request, body []byte) error {
	path := strings.TrimPrefix(strings.TrimPrefix(r.URL.EscapedPath(), h.Prefix), "/wd/hub")
	switch {
	case path == "/status":
		webdriver.ReplyStatus(w, nil)
		return nil
	case path == "/shutdown" && h.shutdown != nil:
		w.Header().Set("Content-Length", "0")
		_ = http.NewResponseController(w).Flush() // before the server closes
		h.shutdown()
		return nil
	case path == "/session" && r.Method == http.MethodPost:
		return h.create(w, r, body)
	}

	id, command, _ := strings.Cut(strings.TrimPrefix(path, "/session/"), "/")
	found, _ := h.sessions.Load(id)
	s, known := found.(*session)
	if !known {
		return refuse.NoLease.Errorf("there is no such session")
	}
	err := s.lease.Err()
	if err == nil {
		err = s.serve(w, r, command, body)
	}
	if _, answered := errors.AsType[*webdriver.Error](err); err != nil && !answered && s.lease.Err() != nil {
		return refuse.LeaseEnded.Errorf("%v", s.lease.Err())
	}
	return err
}

func (h Hub) create(w http.ResponseWriter, r *http.Request, body []byte) error {
	choices, err := webdriver.ParseNewSession(body)
	if err != nil {
		return err
	}
	request, err := webdriver.Acquire(choices)
	if err != nil {
		return err
	}
	request.Options.Driver.Watched = h.started != nil
	lease, err := h.Acquire(r.Context(), request)
	if err != nil {
		return err
	}
	s := &session{lease: lease}
	s.peer = webdriver.NewPeer("broker", func(context.Context) (net.Conn, error) { return lease.DialDriver() })
	s.marks = h.Tests.Listen(h.Worker, choices[0].Text("browserName") != "firefox", s.mark)
	s.downloads = &downloads{peer: s.peer, warn: h.Warn, done: make(chan struct{})}
	go func() {
		<-lease.Done()
		s.marks.Close()
		s.peer.Close()
	}()

	var reply webdriver.Object
	sockets := http.Header{webdriver.SocketsHeader: {"ws://" + r.Host + h.Prefix + "/session/" + lease.ID()}}
	if err := s.peer.Call(r.Context(), http.MethodPost, "/session", sockets, json.RawMessage(body), &reply); err != nil {
		release(lease)
		return err
	}
	if choices[0]["se:downloadsEnabled"] != true {
		s.downloads.bringTo(choices[0].DownloadFolder())
	}
	h.sessions.Store(lease.ID(), s)
	if h.started != nil {
		h.started.Store(s, nil)
	}
	webdriver.Reply(w, http.StatusOK, reply)
	return nil
}

// mark waits until the broker has answered a request behind it, since the next command may take another connection.
func (s *session) mark(mark []byte) {
	conn, err := s.lease.DialDriver()
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.Mark(mark) // reading finds a failure
	_, _ = io.WriteString(conn, "OPTIONS * HTTP/1.1\r\nHost: broker\r\n\r\n")
	_, _ = conn.Read(make([]byte, 512))
}

func (s *session) serve(w http.ResponseWriter, r *http.Request, command string, body []byte) (err error) {
	s.marks.Flush()
	switch {
	case command == "se/cdp" || command == "se/bidi":
		s.peer.Relay(w, r, s.path(command))
		return nil
	case command == "" && r.Method == http.MethodDelete:
		s.end(r.Context())
		webdriver.Reply(w, http.StatusOK, nil)
		return nil
	case r.Method == http.MethodPost:
		body, err = s.localize(r.Context(), command, body)
	}
	if err == nil {
		err = s.peer.Pass(w, r, s.path(command), body)
	}
	if _, answered := errors.AsType[*webdriver.Error](err); err != nil && !answered {
		return refuse.ConnectionClosed.Errorf("the broker did not answer: %v", err)
	}
	return err
}

func (s *session) path(command string) string { return "/session/" + s.lease.ID() + "/" + command }

// end brings the last downloads first.
func (s *session) end(ctx context.Context) {
	s.marks.Close()
	s.downloads.finish(ctx)
	release(s.lease)
}
