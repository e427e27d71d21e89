package driver

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/standin"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/fileagent"
	"github.com/browserbroker/browserbroker/internal/wire/link"
	"github.com/browserbroker/browserbroker/internal/wire/marks"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// exitNotice is how soon after a browser's pipe has closed its driver must be seen to exit, if that was the cause.
const exitNotice = 250 * time.Millisecond

// chromium plays `brokerctl run` for one session's driver. It is the standin.Lease of that driver's one launch.
type chromium struct {
	session    *session
	host       *standin.Host
	serveFiles func(link.Messages[pb.FilesRequest, pb.FilesResponse]) error

	launching sync.Mutex // held while the lease is being placed, and guards these
	observe   func(command []byte)
	cleanups  []func()

	refused context.Context // ends when the launch fails, with the reason as its cause
	refuse  context.CancelCauseFunc

	mu     sync.Mutex
	placed sessions.Scope
	conn   *marks.Conn // the driver's
	early  []byte      // a mark that came before that
}

func newChromium(s *session) (c *chromium, err error) {
	c = &chromium{session: s}
	c.refused, c.refuse = context.WithCancelCause(context.Background())
	c.host, err = standin.Start(standin.Config{
		Dir: s.given, Disk: s.disk, Borrow: s.spec.Options.Borrow, Acquire: c.launch,
		Version: func(context.Context, string) (string, error) { return s.browserVersion, nil },
		Notice:  func(text string) { c.refuse(refuse.Unsupported.Errorf("%s", text)) },
	})
	if err != nil {
		return nil, err
	}
	s.onDisposed(func() {
		c.host.Close()
		for _, cleanup := range slices.Backward(c.cleanups) {
			cleanup()
		}
	})
	serve, dismiss := s.service.Files.ForDriver(s.spec)
	c.serveFiles, c.cleanups = serve, []func(){dismiss}
	return c, nil
}

// scope is nil until the driver has launched its browser. c may be nil.
func (c *chromium) scope() sessions.Scope {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.placed
}

// lastScope is scope for a lease that has ended. It waits for a launch that is under way.
func (c *chromium) lastScope() sessions.Scope {
	if c != nil {
		c.launching.Lock()
		defer c.launching.Unlock()
	}
	return c.scope()
}

// obstacle is why the launch failed, if it has. The driver only knows that the browser has exited. c may be nil.
func (c *chromium) obstacle() error {
	if c == nil {
		return nil
	}
	return context.Cause(c.refused)
}

