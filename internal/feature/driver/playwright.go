package driver

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/sys/websocket"
	"github.com/browserbroker/browserbroker/internal/wire/connect"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// playwright is the handler of one connection to a Playwright server.
type playwright struct {
	*session
	server *playwrightServer
	pkg    string
	number string // names its folders to the server
	begun  atomic.Bool
}

func startPlaywright(ctx context.Context, s *session) error {
	pkg, err := s.service.Packages.Get(ctx, s.spec.Options.Driver.ClientVersion)
	if err != nil {
		return err
	}
	server, number, err := s.service.servers.join(s, pkg)
	if err != nil {
		return err
	}
	p := &playwright{session: s, server: server, pkg: pkg, number: strconv.Itoa(number)}
	own := folders{given: filepath.Join(server.given, p.number), disk: filepath.Join(server.disk, p.number)}
	s.onDisposed(func() { _ = errors.Join(os.RemoveAll(own.given), os.RemoveAll(own.disk)) }) // or they go with the server
	if err := own.make(); err != nil {
		return err
	}
	if err := s.use(server.process, own); err != nil {
		return err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(own.given, "outlet")})
	if err != nil {
		return err
	}
	s.outlet.ServeDriver(s.ctx, listener)
	s.open(p, nil)
	return nil
}

func (p *playwright) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !websocket.IsHandshake(r) || r.URL.Path != "/playwright" || !p.begun.CompareAndSwap(false, true) {
		server.RefuseHTTP(w, refuse.Invalid.Errorf("the lease serves one WebSocket of Playwright's"))
		return
	}
	defer p.release("its client closed the connection")
	if p.chromium != nil { // a client leaves its socket open after a failed launch
		defer context.AfterFunc(p.chromium.refused, func() { p.release("its launch was refused") })()
	}
	handshake, err := p.handshake(r)
	if err == nil {
		err = p.relay(r.Context(), w, handshake)
	}
	if err != nil {
		server.RefuseHTTP(w, cmp.Or(context.Cause(p.ctx), err))
	}
}

// handshake is the client's, as the server gets it. Without compression, server.js can tell whose each message is.
func (p *playwright) handshake(r *http.Request) (*http.Request, error) {
	options, err := p.launchOptions(r)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(options) // it came from JSON
	query := url.Values{"browser": {p.browser}, "launch-options": {string(text)}, "proxy": {connect.Setting(r, "proxy")}}
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Browserbroker-Session": {p.number}}
	for _, name := range []string{"User-Agent", "Sec-Websocket-Key", "Sec-Websocket-Version"} {
		header[name] = r.Header[name]
	}
	return &http.Request{URL: &url.URL{Path: "/", RawQuery: query.Encode()}, Host: "localhost", Header: header}, nil
}

// launchOptions leaves out those that name a file or a program, as Playwright's own server does.
func (p *playwright) launchOptions(r *http.Request) (webdriver.Object, error) {
	var asked webdriver.Object
	if err := json.Unmarshal([]byte(cmp.Or(connect.Setting(r, "launch-options"), "{}")), &asked); err != nil {
		return nil, refuse.Invalid.Errorf("the launch options are no JSON object: %v", err)
	}
	options := webdriver.Object{}
	const kept = "channel headless timeout slowMo proxy args ignoreDefaultArgs ignoreAllDefaultArgs"
	for name := range strings.FieldsSeq(kept) {
		if asked[name] != nil {
			options[name] = asked[name]
		}
	}
	if p.isChromium() {
		return options, nil
	}

	var err error
	if p.browser == firefox && strings.HasPrefix(asked.Text("channel"), "moz-firefox") {
		_, err = p.service.findFirefox()
		options["channel"] = "moz-firefox"
	} else {
		err = checkBuild(p.pkg, p.spec.Options.Driver.ClientVersion, p.browser)
		delete(options, "channel")
	}
	if err != nil {
		return nil, refuse.Unsupported.Errorf("%v", err)
	}
	options["headless"], options["args"] = true, p.plainArguments(asked.Texts("args"))
	if connect.Setting(r, "proxy") != "" { // exposeNetwork gives the browser a proxy of the server's
		options["firefoxUserPrefs"] = asked.Object("firefoxUserPrefs")
		return options, nil
	}
	return options, p.route(options, asked.Object("firefoxUserPrefs"))
}

