package attach

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
)

// Options configure a Source that reaches a running browser.
type Options struct {
	Type   string      // "cdp" or "playwright"; empty or "auto" to detect it
	Header http.Header // sent with each request to the endpoint
	CAFile string      // PEM certificates to trust besides the system's
	Log    *slog.Logger
}

// Parse makes a Source of a port, host:port, an http(s):// or ws(s):// URL, or "auto". It does not connect.
func Parse(text string, options Options) (Source, error) {
	backend := Backend(options.Type)
	if backend == "auto" {
		backend = ""
	}
	if backend != "" && backend != BackendCDP && backend != BackendPlaywright {
		return nil, fmt.Errorf("--attach-type is %q, and must be cdp or playwright", options.Type)
	}
	header, err := parseHeader(options.Header)
	if err != nil {
		return nil, err
	}
	roots, err := loadRoots(options.CAFile)
	if err != nil {
		return nil, err
	}
	log := orDiscard(options.Log)
	text = strings.TrimSpace(text)
	if text == "auto" {
		if backend == BackendPlaywright {
			return nil, errors.New("--attach auto finds only browsers: give a Playwright server's ws:// URL")
		}
		return &auto{profiles: thisMachine().profiles(), log: log}, nil
	}
	u, err := parseURL(text)
	if err != nil {
		return nil, fmt.Errorf("cannot attach to %q: %w", Mask(text), err)
	}
	if password, _ := u.User.Password(); u.User != nil && header.Get("Authorization") == "" {
		(&http.Request{Header: header}).SetBasicAuth(u.User.Username(), password)
	}
	hasHeaders := len(header) > 0
	if backend != BackendCDP && header.Get(playwrightBrowserHeader) == "" {
		header.Set(playwrightBrowserHeader, "chromium") // run-server needs it, and others ignore it.
	}
	return &endpoint{url: u, backend: backend, web: web{header, roots}, hasHeaders: hasHeaders, log: log}, nil
}

func parseURL(text string) (*url.URL, error) {
	errForm := errors.New("an endpoint is a port, host:port, an http(s):// or ws(s):// URL, or auto")
	if _, err := strconv.Atoi(text); err == nil {
		text = "127.0.0.1:" + text
	}
	u, err := url.Parse(text)
	if !strings.Contains(text, "://") {
		if u, err = url.Parse("http://" + text); err == nil && u.Port() == "" {
			return nil, errForm
		}
	}
	// The parser's own error would show the tokens.
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) {
		return nil, errForm
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("a port is a number from 1 to 65535")
	}
	if strings.Contains(u.Path, "/devtools/page/") {
		return nil, fmt.Errorf("that is one page's URL; for its browser use %s", origin(u))
	}
	if name := u.Query().Get("browser"); name == "firefox" || name == "webkit" {
		return nil, notChromium(name)
	}
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20") // It would end the request's first line.
	return u, nil
}

func parseHeader(given http.Header) (http.Header, error) {
	header := http.Header{}
	for name, values := range given {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("--attach-header has a name that is not valid in HTTP; the form is 'Name: value'")
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return nil, fmt.Errorf("--attach-header %s has a control character in its value", name)
			}
			header.Add(name, value)
		}
	}
	return header, nil
}

// loadRoots returns nil, which means the system's, if there is no file.
func loadRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := smallfile.Read(file, smallfile.Settings)
	if err != nil {
		return nil, fmt.Errorf("--attach-ca: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--attach-ca: %s holds no PEM certificate", file)
	}
	return roots, nil
}
