package devtools_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/gobwas/ws"
	"go.uber.org/goleak"

	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
	"github.com/browserbroker/browserbroker/internal/testkit/testconn"
)

const secret = "s3cret"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// served is an Endpoint on a port.
type served struct {
	*devtools.Server
	t          *testing.T
	host, root string
	base       string // the http:// form of the URL
}

func serve(t *testing.T, endpoint devtools.Endpoint) served {
	endpoint.Path = devtools.BrowserPath(secret)
	endpoint.Version = func(context.Context) (devtools.Version, error) {
		return devtools.Version{Product: "Chrome/1.2", Revision: "@abc",
			UserAgent: "Mozilla/5.0 AppleWebKit/600.1 (KHTML)"}, nil
	}
	server, err := devtools.Listen("127.0.0.1:0", endpoint)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	u, _ := url.Parse(server.URL())
	return served{server, t, u.Host, "http://" + u.Host, "http://" + u.Host + u.Path}
}

func serveEcho(t *testing.T) (served, *testconn.Echo) {
	echo := testconn.NewEcho()
	return serve(t, devtools.Endpoint{Connect: func(context.Context) (devtools.Conn, error) { return echo, nil }}), echo
}

// expect makes a request with headers as name, value..., and checks the status and a part of the body.
func (s served) expect(status int, part, method, address string, headers ...string) string {
	s.t.Helper()
	request, _ := http.NewRequestWithContext(s.t.Context(), method, address, nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != status || !strings.Contains(string(body), part) {
		s.t.Errorf("%s %s %v: got %d %s, want %d with %q", method, address, headers, response.StatusCode, body, status, part)
	}
	return string(body)
}

var upgrade = []string{"Upgrade", "websocket", "Connection", "Upgrade", "Sec-WebSocket-Key", "nil"}

func TestDiscoveryNeedsTheSecret(t *testing.T) {
	s, _ := serveEcho(t)
	s.expect(200, `"webSocketDebuggerUrl": "`+s.URL()+`"`, "GET", s.base+"/json/version")
	s.expect(200, `"WebKit-Version": "600.1 (@abc)"`, "GET", s.base+"/json/version/")
	s.expect(200, `"name": "navigate"`, "GET", s.base+"/json/protocol")
	s.expect(426, "WebSocket", "GET", s.base)
	for _, path := range []string{
		"/", "/json", "/json/version", "/json/list", "/devtools/browser", "/devtools/page/A",
		"/devtools/browser/s3cre", "/devtools/browser/s3cretx", "/devtools/browser/wrong/json/version",
	} {
		if body := s.expect(404, "whole ws:// URL", "GET", s.root+path, upgrade...); strings.Contains(body, secret) {
			t.Errorf("%s tells the secret", path)
		}
	}
	if got := devtools.PathSecret(devtools.BrowserPath(secret)+"/json") + devtools.PathSecret("/json/x"); got != secret {
		t.Errorf("PathSecret gave %q", got)
	}
}

func TestWebPagesAreRefused(t *testing.T) {
	s, _ := serveEcho(t)
	version := s.base + "/json/version"
	for _, host := range []string{"evil.example", "evil.example:80", "127.0.0.1.evil.example", "localhost.evil.example"} {
		s.expect(403, host, "GET", version, "Host", host)
	}
	for _, origin := range []string{"https://evil.example", "null", "http://127.0.0.1:1", "http://localhost"} {
		s.expect(403, origin, "GET", s.base, append(upgrade, "Origin", origin)...)
	}
	s.expect(200, "ws://localhost:9/", "GET", version, "Host", "localhost:9")
	s.expect(200, "ws://[::1]:9/", "GET", version, "Host", "[::1]:9")
	s.expect(200, "Chrome/1.2", "GET", version, "Origin", s.root)
}

type tooMany struct{ error }

func (tooMany) HTTPStatus() int { return http.StatusTooManyRequests }

func TestATransientEndpointConnectsOnlyForAWebSocket(t *testing.T) {
	refuse := func(context.Context) (devtools.Conn, error) { return nil, tooMany{errors.New("the queue is full")} }
	s := serve(t, devtools.Endpoint{Public: true, Transient: true, Connect: refuse})
	s.expect(200, s.URL(), "GET", s.root+"/json/version")
	s.expect(200, "[]", "GET", s.root+"/json/list")
	s.expect(501, "brokerctl lease", "PUT", s.root+"/json/new")
	s.expect(429, "the queue is full", "GET", s.base, upgrade...)
}

func TestPagesOfARealBrowser(t *testing.T) {
	chrome := testbrowser.StartChrome(t, testbrowser.Options{})
	s := serve(t, devtools.Endpoint{Connect: func(ctx context.Context) (devtools.Conn, error) {
		return testconn.Dial(ctx, chrome.URL)
	}})
	var page struct{ ID, WebSocketDebuggerURL string }
	s.expect(405, "PUT", "GET", s.base+"/json/new")
	if err := json.Unmarshal([]byte(s.expect(200, "data:,a b", "PUT", s.base+"/json/new?data:,a%20b")),
		&page); err != nil {
		t.Fatal(err)
	}
	s.expect(200, page.WebSocketDebuggerURL, "GET", s.base+"/json")
	s.expect(200, "Target activated", "GET", s.base+"/json/activate/"+page.ID)
	s.expect(404, "No target", "GET", s.base+"/json/close/none")
	s.expect(404, "No target", "GET", s.base+"/devtools/page/none", upgrade...)

	socket := testconn.MustDial(t, page.WebSocketDebuggerURL)
	const evaluate = `"id":7,"method":"Runtime.evaluate","params":{"expression":"'\\ud800 sessionId'"}`
	for _, command := range []string{"{" + evaluate + "}", ` { "sessionId":"" , ` + evaluate + "}",
		"{" + evaluate + `,"sessionId":""}`} {
		if got := socket.Call(t,
			command); got != `{"id":7,"result":{"result":{"type":"string","value":"\ud800 sessionId"}}}` {
			t.Errorf("%s: got %s", command, got)
		}
	}
	for _, command := range []string{"{}", `{"id":`, "[]", `{"id":1,"method":"Page.enable","sessionId":"none"}`} {
		if got := socket.Call(t, command); !strings.Contains(got, `"error"`) {
			t.Errorf("%s: got %s", command, got)
		}
	}

	s.expect(200, "Target is closing", "GET", s.base+"/json/close/"+page.ID)
	messages, err := readAll(socket)
	if !strings.HasSuffix(strings.Join(messages, ""), detached("target_closed")) {
		t.Errorf("the socket ended with %q and %v", messages, err)
	}
}

func detached(reason string) string {
	return `{"method":"Inspector.detached","params":{"reason":"` + reason + `"}}`
}

func readAll(conn devtools.Conn) (messages []string, err error) {
	for {
		message, err := conn.Recv(context.Background())
		if err != nil {
			return messages, err
		}
		messages = append(messages, string(message))
	}
}

func TestRodsHandshakeFragmentsAndPings(t *testing.T) {
	s, echo := serveEcho(t)
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.host)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	out, in := bufio.NewWriter(socket), bufio.NewReader(socket)
	_, _ = fmt.Fprintf(out, "GET %s HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\nSec-WebSocket-Key: nil\r\n\r\n",
		devtools.BrowserPath(secret), s.host)
	long := strings.Repeat("abc", 50_000)
	for _, frame := range []ws.Frame{
		ws.NewFrame(ws.OpText, false, []byte("x")), ws.NewPingFrame([]byte("hi")),
		ws.NewFrame(ws.OpContinuation, true, []byte(long)),
	} {
		_ = ws.WriteFrame(out, ws.MaskFrame(frame))
	}
	_ = out.Flush()
	response, err := http.ReadResponse(in, nil)
	if err != nil || response.StatusCode != http.StatusSwitchingProtocols || response.Body.Close() != nil {
		t.Fatalf("the handshake gave %v, %v", response, err)
	}
	pong, _ := testconn.ReadFrame(in)
	whole, _ := testconn.ReadFrame(in)
	if pong.Header.OpCode != ws.OpPong || string(pong.Payload) != "hi" {
		t.Errorf("the ping got %+v", pong)
	}
	if whole.Header.OpCode != ws.OpText || !whole.Header.Fin || string(whole.Payload) != "x"+long {
		t.Errorf("the fragments came back as %+v", whole.Header)
	}
	_ = ws.WriteFrame(socket, ws.MaskFrame(ws.NewCloseFrame(nil)))
	if frame, _ := testconn.ReadFrame(in); frame.Header.OpCode != ws.OpClose {
		t.Errorf("the close got %+v", frame)
	}
	<-echo.Closed()
}