// route puts the broker in the place of any proxy that the client has named for a browser that is no Chromium.
func (p *playwright) route(options, preferences webdriver.Object) error {
	proxy := options.Object("proxy")
	clients, err := proxyrules.Parse(proxy.Text("server"), "<-loopback>,"+proxy.Text("bypass"))
	if err != nil {
		return refuse.Invalid.Errorf("%v", err)
	}
	protocol, err := p.routeFirefox(preferences, clients)
	delete(proxy, "bypass")
	proxy["server"] = fmt.Sprintf("%s://127.0.0.1:%d", protocol, p.process.ports[proxyPort])
	options["proxy"], options["firefoxUserPrefs"] = proxy, preferences
	return err
}

// relay returns an error only before the client has its WebSocket.
func (p *playwright) relay(ctx context.Context, w http.ResponseWriter, handshake *http.Request) error {
	upstream, err := p.server.dial(ctx)
	if err != nil {
		return err
	}
	defer upstream.Close()
	defer context.AfterFunc(p.ctx, func() { _ = upstream.SetDeadline(time.Now().Add(exitNotice)) })()
	defer context.AfterFunc(ctx, func() { _ = upstream.Close() })()
	fromServer := bufio.NewReaderSize(upstream, 64<<10)
	_ = handshake.Write(upstream) // reading finds a failure
	response, err := http.ReadResponse(fromServer, handshake)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return refuse.Unsupported.Errorf("Playwright's server answered %s", response.Status)
	}

	client, buffers, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.SetDeadline(time.Now().Add(lastReplyTime)) })()
	sending.Go(func() {
		_, _ = io.Copy(upstream, buffers.Reader)
		_ = upstream.Close()
	})
	_ = response.Write(buffers) // passFrames finds a failure
	p.close(buffers.Writer, p.passFrames(fromServer, buffers.Writer))
	return nil
}

// passFrames returns the body of the server's close frame, or nil if either side broke off.
func (p *playwright) passFrames(from *bufio.Reader, to *bufio.Writer) (farewell []byte) {
	for {
		if from.Buffered() == 0 && to.Flush() != nil {
			return nil
		}
		header, err := ws.ReadHeader(from)
		if err != nil {
			return nil
		}
		if header.OpCode == ws.OpClose {
			farewell, _ = io.ReadAll(io.LimitReader(from, min(header.Length, ws.MaxControlFramePayloadSize)))
			return farewell
		}
		p.commands.Add(1)
		_ = ws.WriteHeader(to, header) // Flush reports the error
		for left := header.Length; left > 0; {
			piece, err := from.Peek(int(min(left, int64(from.Size()))))
			if _, failed := to.Write(piece); err != nil || failed != nil {
				return nil
			}
			left -= int64(len(piece))
			_, _ = from.Discard(len(piece))
		}
	}
}

// close gives the client the broker's reason, where the server knows only that the browser has gone.
func (p *playwright) close(to *bufio.Writer, farewell []byte) {
	code, _ := ws.ParseCloseFrameData(farewell)
	if farewell == nil || code == ws.StatusGoingAway {
		wait.For(p.ctx, exitNotice) // the server may have exited, or the lease be ending
	}
	options := p.spec.Options
	if farewell == nil && (options.SaveProfile || options.Evidence.Mode != "") {
		p.end(lease.End{Reason: lease.Expired, Message: "its client's socket ended without a close frame"})
	}
	cause := p.chromium.obstacle()
	if end := p.ending(); end.Reason != "" && end.Reason != lease.Released {
		cause = end
	}
	if cause != nil {
		const room = ws.MaxControlFramePayloadSize - 2
		text := cause.Error()
		farewell = ws.NewCloseFrameBody(ws.StatusInternalServerError, strings.ToValidUTF8(text[:min(len(text), room)], ""))
	}
	_ = ws.WriteFrame(to, ws.NewCloseFrame(farewell)) // the client may have gone
	_ = to.Flush()
}
