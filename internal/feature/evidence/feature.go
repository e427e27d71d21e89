// Package evidence keeps what a lease's pages did, for when its worker can no longer tell: their console, a HAR file,
// their lives, last screenshots and a video. A recording stays in memory until the lease has ended, so one that is not
// kept costs no disk, and every secret is known before anything is written.
package evidence

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os/exec"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Config says how leases are recorded.
type Config struct {
	Store    *Store
	Memory   int64 // for all recordings together
	MaxBody  int64
	MaxVideo int64
	FFmpeg   string // a path, or a name in PATH
	Scratch  string // the folder in which videos grow
	Log      *slog.Logger
}

// Recordings are those of the running leases.
type Recordings struct {
	config Config
	budget *activity.Budget
	byID   sync.Map // of *activity.Recorder
}

// New starts no work: a lease without evidence costs nothing.
func New(config Config) *Recordings {
	return &Recordings{config: config, budget: &activity.Budget{Limit: config.Memory}}
}

// Feature records the leases that ask for evidence.
func (r *Recordings) Feature() pool.Feature {
	return pool.Feature{Prepare: func(request *pool.Request) (pool.Join, error) { return r.join, r.check(request) }}
}

// Of returns a running lease's recorder, or nil if it has none.
func (r *Recordings) Of(id string) *activity.Recorder {
	found, _ := r.byID.Load(id)
	recorder, _ := found.(*activity.Recorder)
	return recorder
}

func (r *Recordings) check(request *pool.Request) error {
	switch options := request.Options.Evidence; {
	case options.Mode == "" && (options.Video || options.Bodies):
		return refuse.Invalid.Errorf("--video and --evidence-bodies add to a lease's evidence: " +
			"add --evidence on-failure or --evidence always")
	case options.Mode != "" && options.Mode != lease.OnFailure && options.Mode != lease.Always:
		return refuse.Invalid.Errorf("this broker does not know the evidence mode %s", options.Mode)
	case options.Video:
		if _, err := exec.LookPath(r.config.FFmpeg); err != nil {
			return refuse.Unsupported.Errorf("--video needs ffmpeg on the broker's host, and the broker finds none: " +
				"install it there, name it with the broker's --ffmpeg-path, or leave out --video")
		}
	}
	return nil
}

func (r *Recordings) join(ctx context.Context, l *pool.Lease) error {
	wanted := l.Options.Evidence
	if wanted.Mode == "" {
		return nil
	}
	options := activity.Options{Budget: r.budget, SharedSessions: l.Browser.Backend == attach.BackendExtension}
	if wanted.Bodies {
		options.MaxBody = r.config.MaxBody
	}
	recorder, err := activity.Record(ctx, l.Scope, options)
	rec := &recording{config: r.config, scope: l.Scope, recorder: recorder, manifest: Manifest{
		ID: l.ID, Tenant: l.Tenant, Labels: l.Options.Labels, Browser: l.Placement.Version.Product, Options: wanted,
		Started: time.Now(),
	}}
	recorder.Note("granted", l.ID)
	if wanted.Video && err == nil {
		rec.video = startVideo(rec.scope, recorder.Active, r.config)
	}
	r.byID.Store(l.ID, recorder)
	l.Scope.Use(scope.Hooks{
		BeforeClose: func(ctx context.Context, closing scope.Closing) error {
			rec.beforeClose(ctx, closing)
			if !closing.Final {
				return nil
			}
			// The worker can fetch the evidence once it hears of the end. Losing that is no fault of the lease's.
			if err := rec.save(); err != nil {
				r.config.Log.Error("a lease's evidence was not stored", "lease", l.ID, "tenant", l.Tenant, "error", err)
				l.Warn("the lease's evidence was not stored: " + plainCause(err))
			}
			return nil
		},
		Disposed: func() {
			r.byID.Delete(l.ID)
			rec.close()
		},
	})
	return err
}

// plainCause keeps the host's paths from the worker.
func plainCause(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "in the broker's data folder: " + failure.Err.Error()
	}
	return "the broker's log has the cause"
}