func (c *chromium) launch(ctx context.Context, launch standin.Launch) (standin.Lease, error) {
	c.launching.Lock()
	defer c.launching.Unlock()
	s := c.session
	if c.scope() != nil || s.ctx.Err() != nil {
		return nil, refuse.Limit.Errorf("a session has one browser")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()

	spec := s.spec
	options := &spec.Options
	options.LaunchFlags, options.BrowserKind, options.Files = launch.Flags, launch.Kind, true
	options.Exclusive, options.DownloadFolder = options.Exclusive || launch.Exclusive, s.downloads()
	options.ProfileFolder, options.DiscardProfileChanges = launch.ProfileFolder, true
	if major := builds.Major(s.browserVersion); major > 0 && options.Browser == "" {
		options.Browser = strconv.Itoa(major) // that which the driver fits
	}
	err := c.lendDisk(ctx, *options)
	if err == nil {
		err = c.place(ctx, spec)
	}
	if err != nil {
		c.refuse(err)
		return nil, err
	}
	return c, nil
}

// lendDisk makes the session's folder the disk of the lease's worker.
func (c *chromium) lendDisk(ctx context.Context, options lease.Options) (err error) {
	s := c.session
	stream := func(ctx context.Context, use func(fileagent.Stream) error) error {
		stream, stop := link.Loop(ctx, c.serveFiles)
		defer stop()
		return use(stream)
	}
	config := fileagent.Config{
		Dir: s.disk, Disk: s.disk, DownloadFolder: options.DownloadFolder, LaunchFlags: options.LaunchFlags,
		Warn: s.warnings.Add, Keep: stream,
		Carry: func(ctx context.Context, use func(fileagent.Stream) error) { _ = stream(ctx, use) }, // the task has its error
	}
	if options.ProfileFolder != "" {
		if config.Profile, err = fileagent.OpenProfile(ctx, options.ProfileFolder, s.warnings.Add); err != nil {
			return err
		}
	}
	agent := fileagent.Start(config)
	c.observe, c.cleanups = agent.Observe, append(c.cleanups, config.Profile.Close, agent.Stop)
	return nil
}

// place waits for a browser with room. The lease has had its turn in the queue.
func (c *chromium) place(ctx context.Context, spec lease.Spec) error {
	s, pool := c.session, c.session.service.Pool
	plan, err := pool.Prepare(spec)
	for err == nil {
		_, changed := pool.Room()
		if plan.Blocked() == nil {
			if err = c.try(ctx, plan); !errors.Is(err, refuse.NoBrowser) {
				break
			}
		}
		wait.On(ctx, changed)
		err = context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	placement := c.scope().Placement()
	for _, notice := range placement.Notices {
		s.warnings.Add(notice)
	}
	c.cleanups = append(c.cleanups, wait.Background(func(ctx context.Context) {
		for told := 0; ctx.Err() == nil; {
			texts, added := placement.Warnings.After(told)
			for _, text := range texts {
				s.warnings.Add(text)
			}
			told += len(texts)
			wait.On(ctx, added)
		}
	}))
	return nil
}

// try lets only the attempt that succeeds end the lease.
func (c *chromium) try(ctx context.Context, plan sessions.Plan) error {
	s := c.session
	attempt, endAttempt := context.WithCancelCause(context.Background())
	placed, err := plan.Open(ctx, s.spec.ID, func(end lease.End) { endAttempt(end) })
	if err != nil && placed != nil {
		placed.End(lease.End{Reason: lease.Released, Message: "it was never placed"})
		disposing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		_ = placed.Dispose(disposing) // the pool gives up a browser that does not confirm
	}
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.placed = placed
	c.mu.Unlock()
	context.AfterFunc(attempt, func() {
		end, _ := lease.EndOf(attempt)
		s.end(end)
	})
	return nil
}

func (c *chromium) mark(text []byte) {
	c.mu.Lock()
	conn := c.conn
	if conn == nil {
		c.early = text
	}
	c.mu.Unlock()
	if conn != nil {
		_ = conn.Mark(c.session.ctx, text) // the lease has ended
	}
}

// Connect opens the driver's pipe.
func (c *chromium) Connect(ctx context.Context) (devtools.Conn, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn = &marks.Conn{Conn: conn}
	if c.early != nil {
		_ = c.conn.Mark(ctx, c.early) // the driver's first command fails too
	}
	return c.conn, nil
}

func (c *chromium) connect(ctx context.Context) (devtools.Conn, error) {
	conn, err := c.session.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return observed{conn, c.observe}, nil
}

// observed shows each command to the agent of the session's disk, and keeps a panic to its connection.
type observed struct {
	devtools.Conn
	observe func(command []byte)
}

func (o observed) Send(ctx context.Context, command []byte) error {
	o.observe(command)
	err := contain.Run(func() error { return o.Conn.Send(ctx, command) })
	if errors.Is(err, contain.ErrPanic) {
		_ = o.Close()
	}
	return err
}

func (c *chromium) Endpoint() devtools.Endpoint {
	return devtools.Endpoint{
		Path: "/session/" + c.session.spec.ID + "/se/cdp", Connect: c.connect,
		Version: func(context.Context) (devtools.Version, error) { return c.session.Placement().Version, nil },
	}
}

func (c *chromium) Grant() *pb.Grant { return &pb.Grant{Reused: c.session.Placement().Reused} }

func (c *chromium) Done() <-chan struct{} { return c.session.ctx.Done() }

func (c *chromium) Err() error { return context.Cause(c.session.ctx) }

func (c *chromium) SaveTime() time.Duration { return 0 }

// Release follows the driver's closing of its browser.
func (c *chromium) Release(context.Context) error {
	if !wait.AtMost(exitNotice, c.Done()) {
		c.session.release("its driver closed the browser")
	}
	return nil
}
