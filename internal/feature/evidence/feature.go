// Package evidence keeps what a lease's pages did, for when its worker can no longer tell: their console, a HAR file,
// their lives, last screenshots and a video. It is kept by test where a client marks its tests. A recording stays in
// memory until its test or its lease has ended, apart from a checkpoint for the case that the broker is killed.
package evidence

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os/exec"
	"sync"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/wire/marks"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Config says how leases are recorded.
type Config struct {
	Store    *Store
	Memory   int64 // for all recordings together
	MaxBody  int64
	MaxVideo int64
	FFmpeg   string // a path, or a name in PATH
	Dir      string // for the checkpoints and the videos of running leases
	// Report is told of each attempt that a client of a job has marked.
	Report func(tenant, jobID string, attempt *pb.TestAttempt)
	Log    *slog.Logger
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
	listener := &markListener{report: func(*pb.TestAttempt) {}}
	if job := l.Options.JobID; job != "" {
		listener.report = func(attempt *pb.TestAttempt) { r.config.Report(l.Tenant, job, attempt) }
	}
	l.Scope.Use(scope.Hooks{Observe: map[string]scope.Rule{marks.Method: listener.hear}})
	wanted := l.Options.Evidence
	if wanted.Mode == "" {
		return nil
	}
	options := activity.Options{Budget: r.budget, SharedSessions: l.Browser.Backend == attach.BackendExtension}
	if wanted.Bodies {
		options.MaxBody = r.config.MaxBody
	}
	recorder, err := activity.Record(ctx, l.Scope, options)
	rec := startRecording(r.config, l, recorder)
	listener.recording = rec
	r.byID.Store(l.ID, recorder)
	l.Scope.Use(scope.Hooks{
		BeforeClose: func(ctx context.Context, closing scope.Closing) error {
			rec.beforeClose(ctx, closing)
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
