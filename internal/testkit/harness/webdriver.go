package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"testing"
)

// WebDriver is the URL of a server or of a session.
type WebDriver struct {
	t   testing.TB
	URL string
}

// Hub is the broker's WebDriver server. token may be empty.
func (b *Broker) Hub(t testing.TB, token string) WebDriver {
	if token != "" {
		return WebDriver{t, "http://ci:" + token + "@" + b.HTTPAddr + "/wd/hub"}
	}
	return WebDriver{t, b.URL("/wd/hub")}
}

// Try sends a command. The error has a W3C error's code and message.
func (w WebDriver) Try(ctx context.Context, method, path string, parameters any) (value any, err error) {
	body, _ := json.Marshal(parameters)
	if parameters == nil {
		body = nil
	}
	request, err := http.NewRequestWithContext(ctx, method, w.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply struct{ Value any }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || response.StatusCode == http.StatusOK {
		return reply.Value, err
	}
	failure, _ := reply.Value.(map[string]any)
	return nil, fmt.Errorf("%v: %v", failure["error"], failure["message"])
}

// Call is Try for a command that must succeed.
func (w WebDriver) Call(method, path string, parameters any) any {
	w.t.Helper()
	value, err := w.Try(Context(w.t), method, path, parameters)
	Check(w.t, err)
	return value
}

// TryOpen asks for a session.
func (w WebDriver) TryOpen(ctx context.Context, capabilities P) (WebDriver, error) {
	value, err := w.Try(ctx, "POST", "/session", P{"capabilities": P{"alwaysMatch": capabilities}})
	reply, _ := value.(map[string]any)
	return WebDriver{w.t, fmt.Sprint(w.URL, "/session/", reply["sessionId"])}, err
}

// Open is TryOpen for a session that must come.
func (w WebDriver) Open(capabilities P) WebDriver {
	w.t.Helper()
	session, err := w.TryOpen(Context(w.t), capabilities)
	Check(w.t, err)
	return session
}

// ID is a session's, which is also its lease's.
func (w WebDriver) ID() string { return path.Base(w.URL) }

// Quit ends a session.
func (w WebDriver) Quit() {
	w.t.Helper()
	w.Call("DELETE", "", nil)
}