func TestTheEndComesAfterEveryMessage(t *testing.T) {
	s, echo := serveEcho(t)
	for range 100 {
		_ = echo.Send(t.Context(), make([]byte, 100_000))
	}
	echo.End(errors.New("revoked"))
	socket := testconn.MustDial(t, s.URL())
	messages, err := readAll(socket)
	// A close frame, which would crash go-rod, does not read as io.EOF.
	if len(messages) != 101 || messages[100] != detached("revoked") || !errors.Is(err, io.EOF) {
		t.Errorf("got %d messages and %v", len(messages), err)
	}
}

func TestCloseCutsAClientThatDoesNotRead(t *testing.T) {
	t.Parallel()
	s, echo := serveEcho(t)
	testconn.MustDial(t, s.URL())
	for range 64 {
		_ = echo.Send(t.Context(), make([]byte, 1<<20))
	}
	s.Close()
	select {
	case <-echo.Closed():
	default:
		t.Error("Close returned with the connection still open")
	}
}

func oversizedCommand() string {
	return `{"method":"A.b","params":{"id":1,"list":[{"sessionId":"inner"}],"text":"\"},\\` +
		strings.Repeat("x", devtools.MaxCommandBytes) + `"} , "\u0069d" : 42, "sessionId":"S 1"}`
}

