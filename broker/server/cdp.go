package server

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools"
)

// cdpPath is where each WebSocket gets a lease of its own.
const cdpPath = "/cdp"

// cdpURL is a lease's WebSocket, or empty if the HTTP port has no URL.
func (s *Server) cdpURL(l *sessions.Lease) string {
	if s.base == nil {
		return ""
	}
	return s.base.JoinPath(devtools.BrowserPath(l.ID() + "." + l.Secret())).String()
}

// socketURL is a path's WebSocket by the way that r came, which is the one that is sure to work for its client.
func (s *Server) socketURL(r *http.Request, path string) *url.URL {
	if s.base != nil && strings.EqualFold(r.Host, s.base.Host) {
		return s.base.JoinPath(path)
	}
	return &url.URL{Scheme: "ws", Host: r.Host, Path: path}
}

// serveHeldLease serves a grant's cdp_url. Its traffic does not renew the lease: that is for the Hold stream.
func (s *Server) serveHeldLease(w http.ResponseWriter, r *http.Request) {
	key := devtools.PathSecret(r.URL.Path)
	id, secret, _ := strings.Cut(key, ".")
	l, err := s.leases.Find(id, secret)
	if err == nil && l.End() != nil {
		err = *l.End()
	}
	if err != nil {
		refuseHTTP(w, err)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer l.AfterEnd(cancel)() // cuts a client that no longer reads

	devtools.Endpoint{
		Path:    devtools.BrowserPath(key),
		URL:     s.socketURL(r, devtools.BrowserPath(key)).String(),
		Connect: func(ctx context.Context) (devtools.Conn, error) { return connect(ctx, l) },
		Version: func(context.Context) (devtools.Version, error) { return devtools.Version(l.Placement().Version), nil },
	}.ServeHTTP(w, r.WithContext(ctx))
}

// serveOwnLease serves /cdp, and the discovery that leads there. The lease lives as long as the socket.
func (s *Server) serveOwnLease(w http.ResponseWriter, r *http.Request) {
	request, err := requestFromQuery(r.URL.RawQuery)
	if err != nil {
		refuseHTTP(w, err)
		return
	}
	request.Tenant, request.Pinned = callerOf(r.Context()).tenant, true
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()

	socket := s.socketURL(r, cdpPath)
	socket.RawQuery = r.URL.RawQuery

	var l *sessions.Lease
	defer func() {
		if l != nil && request.Options.SaveProfile {
			l.Drop() // unless it has said goodbye, the worker may have been killed in the middle of a login
		} else if l != nil {
			l.Release()
		}
	}()
	devtools.Endpoint{
		Path: cdpPath, URL: socket.String(), Public: true, Transient: true, Version: s.browserVersion,
		Goodbye: func() { l.Release() },
		Connect: func(ctx context.Context) (devtools.Conn, error) {
			if l, err = s.leases.Acquire(ctx, request); err != nil {
				return nil, httpError{err}
			}
			l.AfterEnd(cancel)
			return connect(ctx, l)
		},
	}.ServeHTTP(w, r.WithContext(ctx))
}

func connect(ctx context.Context, l *sessions.Lease) (devtools.Conn, error) {
	conn, err := l.Connect(ctx)
	if err != nil {
		return nil, httpError{err}
	}
	return conn, nil
}

// browserVersion prefers a connected browser's. While one restarts, its last version lets a client go on to queue.
func (s *Server) browserVersion(context.Context) (devtools.Version, error) {
	var version lease.Version
	for _, browser := range s.browsers.Status() {
		if browser.Connected {
			return devtools.Version(browser.Version), nil
		}
		version = cmp.Or(version, browser.Version)
	}
	if version == (lease.Version{}) {
		return devtools.Version{}, httpError{lease.ErrNoBrowser.Errorf("no browser is connected yet")}
	}
	return devtools.Version(version), nil
}
