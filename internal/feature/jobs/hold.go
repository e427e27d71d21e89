package jobs

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	// silenceLimit ends the stream of a worker that has frozen, or whose link has.
	silenceLimit = 30 * time.Second
	// comebackTime is how long a job keeps its slots after its stream has broken.
	comebackTime = 3 * time.Second
	// refreshInterval paces the writes of a record in which nothing has changed, and countInterval those with new counts.
	refreshInterval = 10 * time.Second
	countInterval   = time.Second

	minRequestIDBytes, maxCommandBytes = 16, 1024
)

var (
	errReplaced = refuse.ConnectionClosed.Errorf("another stream has taken the job over")
	errSilent   = refuse.ConnectionClosed.Errorf("nothing was heard from the job's worker for %s", silenceLimit)
	errStopping = refuse.Draining.Errorf("the broker has stopped")
)

// hold is one HoldJob stream.
type hold struct {
	service
	*server.Lifeline[pb.HoldJobRequest, pb.HoldJobResponse]
	stream   pb.JobService_HoldJobServer
	name     string // in the record, so that a stream that has been replaced writes no more
	replace  func()
	replaced chan struct{}
	done     chan struct{}

	job     *pb.Job
	written time.Time
	counted time.Time // until when its slots are in the usage
	warned  bool
}

// idOf needs no table, so a job keeps its id across replicas and restarts, and only its worker can take it up.
func idOf(tenant, requestID string) string {
	sum := sha256.Sum256([]byte(tenant + "\x00" + requestID))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:12])
}

func checkStart(start *pb.StartJob) error {
	switch {
	case start == nil:
		return refuse.Invalid.Errorf("the first message on HoldJob must be start")
	case len(start.GetRequestId()) < minRequestIDBytes:
		return refuse.Invalid.Errorf("request_id must be random, and have %d bytes or more", minRequestIDBytes)
	case start.GetSlots() < 0:
		return refuse.Invalid.Errorf("slots %d is negative", start.GetSlots())
	case len(start.GetCommand()) > maxCommandBytes:
		return refuse.Invalid.Errorf("the command has %d bytes; the limit is %d", len(start.GetCommand()), maxCommandBytes)
	}
	return nil
}

func (s service) HoldJob(stream pb.JobService_HoldJobServer) error {
	line, first, err := server.OpenLifeline(s.host, stream)
	if err != nil {
		return err
	}
	defer line.Close()
	start := first.GetStart()
	if err := checkStart(start); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	h := &hold{service: s, Lifeline: line, stream: stream, name: rand.Text()}
	h.replaced, h.done = make(chan struct{}), make(chan struct{})
	h.replace = func() {
		close(h.replaced)
		cancel()
	}
	defer close(h.done)
	tenant := auth.From(ctx).Tenant
	id := idOf(tenant, start.GetRequestId())

	// Before an earlier stream lets go of the slots, so that nobody else gets them in between.
	var slots *sessions.Slots
	if known, _ := s.store.read(tenant, id); known.GetStartTime() != nil {
		slots = s.host.Leases().Restore(tenant, lease.Options{JobID: id, Labels: known.GetLabels()}, int(known.GetSlots()))
		defer slots.Release()
	}
	leave := h.takeOver(s.store.folder(tenant, id))
	defer leave()
	h.job, _ = s.store.read(tenant, id)
	switch {
	case h.job == nil:
		h.job = &pb.Job{
			Id: id, Tenant: tenant, Labels: start.GetLabels(), Command: start.GetCommand(), Slots: max(1, start.GetSlots()),
			CreateTime: timestamppb.Now(),
		}
	case h.job.ExitCode != nil:
		return h.send()
	}
	if slots == nil {
		grant, err := h.await(ctx, first)
		if grant.Slots != nil {
			defer grant.Slots.Release()
		}
		if err != nil {
			return err
		} else if grant.Elsewhere {
			h.disown()
			leave() // a later stream need not wait for one that only relays
			return line.Relay()
		}
	}
	return h.run()
}

// takeOver waits until an earlier stream of the job, which may not know that it is cut, has left.
func (h *hold) takeOver(key string) (leave func()) {
	if earlier, found := h.store.holds.Swap(key, h); found {
		earlier.(*hold).replace()
		<-earlier.(*hold).done
	}
	return func() { h.store.holds.CompareAndDelete(key, h) }
}

// save does its best: a full disk costs the record, and never the job.
func (h *hold) save() {
	_, r := h.store.read(h.job.GetTenant(), h.job.GetId())
	if !h.written.IsZero() && r.Holder != "" && r.Holder != h.name {
		return // another replica has the job now
	}
	h.written = time.Now()
	if err := h.store.write(h.job, h.name); err != nil && !h.warned {
		h.warned = true
		h.store.log.Error("a job's record was not stored", "job", h.job.GetId(), "tenant", h.job.GetTenant(), "error", err)
	}
}

func (h *hold) send() error {
	return h.stream.Send(&pb.HoldJobResponse{
		Job: proto.CloneOf(h.job), WebUrl: h.urlOf(h.stream.Context(), h.job), Drivers: h.host.Drivers(),
	})
}
