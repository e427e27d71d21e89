// Package files lets a browser on the broker's host use a worker's files. Uploads are fetched into a staging folder of
// the lease's before the browser hears of them, and downloads are sent on from there before a client does.
package files

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/wire/link"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Limits bound what a lease may stage, in bytes.
type Limits struct {
	File  int64 // one upload or download
	Lease int64 // all that is staged at one time
}

// Service is the broker's end of all leases' files.
type Service struct {
	limits Limits
	dir    *scratch.Dir // for attached browsers
	onFull func()
	log    *slog.Logger

	launchedSees atomic.Bool // launched browsers are all one program, so one answer does for them
	serial       atomic.Int64
	workers      sync.Map // *worker by lease id
}

// Open makes the staging folder inside parent. onFull is called for each transfer that a full disk fails.
func Open(parent string, limits Limits, onFull func(), log *slog.Logger) (*Service, error) {
	dir, err := scratch.Open(parent)
	if err != nil {
		return nil, err
	}
	return &Service{limits: limits, dir: dir, onFull: onFull, log: log}, nil
}

// Close removes the staging folder.
func (s *Service) Close() {
	if err := s.dir.Close(); err != nil {
		s.log.Warn("removing the staging folder", "error", err)
	}
}

// Feature gives browsers and leases their files.
func (s *Service) Feature() pool.Feature {
	return pool.Feature{Connected: s.connected, Furnish: s.furnish, Join: s.join}
}

func (s *Service) connected(ctx context.Context, browser *pool.Browser) error {
	if browser.Launched() && s.launchedSees.Load() {
		browser.Capabilities.Files = true
		return nil
	}
	err := probe(ctx, browser, s.newPath(browser, "probe"))
	if ctx.Err() != nil || browser.Context().Err() != nil {
		return err
	}
	browser.Capabilities.Files = err == nil
	if err != nil {
		s.log.Info("no uploads or downloads: the browser cannot read the staging folder (--staging-dir)",
			"browser", browser.ID, "folder", s.dir.Path(), "cause", err)
	} else if browser.Launched() {
		s.launchedSees.Store(true)
	}
	return nil
}

func (s *Service) newPath(browser *pool.Browser, kind string) string {
	return filepath.Join(cmp.Or(browser.Staging, s.dir.Path()), fmt.Sprint(kind, "-", s.serial.Add(1)))
}

func (s *Service) join(ctx context.Context, l *pool.Lease) error {
	id, log := l.ID, s.log.With("lease", l.ID)
	staged := s.newStaging(s.newPath(l.Browser, "lease"), l.ID)
	down := &downloadStore{staging: staged, log: log, unable: errNoWorker, running: map[string]*download{}}
	hooks := scope.Hooks{Downloads: down, Disposed: staged.remove}
	l.Placement.Capabilities.Files = l.Options.Files && l.Browser.Capabilities.Files
	if l.Options.Files {
		w := s.workerOf(l.Spec)
		down.worker, down.unable = w, nil
		if !l.Browser.Capabilities.Files {
			down.unable = errElsewhere
		}
		up := &uploads{worker: w, staging: staged, unable: down.unable}
		hooks.Serve = up.rules()
		if l.NeedsHome && l.Launch.MustConfine {
			hooks.Serve["Extensions.loadUnpacked"] = up.loadUnpacked
		}
		if down.unable == nil && !l.Options.Borrow && !l.Browser.Capabilities.FileURLs {
			urls := newFileURLs(up, l)
			down.fileURLs, hooks.OpenFiles = up, func(context.Context) error { return urls.open() }
			l.Placement.Capabilities.FileURLs = true
		}
		hooks.Disposed = func() {
			s.dismiss(id)
			staged.remove()
		}
	}
	l.Scope.Use(hooks)
	if l.NeedsHome && l.Launch.MustConfine && hooks.OpenFiles != nil { // an extension opens pages by itself
		return hooks.OpenFiles(ctx)
	}
	return nil
}

// workerOf returns a lease's, which a home has before its browser.
func (s *Service) workerOf(spec lease.Spec) *worker {
	w, _ := s.workers.LoadOrStore(spec.ID, newWorker(spec.Options.TTL))
	return w.(*worker)
}

// dismiss leaves a driver's worker, since another browser may be tried for its lease.
func (s *Service) dismiss(leaseID string) {
	if w, had := s.workers.Load(leaseID); had && !w.(*worker).driven && s.workers.CompareAndDelete(leaseID, w) {
		close(w.(*worker).dismissed)
	}
}

// Why a lease has no files.
var (
	errNoWorker = refuse.Unsupported.Errorf("the lease has no Files stream to its worker's disk: " +
		"connect through brokerctl or the SDK")
	errElsewhere = refuse.Unsupported.Errorf("the browser does not see the broker's disk, so it has no files " +
		"capability: use a browser on the broker's host, or share the broker's --staging-dir with it")
)

type filesStream = link.Messages[pb.FilesRequest, pb.FilesResponse]

// Serve serves one Files stream, whose first message has been checked.
func (s *Service) Serve(leaseID string, stream filesStream) error {
	return s.serve(leaseID, stream, false)
}

// ForDriver prepares for a lease whose files are on its driver's disk. It returns the way to serve that disk's streams.
func (s *Service) ForDriver(spec lease.Spec) (serve func(filesStream) error, dismiss func()) {
	w := newWorker(spec.Options.TTL)
	w.forWorker, w.driven = spec.Options.Files, true
	s.workers.Store(spec.ID, w)
	serve = func(stream filesStream) error { return s.serve(spec.ID, stream, true) }
	return serve, func() {
		s.workers.Delete(spec.ID)
		close(w.dismissed)
	}
}

func (s *Service) serve(leaseID string, stream filesStream, ofDriver bool) error {
	w, ok := s.workers.Load(leaseID)
	if !ok {
		return refuse.Invalid.Errorf("the lease was not acquired with options.files, or has ended")
	}
	return w.(*worker).serve(stream, ofDriver)
}
