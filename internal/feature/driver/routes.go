package driver

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/wire/connect"
	"github.com/browserbroker/browserbroker/internal/wire/link"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// API is the drivers' addresses on the HTTP port.
func (s *Service) API(host *server.Server) server.API {
	f := front{s, host}
	routes := map[string]http.HandlerFunc{
		"GET /playwright": f.connect, "GET /playwright/": f.connect, "GET /wd/socket/{key}/se/{protocol}": f.socket,
	}
	create := func(w http.ResponseWriter, r *http.Request) { webdriver.Serve(w, r, f.newSession) }
	status := func(w http.ResponseWriter, _ *http.Request) { webdriver.ReplyStatus(w, host.Readiness()) }
	for _, prefix := range []string{"", "/wd/hub"} {
		routes["GET "+prefix+"/status"] = status
		routes["POST "+prefix+"/session"] = create
		command := http.StripPrefix(prefix, http.HandlerFunc(f.command)).ServeHTTP
		routes[prefix+"/session/{id}"], routes[prefix+"/session/{id}/{command...}"] = command, command
	}
	return server.API{Routes: routes}
}

// front takes leases for the clients that come without `brokerctl run`, and leads their requests to them.
type front struct {
	service *Service
	host    *server.Server
}

// serve gives a request to a lease's session, under another path.
func (f front) serve(w http.ResponseWriter, r *http.Request, l *sessions.Lease, path string) {
	r.URL.Path, r.URL.RawPath = path, ""
	if s := f.service.session(l.ID()); s != nil {
		s.ServeHTTP(w, r)
	} else {
		webdriver.Refuse(w, refuse.Unsupported.Errorf("%v", cmp.Or(l.End(), &lease.End{Message: "it has no driver"})))
	}
}

func (f front) newSession(w http.ResponseWriter, r *http.Request, body []byte) error {
	choices, err := webdriver.ParseNewSession(body)
	if err != nil {
		return err
	}
	request, err := webdriver.Acquire(choices)
	if err != nil {
		return err
	}
	l, err := f.host.AcquireFor(w, r, body, server.RequestFromProto(request))
	if l == nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.Header.Set(webdriver.SocketsHeader, f.host.SocketBase(r).JoinPath("wd/socket", l.ID()+"."+l.Secret()).String())
	f.serve(w, r, l, "/session")
	return nil
}

// command is only for the session's own tenant, also where an operator sees all.
func (f front) command(w http.ResponseWriter, r *http.Request) {
	id, tenant := r.PathValue("id"), auth.From(r.Context()).Tenant
	s, end := f.service.session(id), f.host.Leases().Ended(tenant, id)
	switch {
	case end != nil:
		webdriver.Refuse(w, *end)
	case s == nil || s.spec.Tenant != tenant || s.driver.protocol != lease.WebDriver:
		webdriver.Refuse(w, sessions.ErrNoLease)
	default:
		s.ServeHTTP(w, r)
	}
}

func (f front) socket(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := strings.Cut(r.PathValue("key"), ".")
	if l, err := f.host.Leases().Find(id, secret); err != nil {
		server.RefuseHTTP(w, err)
	} else {
		f.serve(w, r, l, "/session/"+id+"/se/"+r.PathValue("protocol"))
	}
}

func (f front) connect(w http.ResponseWriter, r *http.Request) {
	var request *pb.Acquire
	var l *sessions.Lease
	query, err := server.QueryValues(r.URL.RawQuery)
	if err == nil {
		request, err = connect.Acquire(r, query)
	}
	if err == nil {
		l, err = f.host.AcquireFor(w, r, nil, server.RequestFromProto(request))
	}
	if err != nil {
		server.RefuseHTTP(w, err)
	}
	if l != nil {
		f.serve(w, r, l, "/playwright")
	}
}

// Serve serves one connection of the worker that holds a lease.
func (s *Service) Serve(leaseID string, chunks link.Chunks) error {
	session := s.session(leaseID)
	if session == nil {
		return refuse.Invalid.Errorf("the lease was not acquired with options.driver, or has ended")
	}
	ctx, closed := context.WithCancel(chunks.Context())
	conn := link.Bytes(chunks, session.mark, closed)
	defer conn.Close()
	one := &http.Server{Handler: session, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn)}
	defer context.AfterFunc(session.ctx, func() { one.SetKeepAlivesEnabled(false) })()
	_ = one.Serve(&oneConn{conn: conn}) // it returns at once, and leaves the connection open
	<-ctx.Done()
	return nil
}

// oneConn is a listener that has one connection.
type oneConn struct {
	conn  net.Conn
	taken bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
