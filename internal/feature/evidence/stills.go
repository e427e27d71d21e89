package evidence

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
)

// Stills is the evidence of a lease whose browser speaks no CDP: a last screenshot for each test, and for the lease.
type Stills struct {
	config   Config
	manifest Manifest
	camera   screen.Camera // may be nil

	inTurn sync.Mutex
	test   *pb.TestAttempt // that has begun and not ended
	stored int
	marked bool
}

// Stills starts a lease's.
func (r *Recordings) Stills(spec lease.Spec, browser string, camera screen.Camera) *Stills {
	return &Stills{config: r.config, manifest: newManifest(spec, browser), camera: camera}
}

// Mark hears what a client says of a test.
func (s *Stills) Mark(ctx context.Context, text []byte) error {
	said, attempt, err := readMark(text)
	if err != nil {
		return err
	}
	s.inTurn.Lock()
	defer s.inTurn.Unlock()
	attempt.StartTime = timestamppb.Now()
	if s.test.GetTestId() == attempt.GetTestId() {
		attempt.StartTime = s.test.GetStartTime()
	}
	s.test = attempt
	if !said.Ended() {
		return nil
	}
	attempt.EndTime = timestamppb.Now()
	if mode := s.manifest.Options.Mode; mode == lease.Always || mode != "" && Failed(attempt.GetOutcome()) {
		s.store(ctx, lease.End{})
	}
	s.test, s.marked = nil, true
	return nil
}

// End is called while the browser still runs.
func (s *Stills) End(ctx context.Context, end lease.End) {
	s.inTurn.Lock()
	defer s.inTurn.Unlock()
	options, clean := s.manifest.Options, end.Reason == lease.Released
	allTold := clean && s.marked && s.test == nil
	if options.Mode != "" && !allTold && mayBeKept(options, clean) {
		s.store(ctx, end)
	}
}

func (s *Stills) store(ctx context.Context, end lease.End) {
	p := &part{Manifest: s.manifest}
	p.Ended, p.Reason, p.Message = time.Now(), end.Reason, end.Message
	if s.test != nil {
		s.stored++
		p.ID, p.Attempt = fmt.Sprint(p.LeaseID, "-t", s.stored), &Attempt{proto.CloneOf(s.test)}
		p.Started = s.test.GetStartTime().AsTime()
	}
	p.note("this browser speaks no CDP, so there is no console and there are no requests")
	if s.camera != nil {
		still, err := s.camera(ctx)
		page := activity.Origin{Number: 1}
		taken := picture{page: page, time: time.Now(), err: err}
		if err == nil {
			taken.jpeg, taken.err = still.In(screen.JPEG)
		}
		p.pictures = []picture{taken}
		p.log.Pages = []activity.Page{{Origin: page, URL: activity.Title{URL: still.URL}.Masked(nil).URL}}
	}
	if err := s.config.Store.save(&p.Manifest, p.write); err != nil {
		s.config.Log.Error("a lease's evidence was not stored", "lease", p.LeaseID, "tenant", p.Tenant, "error", err)
	}
}
