package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// webDriver is the handler of a session that has a WebDriver server to itself.
type webDriver struct {
	*session
	peer *webdriver.Peer
	// adapt makes a client's capabilities those that the driver gets.
	adapt func(webdriver.Object) error

	begun   atomic.Bool
	created atomic.Pointer[created]
	// inTurn is held by a command, or by a look of the broker's. Drivers take one at a time anyway.
	inTurn chan struct{}
	idle   idleTimer

	uploaded atomic.Uint64 // bytes
	lastCall atomic.Bool   // for downloads, since the worker is about to end the session
}

// created is what the driver has said of its session.
type created struct {
	path    string
	bidi    *url.URL // nil without BiDi
	managed bool     // its downloads are
}

func (w *webDriver) start(ctx context.Context, cmd *exec.Cmd, further ...string) error {
	if err := w.process.start(cmd, further...); err != nil {
		return err
	}
	w.peer, w.inTurn = w.peerAt(w.process.ports[0]), make(chan struct{}, 1)
	w.onDisposed(w.peer.Close)
	err := w.process.await(ctx, w.dialer(w.process.ports[0]))
	if limit := w.service.IdleTime; err == nil && !w.spec.Options.Driver.Watched {
		why := fmt.Sprintf("the session was idle for %s (--webdriver-idle-time)", limit)
		w.idle.start(limit, func() { w.end(lease.End{Reason: lease.Expired, Message: why}) })
		w.onDisposed(w.idle.stop)
	}
	return err
}

// newWebDriver gives a session a process with so many ports. The driver listens on the first.
func newWebDriver(s *session, ports int) (*webDriver, error) {
	p, err := s.service.newProcess(ports)
	if err != nil {
		return nil, err
	}
	s.onDisposed(p.close)
	return &webDriver{session: s}, s.use(p, p.folders)
}

func (w *webDriver) dialer(port uint16) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) { return w.process.Dial(ctx, port) }
}

func (w *webDriver) peerAt(port uint16) *webdriver.Peer {
	return webdriver.NewPeer(fmt.Sprint("127.0.0.1:", port), w.dialer(port))
}

func (w *webDriver) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	webdriver.Serve(out, r, w.serve)
}

func (w *webDriver) serve(out http.ResponseWriter, r *http.Request, body []byte) error {
	path, session := r.URL.EscapedPath(), w.created.Load()
	command, isCommand := strings.CutPrefix(path, "/session/"+w.spec.ID)
	switch {
	case w.ctx.Err() != nil:
		return w.ending()
	case path == "/session" && w.begun.CompareAndSwap(false, true):
		return w.create(out, r, body)
	case session == nil:
		return sessions.ErrNoLease
	case command == "/se/bidi" && session.bidi != nil:
		port, _ := strconv.ParseUint(session.bidi.Port(), 10, 16)
		w.peerAt(uint16(port)).Relay(heard{out, &w.idle}, r, session.bidi.Path)
	case command == "/se/cdp" && w.chromium != nil:
		w.chromium.Endpoint().ServeHTTP(heard{out, &w.idle}, r)
	case isCommand:
		defer w.idle.pause()()
		w.commands.Add(1)
		return w.command(out, r, command, body)
	case path == "/downloads/last":
		w.lastCall.Store(true)
		webdriver.Reply(out, http.StatusOK, nil)
	case path == "/downloads/next":
		return w.handOverDownload(out, r)
	default:
		return errUnknownCommand
	}
	return nil
}

var errUnknownCommand = &webdriver.Error{
	Status: http.StatusNotFound, Code: "unknown command", Message: "there is no such command",
}

// create ends the lease unless its client gets the session.
func (w *webDriver) create(out http.ResponseWriter, r *http.Request, body []byte) error {
	defer w.idle.pause()()
	reply, err := w.newSession(r, body)
	if err = cmp.Or(err, context.Cause(r.Context())); err != nil {
		if end := w.ending(); end.Reason != "" && end.Reason != lease.Released {
			err = refuse.Unsupported.Errorf("%v", end)
		}
		w.release("its session was not created")
		return cmp.Or(w.chromium.obstacle(), err)
	}
	webdriver.Reply(out, http.StatusOK, reply)
	return nil
}

