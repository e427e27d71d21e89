package evidence

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// recording is one lease's evidence in the making.
type recording struct {
	config   Config
	scope    scope.Access
	warn     func(text string)
	recorder *activity.Recorder
	manifest Manifest // what all its parts have in common
	album    album
	films    *films
	folder   *runningFolder
	stop     func() // the video's stream and the checkpoints

	// closing is read-locked while pages are being closed or a test is being stored. The lease's end waits for that.
	closing sync.RWMutex

	mu      sync.Mutex
	test    *pb.TestAttempt // that has begun and not ended, if a client has said so
	passing bool
	marked  time.Time // when a test last ended
	stored  int       // tests
}

func startRecording(config Config, l *pool.Lease, recorder *activity.Recorder) *recording {
	r := &recording{
		config: config, scope: l.Scope, warn: l.Warn, recorder: recorder,
		folder: &runningFolder{parent: config.Dir, name: l.ID}, manifest: newManifest(l.Spec, l.Placement.Version.Product),
	}
	recorder.Note("granted", l.ID)
	tasks := []func(context.Context){r.keepCheckpoints}
	if l.Options.Evidence.Video {
		r.films = &films{config: config, byContext: l.Options.JobID != "", folder: r.folder.open, growing: map[int]*video{}}
		tasks = append(tasks, r.film)
	}
	r.stop = wait.Background(tasks...)
	return r
}

func (r *recording) film(ctx context.Context) {
	r.scope.Contain(func() {
		screen.Follow(ctx, r.scope, screen.Stream{
			MaxWidth: videoWidth, MaxHeight: videoHeight, Choose: r.recorder.Active,
			Show: func(f screen.Frame) { r.films.show(r.recorder.Origin(f.PageID), f.JPEG) },
		})
	})
}

// wanted reports whether the evidence may still be kept.
func (r *recording) wanted() bool {
	end, ended := lease.EndOf(r.scope.Context())
	return !ended || mayBeKept(r.manifest.Options, end.Reason == lease.Released)
}

func mayBeKept(options lease.EvidenceOptions, cleanEnd bool) bool {
	return !cleanEnd || options.Mode == lease.Always || options.AwaitExitCode
}

func (r *recording) beforeClose(ctx context.Context, closing scope.Closing) {
	if closing.Final {
		r.stop()
	}
	if !r.wanted() {
		return
	}
	r.mu.Lock()
	passing := r.passing && r.manifest.Options.Mode != lease.Always && !closing.Final
	r.mu.Unlock()
	r.closing.RLock()
	r.lookLast(ctx, func(id string) bool { return slices.Contains(closing.Pages, id) }, !passing)
	r.closing.RUnlock()
	if closing.Final {
		r.storeRest() // the worker can fetch the evidence once it hears of the end
		return
	}
	for _, id := range closing.Contexts {
		r.films.end(r.recorder.EndContext(id))
	}
}

// beginTest names what is recorded from now on, in case the lease ends before the test does. r may be nil.
func (r *recording) beginTest(attempt *pb.TestAttempt, passing bool) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	attempt.StartTime = timestamppb.Now()
	if r.test.GetTestId() == attempt.GetTestId() {
		attempt.StartTime = r.test.GetStartTime()
	}
	r.test, r.passing = attempt, passing
}

// endTest stores or drops what came before the mark c: in its page's context, or else in the whole lease. It completes
// the attempt, whose error it masks by all that the lease knows. r may be nil.
func (r *recording) endTest(attempt *pb.TestAttempt, errorText string, c *scope.Command) {
	if r == nil {
		return
	}
	r.closing.RLock()
	defer r.closing.RUnlock()
	if _, ended := lease.EndOf(r.scope.Context()); ended {
		return
	}
	number := activity.AllContexts
	if !c.OnBrowser() {
		number = r.recorder.Context(c.ContextID)
	}
	keep := Failed(attempt.GetOutcome()) || r.manifest.Options.Mode == lease.Always
	p := &part{Manifest: r.manifest}
	if keep {
		ctx, cancel := context.WithTimeout(r.scope.Context(), scope.CloseDeadline)
		defer cancel()
		r.lookLast(ctx, func(id string) bool { return r.recorder.Origin(id).In(number) }, true)
		p.log = r.recorder.Take(context.Background(), number, activity.Title{Title: errorText})
		attempt.Error = clipError(p.log.Titles[0].Title)
		keep = len(p.log.Pages) > 0 // or the test has used another browser, or none
	} else {
		r.recorder.Drop(context.Background(), number)
	}
	r.addMedia(p, number)
	defer closeVideos(p.videos)

	r.mu.Lock()
	attempt.StartTime = r.test.GetStartTime()
	r.test, r.passing, r.marked = nil, false, time.Now()
	if keep {
		r.label(p, attempt)
	}
	r.mu.Unlock()
	if keep {
		r.store(p)
	}
}

// label makes a part a test's. It needs mu.
func (r *recording) label(p *part, attempt *pb.TestAttempt) {
	r.stored++
	p.ID, p.Attempt = fmt.Sprint(p.LeaseID, "-t", r.stored), &Attempt{proto.CloneOf(attempt)}
	p.Started, p.Ended = p.firstTime(attempt.GetStartTime()), time.Now()
}

// addMedia moves a context's pictures and videos to a part.
func (r *recording) addMedia(p *part, context int) {
	p.pictures, p.droppedPictures = r.album.of(context)
	r.album.forget(context)
	p.videos, p.videoErr = r.films.take(context)
}

// storeRest follows the lease's end.
func (r *recording) storeRest() {
	r.closing.Lock()
	defer r.closing.Unlock()
	defer r.folder.close()
	end, _ := lease.EndOf(r.scope.Context())
	r.recorder.Note("ended", string(end.Reason)+": "+end.Message)
	rest := &part{Manifest: r.manifest, log: r.recorder.Log(context.Background())}
	rest.Ended, rest.Reason, rest.Message = time.Now(), end.Reason, end.Message
	if end.Reason == lease.BrowserLost {
		rest.note("the pages that were open have no screenshot, since the browser was lost")
	}
	r.addMedia(rest, activity.AllContexts)
	defer closeVideos(rest.videos)

	parts := []*part{rest}
	r.mu.Lock()
	switch {
	case r.test != nil && len(rest.log.Pages) == 0 && end.Reason == lease.Released:
		parts = nil
	case r.test != nil:
		r.label(rest, r.test)
	case rest.JobID != "":
		parts = rest.byContext(!r.marked.IsZero())
	}
	r.mu.Unlock()
	for _, p := range parts {
		r.store(p)
	}
}

// store only warns, since losing evidence is no fault of the lease's.
func (r *recording) store(p *part) {
	err := r.config.Store.save(&p.Manifest, func(dir string) error {
		if err := p.write(dir); err != nil {
			return err
		}
		if problem := p.writeVideos(dir); problem != nil {
			r.config.Log.Warn("a lease's video is missing or cut short", "lease", p.LeaseID, "error", problem)
		}
		return nil
	})
	if err != nil {
		r.config.Log.Error("a lease's evidence was not stored", "lease", p.LeaseID, "tenant", p.Tenant, "error", err)
		r.warn("the lease's evidence was not stored: " + plainCause(err))
	}
}

func (r *recording) close() {
	r.stop()
	left, _ := r.films.take(activity.AllContexts)
	closeVideos(left)
	r.folder.close()
	r.recorder.Close()
}
