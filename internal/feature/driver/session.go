package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/feature/tunnel"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/caveat"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

const (
	// lastReplyTime is how long a command may go on after a clean end, which it may have caused itself.
	lastReplyTime = 2 * time.Second
	// lastLookTime bounds the wait for the last screenshot of a browser that speaks no CDP.
	lastLookTime = 5 * time.Second
)

// session is a lease that a driver serves. It is the lease's sessions.Scope.
type session struct {
	plan
	end      func(lease.End)
	ctx      context.Context // ends with the lease, whose lease.End is the cause
	cancel   context.CancelCauseFunc
	settled  chan struct{}
	warnings *lease.Warnings

	// Fixed before the grant.
	folders
	process  *process
	handler  http.Handler
	outlet   *tunnel.Outlet
	chromium *chromium        // nil for another browser
	stills   *evidence.Stills // only for another browser
	cleanups []func()

	requests sync.RWMutex // read-locked by each
	commands atomic.Int64
	cpu      atomic.Int64 // of a driver that has a browser as its child, once the lease has ended
}

func newSession(p plan, id string, end func(lease.End)) *session {
	p.spec.ID = id
	s := &session{plan: p, end: end, settled: make(chan struct{}), warnings: &lease.Warnings{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

func (s *session) onDisposed(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// use gives the session a driver that has not started, and folders of which that knows.
func (s *session) use(p *process, own folders) (err error) {
	s.process, s.folders = p, own
	if s.outlet, err = s.service.Network.OutletFor(s.ctx, s.spec, s.warnings.Add, s.dialOwnProxy); err != nil {
		return err
	}
	s.onDisposed(s.outlet.Close)
	if err := os.Mkdir(s.downloads(), 0o700); err != nil || !s.isChromium() {
		return err
	}
	s.chromium, err = newChromium(s)
	return err
}

// open makes the session one that clients can reach. camera is for a browser that is no Chromium, and may be nil.
func (s *session) open(handler http.Handler, camera screen.Camera) {
	s.handler = handler
	s.service.sessions.Store(s.spec.ID, s)
	s.onDisposed(func() { s.service.sessions.Delete(s.spec.ID) })
	s.onDisposed(wait.Background(func(ctx context.Context) {
		if wait.On(ctx, s.process.Done()) && s.ctx.Err() == nil {
			s.service.Log.Warn("a driver exited", "lease", s.spec.ID, "driver", s.driver.name, "output", s.process.Output())
			s.end(s.driverLost())
		}
	}))
	if s.isChromium() {
		return
	}
	s.stills = s.service.Evidence.Stills(s.spec, s.product(), camera)
	s.service.People.Show(s.ctx, s.spec.ID, camera)
	options := s.spec.Options
	options.Context.TimeZone = "" // which its environment has
	if options.Context != (lease.ContextOptions{}) || options.Evidence.Video || options.Evidence.Bodies {
		s.warnings.Add(caveat.LeftOut(s.browser+" speaks no CDP, so these options",
			"--viewport, --user-agent, --locale, --video and --evidence-bodies"))
	}
}

func (s *session) driverLost() lease.End {
	return lease.End{Reason: lease.BrowserLost, Message: "its driver, " + s.driver.name + ", exited"}
}

func (s *session) release(why string) { s.end(lease.End{Reason: lease.Released, Message: why}) }

func (s *session) downloads() string { return filepath.Join(s.disk, "downloads") }

func (s *session) product() string { return strings.TrimSuffix(s.browser+"/"+s.browserVersion, "/") }

// zone is the variable that gives a child of the driver's the worker's time zone.
func (s *session) zone() []string {
	if zone := cmp.Or(s.spec.Options.Context.TimeZone, s.spec.Options.WorkerTimeZone); zone != "" {
		return []string{"TZ=" + zone}
	}
	return nil
}

// dialOwnProxy reaches one that Playwright runs for the session. See server.js.
func (s *session) dialOwnProxy(port uint16) (socketmux.Conn, error) {
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(s.disk, fmt.Sprint("port-", port))})
}

// routeBrowser gives a child of the driver's its way to the network, on a port, and returns the proxy's protocol.
func (s *session) routeBrowser(port uint16, clients *proxyrules.Rules) (proxyrules.Protocol, error) {
	listener, err := s.process.Listen(port)
	if err != nil {
		return "", fmt.Errorf("opening the browser's proxy: %w", err)
	}
	return s.outlet.ServeBrowser(s.ctx, listener.(*net.TCPListener), s.process.Private(), clients), nil
}

// ServeHTTP serves a request whose sender has been found to hold the lease.
func (s *session) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.RLock()
	defer s.requests.RUnlock()
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() {
		if s.ending().Reason == lease.Released {
			wait.For(ctx, lastReplyTime)
		}
		cancel(s.ending())
	})()
	s.handler.ServeHTTP(w, r.WithContext(ctx))
}

func (s *session) ending() lease.End {
	end, _ := lease.EndOf(s.ctx)
	return end
}

// mark takes what a client says of a test.
func (s *session) mark(text []byte) {
	var err error
	switch {
	case !json.Valid(text):
		err = errors.New("it is not JSON")
	case s.chromium != nil:
		s.chromium.mark(text)
	default:
		ctx, cancel := context.WithTimeout(s.ctx, lastLookTime)
		defer cancel()
		err = s.stills.Mark(ctx, text)
	}
	if err != nil {
		s.warnings.Add("a test's mark was left out: " + err.Error())
	}
}

func (s *session) Placement() lease.Placement {
	placement := lease.Placement{Rung: 3, Version: devtools.Version{Product: s.product()}}
	placement.Capabilities.Exclusive = !s.isChromium()
	if placed := s.chromium.scope(); placed != nil {
		placement = placed.Placement()
	} else if s.isChromium() {
		placement.Rung, placement.Capabilities.CDP = 0, true
	}
	placement.Capabilities.Tunnel = s.spec.Options.Tunnel
	placement.Notices, placement.Warnings = nil, s.warnings
	return placement
}

func (s *session) Usage() lease.Usage {
	if placed := s.chromium.scope(); placed != nil {
		return placed.Usage()
	}
	return lease.Usage{Commands: s.commands.Load(), CPU: time.Duration(s.cpu.Load())}
}

func (s *session) Connect(ctx context.Context) (devtools.Conn, error) {
	if placed := s.chromium.scope(); placed != nil {
		return placed.Connect(ctx)
	}
	return nil, refuse.Unsupported.Errorf("the lease's browser speaks no CDP, or its driver has not launched it yet")
}

func (s *session) End(end lease.End) {
	s.cancel(end)
	if placed := s.chromium.scope(); placed != nil {
		placed.End(end)
	}
}

func (s *session) Settle(ctx context.Context) (warning string) {
	defer close(s.settled)
	if s.stills != nil {
		ctx, cancel := context.WithTimeout(ctx, lastLookTime)
		defer cancel()
		s.stills.End(ctx, s.ending())
		s.cpu.Store(int64(s.process.cpu()))
	}
	if placed := s.chromium.lastScope(); placed != nil {
		placed.End(s.ending())
		return placed.Settle(ctx)
	}
	return ""
}

func (s *session) Dispose(ctx context.Context) error {
	s.requests.Lock()
	cleanups := s.cleanups
	s.cleanups = nil
	s.requests.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	if placed := s.chromium.lastScope(); placed != nil {
		return placed.Dispose(ctx)
	}
	return nil
}
