package server

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"strings"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/websocket"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// cdpPath is where each WebSocket gets a lease of its own.
const cdpPath = "/cdp"

// serveHeldLease serves a grant's cdp_url. Its traffic does not renew the lease: that is for the Hold stream.
func (s *Server) serveHeldLease(w http.ResponseWriter, r *http.Request) {
	key := devtools.PathSecret(r.URL.Path)
	id, secret, _ := strings.Cut(key, ".")
	l, err := s.leases.Find(id, secret)
	if err == nil && l.End() != nil {
		err = *l.End()
	}
	if err != nil {
		RefuseHTTP(w, err)
		return
	}
	serveSocket(w, r, l, devtools.Endpoint{
		Path:    devtools.BrowserPath(key),
		Base:    s.urls.socketBase(r),
		Version: func(context.Context) (devtools.Version, error) { return l.Placement().Version, nil },
	})
}

// serveOwnLease serves /cdp, and the discovery that leads there. The lease lives as long as the socket.
func (s *Server) serveOwnLease(w http.ResponseWriter, r *http.Request) {
	request, err := requestFromQuery(r.URL.RawQuery)
	if err != nil {
		RefuseHTTP(w, err)
		return
	}
	base := *s.urls.socketBase(r)
	base.RawQuery = r.URL.RawQuery
	endpoint := devtools.Endpoint{Path: cdpPath, Base: &base, Public: true, Transient: true, Version: s.browserVersion}
	if path.Clean(r.URL.Path) != cdpPath || !websocket.IsHandshake(r) {
		endpoint.ServeHTTP(w, r)
		return
	}
	l, err := s.AcquireFor(w, r, nil, request)
	if err != nil {
		RefuseHTTP(w, err)
	}
	if l == nil {
		return
	}
	endpoint.Goodbye = l.Release
	serveSocket(w, r, l, endpoint)
	endWithSocket(l, request.Options)
}

// endWithSocket ends a lease whose only socket has gone, unless its client has said goodbye already.
func endWithSocket(l *sessions.Lease, options lease.Options) {
	if options.SaveProfile || options.Evidence.Mode != "" {
		l.Drop() // the worker may have been killed in the middle of a login or a test
	} else {
		l.Release()
	}
}

func serveSocket(w http.ResponseWriter, r *http.Request, l *sessions.Lease, endpoint devtools.Endpoint) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer l.AfterEnd(cancel)() // cuts a client that no longer reads
	endpoint.Connect = func(ctx context.Context) (devtools.Conn, error) {
		conn, err := connect(ctx, l)
		if err != nil {
			return nil, httpError{err}
		}
		return conn, nil
	}
	endpoint.ServeHTTP(w, r.WithContext(ctx))
}

// browserVersion prefers a connected browser's. While one restarts, its last version lets a client go on to queue.
func (s *Server) browserVersion(context.Context) (devtools.Version, error) {
	var version devtools.Version
	for _, browser := range s.browsers.Status() {
		if browser.Connected {
			return browser.Version, nil
		}
		version = cmp.Or(version, browser.Version)
	}
	if version == (devtools.Version{}) {
		return devtools.Version{}, httpError{refuse.NoBrowser.Errorf("no browser is connected yet")}
	}
	return version, nil
}