func (w *webDriver) newSession(r *http.Request, body []byte) (reply webdriver.Object, err error) {
	choices, err := webdriver.ParseNewSession(body)
	if err != nil {
		return nil, err
	} else if w.choice >= len(choices) {
		return nil, refuse.Invalid.Errorf("the capabilities are not those for which the lease was acquired")
	}
	asked, echoed := choices[w.choice], webdriver.Object{}
	for name, value := range asked {
		if strings.HasPrefix(name, "se:") || strings.HasPrefix(name, "broker:") {
			echoed[name] = value
			delete(asked, name)
		}
	}
	for _, matched := range []string{"browserName", "browserVersion", "platformName"} {
		delete(asked, matched)
	}
	if err := w.adapt(asked); err != nil {
		return nil, err
	}
	wanted := webdriver.Object{"capabilities": webdriver.Object{"alwaysMatch": asked}}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if w.chromium != nil { // chromedriver would wait a minute for a browser that has been refused
		defer context.AfterFunc(w.chromium.refused, cancel)()
	}
	if err := w.peer.Call(ctx, http.MethodPost, "/session", nil, wanted, &reply); err != nil {
		return nil, err
	}

	session := &created{path: "/session/" + url.PathEscape(reply.Text("sessionId"))}
	session.managed = echoed["se:downloadsEnabled"] == true
	given, sockets := reply.Object("capabilities"), r.Header.Get(webdriver.SocketsHeader)
	maps.Copy(given, echoed)
	if bidi, err := url.Parse(given.Text("webSocketUrl")); err == nil && bidi.Port() != "" {
		session.bidi, given["webSocketUrl"] = bidi, sockets+"/se/bidi"
	}
	if w.chromium != nil {
		// Selenium's client for JavaScript knows a grid by this path.
		given["se:cdp"], given["se:cdpVersion"] = sockets+"/se/cdp", given["browserVersion"]
	}
	if notices, _ := w.warnings.After(0); len(notices) > 0 {
		given["broker:notices"] = notices
	}
	reply["sessionId"] = w.spec.ID
	w.created.Store(session)
	return reply, nil
}

func (w *webDriver) command(out http.ResponseWriter, r *http.Request, command string, body []byte) error {
	session := w.created.Load()
	switch verb := r.Method + " " + command; {
	case verb == "DELETE " || verb == "DELETE /":
		w.release("its client ended the session")
		wait.On(r.Context(), w.settled) // so that its evidence is there
		webdriver.Reply(out, http.StatusOK, nil)
		return nil
	case verb == "POST /se/file" || verb == "POST /file":
		return w.upload(out, body)
	case strings.HasPrefix(command, "/se/files"):
		return w.manageDownloads(out, r, session, body)
	case !strings.HasPrefix(command, "/") || slices.Contains(strings.Split(r.URL.Path, "/"), ".."):
		return errUnknownCommand
	}
	if !wait.Send(r.Context(), w.inTurn, struct{}{}) {
		return context.Cause(r.Context())
	}
	defer func() { <-w.inTurn }()
	var err error
	if r.Method == http.MethodDelete && command == "/window" {
		err = w.closeWindow(out, r, session)
	} else {
		err = w.peer.Pass(out, r, session.path+command, body)
	}
	if _, answered := errors.AsType[*webdriver.Error](err); err != nil && !answered {
		wait.For(r.Context(), exitNotice) // the lease's end tells more
		return cmp.Or(context.Cause(w.ctx), refuse.ConnectionClosed.Errorf("the driver did not answer: %v", err))
	}
	return err
}

// closeWindow ends the lease with the last window, as the driver ends its session.
func (w *webDriver) closeWindow(out http.ResponseWriter, r *http.Request, session *created) error {
	left := []string{}
	if err := w.peer.Call(r.Context(), r.Method, session.path+"/window", nil, nil, &left); err != nil {
		return err
	}
	if len(left) == 0 {
		w.release("its client closed the last window")
	}
	webdriver.Reply(out, http.StatusOK, left)
	return nil
}

// look is a screen.Camera.
func (w *webDriver) look(ctx context.Context) (still screen.Still, err error) {
	session := w.created.Load()
	if session == nil {
		return still, errors.New("is not open yet")
	}
	if !wait.Send(ctx, w.inTurn, struct{}{}) {
		return still, errors.New("does not answer: a command of its client holds it")
	}
	defer func() { <-w.inTurn }()
	get := func(command string, into any) error {
		return w.peer.Call(ctx, http.MethodGet, session.path+command, nil, nil, into)
	}
	if get("/alert/text", new(any)) == nil { // any other command would dismiss it
		return still, errors.New("does not answer: a dialog holds it")
	}
	if err := cmp.Or(get("/url", &still.URL), get("/title", &still.Title), get("/screenshot", &still.PNG)); err != nil {
		return still, fmt.Errorf("does not answer: %w", err)
	}
	return still, nil
}