func checkRefusal(t *testing.T, reply string) {
	t.Helper()
	if !strings.HasPrefix(reply, `{"id":42,"error":`) || !strings.HasSuffix(reply, `"sessionId":"S 1"}`) ||
		!strings.Contains(reply, "64 MiB") {
		t.Errorf("an oversized command got %.300s", reply)
	}
}

func TestAnOversizedCommandIsAnsweredOnAWebSocket(t *testing.T) {
	s, _ := serveEcho(t)
	socket := testconn.MustDial(t, s.URL())
	checkRefusal(t, socket.Call(t, oversizedCommand()))
	if largest := strings.Repeat("x", devtools.MaxCommandBytes); socket.Call(t, largest) != largest {
		t.Error("a command of exactly the limit did not pass")
	}
}

func TestPipe(t *testing.T) {
	commands, toBrowser, _ := os.Pipe()
	fromBrowser, replies, _ := os.Pipe()
	defer func() { _, _ = toBrowser.Close(), fromBrowser.Close() }()
	echo, result := testconn.NewEcho(), make(chan error)
	go func() { result <- devtools.ServePipe(t.Context(), echo, commands, replies) }()

	long := strings.Repeat("y", 100_000)
	_, _ = io.WriteString(toBrowser, oversizedCommand()+"\x00one\x00"+long+"\x00")
	in := bufio.NewReader(fromBrowser)
	next := func() string {
		message, _ := in.ReadString(0)
		return strings.TrimSuffix(message, "\x00")
	}
	checkRefusal(t, next())
	if next() != "one" || next() != long {
		t.Error("the commands after it did not come back")
	}
	revoked := errors.New("revoked")
	_ = echo.Send(t.Context(), []byte("last"))
	echo.End(revoked)
	if err := <-result; !errors.Is(err, revoked) || next() != "last" || next() != "" {
		t.Errorf("ServePipe returned %v, or lost the last message", err)
	}
}
