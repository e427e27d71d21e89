package harness

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// FreePort reserves a loopback port until the test ends, for a program that is told where to listen.
func FreePort(t testing.TB) int {
	t.Helper()
	// Below the ephemeral range, no outgoing connection takes the port. Holding its UDP twin keeps other tests off it.
	for range 1000 {
		port := 20000 + rand.IntN(12000)
		lock, err := net.ListenPacket("udp", Loopback(port))
		if err != nil {
			continue
		}
		t.Cleanup(func() { lock.Close() })
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}

// Loopback is the address of a port on 127.0.0.1.
func Loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// Get requests a URL with headers given as name and value. It returns status 0 and the error's text if that fails.
func Get(url string, headers ...string) (status int, body string) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, err.Error()
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return response.StatusCode, ""
	}
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

// Site is a web site on loopback.
type Site struct {
	URL      string // http://127.0.0.1:PORT
	CrossURL string // the same server as http://localhost:PORT, which Chrome takes for another site
}

// Form is a page titled "form", whose button copies the text field to the title.
const Form = `<!doctype html><title>form</title><input id=text><input id=file type=file>` +
	`<button onclick="document.title=text.value">go</button>`

// Routes maps the patterns of http.ServeMux to their handlers.
type Routes map[string]http.Handler

// NewSite serves routes, and Form at every other path.
func NewSite(t testing.TB, routes Routes) Site {
	all := Routes{"/": HTML(Form)}
	maps.Copy(all, routes)
	mux := http.NewServeMux()
	for pattern, handler := range all {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return Site{URL: server.URL, CrossURL: strings.Replace(server.URL, "127.0.0.1", "localhost", 1)}
}

// HTML serves one page.
func HTML(page string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, page)
	})
}
