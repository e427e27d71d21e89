package webdriver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

// SocketsHeader tells the handler of a new session the URL below which its client finds the session's WebSockets.
const SocketsHeader = "Browserbroker-Sockets"

// NameHeader has the name of a download.
const NameHeader = "Browserbroker-Name"

// Peer is the next server on the way to a driver.
type Peer struct {
	host      string
	transport *http.Transport
}

// NewPeer takes the Host that the server expects. Close must follow.
func NewPeer(host string, dial func(context.Context) (net.Conn, error)) *Peer {
	return &Peer{host, &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression: true,
		IdleConnTimeout:    20 * time.Second, // before any driver would hang up
	}}
}

// Close closes the idle connections.
func (p *Peer) Close() { p.transport.CloseIdleConnections() }

// Do sends a request once. The caller closes the response's body.
func (p *Peer) Do(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	// net/http repeats a GET on a connection that breaks, unless it has a body that cannot be read again.
	request, err := http.NewRequestWithContext(ctx, method, "http://"+p.host+path, io.NopCloser(bytes.NewReader(body)))
	if err != nil {
		return nil, err
	}
	if len(body) == 0 && method == http.MethodPost {
		request.Body = http.NoBody
	}
	request.ContentLength = int64(len(body))
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	maps.Copy(request.Header, header)
	return p.transport.RoundTrip(request)
}

// Call sends a command, and decodes the value of its reply into result.
func (p *Peer) Call(ctx context.Context, method, path string, header http.Header, parameters, result any) error {
	var body []byte
	if parameters != nil {
		body, _ = json.Marshal(parameters) // it came from JSON, or is plain
	}
	response, err := p.Do(ctx, method, path, header, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if response.StatusCode == http.StatusOK {
		return decoder.Decode(&struct{ Value any }{result})
	}
	failure := &Error{Status: response.StatusCode}
	return cmp.Or(decoder.Decode(&struct{ Value *Error }{failure}), error(failure))
}

// Error is a server's own.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Pass sends a client's command to a path, and answers with the reply. It writes nothing if it returns an error.
func (p *Peer) Pass(w http.ResponseWriter, r *http.Request, path string, body []byte) error {
	response, err := p.Do(r.Context(), r.Method, path, nil, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for _, name := range []string{"Content-Type", "Content-Length", "Cache-Control"} {
		w.Header()[name] = response.Header[name]
	}
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // its length tells the client
	return nil
}

// Relay passes a WebSocket's handshake to a path, and then its bytes, until either side or the request's context ends.
func (p *Peer) Relay(w http.ResponseWriter, r *http.Request, path string) {
	(&httputil.ReverseProxy{
		Transport: p.transport,
		Rewrite: func(to *httputil.ProxyRequest) {
			to.Out.URL, to.Out.Host = &url.URL{Scheme: "http", Host: p.host, Path: path, RawQuery: r.URL.RawQuery}, p.host
			to.Out.Header.Del("Origin")
			to.Out.Header.Del("Authorization")
		},
		ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, cmp.Or(context.Cause(r.Context()), err).Error(), http.StatusBadGateway)
		},
	}).ServeHTTP(w, r)
}
