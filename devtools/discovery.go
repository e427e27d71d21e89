package devtools

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// Version is a browser's answer to Browser.getVersion.
type Version struct {
	Product         string `json:"product"`
	ProtocolVersion string `json:"protocolVersion"`
	Revision        string `json:"revision"`
	UserAgent       string `json:"userAgent"`
	JSVersion       string `json:"jsVersion"`
}

// IsShell reports whether the browser is the headless shell. Full Chrome has "Headless" only in its user agent.
func (v Version) IsShell() bool { return strings.HasPrefix(v.Product, "HeadlessChrome/") }

// protocol has only names, which is what chrome-remote-interface makes its methods from. A browser on a pipe does not
// tell them, so scripts/protocol-names.js lists them.
//
//go:embed protocol.json
var protocol string

var webKitVersion = regexp.MustCompile(`AppleWebKit/(\S+)`)

// discovery is one request under /json.
type discovery struct {
	endpoint Endpoint
	w        http.ResponseWriter
	r        *http.Request
	base     string // what came before /json in the request's path
}

type targetInfo struct {
	TargetID string `json:"targetId"`
	Type     string `json:"type"`
	Title    string `json:"title"`
	URL      string `json:"url"`
}

func (d discovery) serve(path string) error {
	d.w.Header().Set("Cache-Control", "no-store")
	if id, ok := strings.CutPrefix(path, "/json/close/"); ok {
		return d.act("Target.closeTarget", id, "Target is closing")
	}
	if id, ok := strings.CutPrefix(path, "/json/activate/"); ok {
		return d.act("Target.activateTarget", id, "Target activated")
	}
	switch path {
	case "/json/version":
		return d.version()
	case "/json", "/json/list":
		return d.list()
	case "/json/protocol":
		return d.reply(json.RawMessage(protocol))
	case "/json/new":
		return d.create()
	}
	return httpError{http.StatusNotFound, "discovery has /json/version, list, protocol, new, close/ID and activate/ID"}
}

func (d discovery) version() error {
	version, err := d.endpoint.Version(d.r.Context())
	if err == nil && version.Product == "" { // a browser of the lease's own starts after the grant
		err = d.call("Browser.getVersion", params{}, &version)
	}
	if err != nil {
		return err
	}
	webKit := "537.36"
	if match := webKitVersion.FindStringSubmatch(version.UserAgent); match != nil {
		webKit = match[1]
	}
	return d.reply(map[string]string{
		"Browser":              version.Product,
		"Protocol-Version":     version.ProtocolVersion,
		"User-Agent":           version.UserAgent,
		"V8-Version":           version.JSVersion,
		"WebKit-Version":       webKit + " (" + version.Revision + ")",
		"webSocketDebuggerUrl": d.socketURL(d.endpoint.Path),
	})
}

func (d discovery) list() error {
	var found struct{ TargetInfos []targetInfo }
	if !d.endpoint.Transient {
		if err := d.call("Target.getTargets", params{}, &found); err != nil {
			return err
		}
	}
	entries := make([]map[string]string, len(found.TargetInfos))
	for i, target := range found.TargetInfos {
		entries[i] = d.describe(target)
	}
	return d.reply(entries)
}

func (d discovery) create() error {
	if d.r.Method != http.MethodPut {
		d.w.Header().Set("Allow", http.MethodPut) // any web page can cause a GET
		return httpError{http.StatusMethodNotAllowed, "/json/new takes only PUT"}
	}
	query, _, _ := strings.Cut(d.r.URL.RawQuery, "&") // as in Chrome
	address, err := url.PathUnescape(query)
	if err != nil {
		return httpError{http.StatusBadRequest, "the query of /json/new must be a URL: " + err.Error()}
	}
	target := targetInfo{Type: "page", URL: cmp.Or(address, "about:blank")}
	if err := d.call("Target.createTarget", params{"url": target.URL}, &target); err != nil {
		return refusedAs(http.StatusBadRequest, err)
	}
	return d.reply(d.describe(target))
}

func (d discovery) act(method, id, done string) error {
	if err := d.call(method, params{"targetId": id}, nil); err != nil {
		return refusedAs(http.StatusNotFound, err)
	}
	_, _ = io.WriteString(d.w, done)
	return nil
}

func (d discovery) describe(target targetInfo) map[string]string {
	return map[string]string{
		"description":          "",
		"id":                   target.TargetID,
		"title":                target.Title,
		"type":                 target.Type,
		"url":                  target.URL,
		"webSocketDebuggerUrl": d.socketURL(d.base + pagePrefix + target.TargetID),
	}
}

// socketURL uses the host by which the client got here, which is the one that is sure to work for it.
func (d discovery) socketURL(path string) string {
	if d.endpoint.Base != nil {
		return d.endpoint.Base.JoinPath(path).String()
	}
	u := url.URL{Scheme: "ws", Host: d.r.Host, Path: path}
	if d.r.TLS != nil {
		u.Scheme = "wss"
	}
	return u.String()
}

func (d discovery) call(method string, p params, result any) error {
	return d.endpoint.Call(d.r.Context(), method, p, result)
}

func (d discovery) reply(body any) error {
	d.w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	encoder := json.NewEncoder(d.w)
	encoder.SetIndent("", "   ")
	_ = encoder.Encode(body) // fails only when the client has gone
	return nil
}
