package jobs

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"os"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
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
	h := &hold{service: s, Lifeline: line, stream: stream, name: rand.Text(), replaced: make(chan struct{}), done: make(chan struct{})}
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
		slots = s.host.Leases().Restore(tenant, id, int(known.GetSlots()))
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

func (h *hold) await(ctx context.Context, first *pb.HoldJobRequest) (sessions.Grant, error) {
	start := first.GetStart()
	request := sessions.Request{
		RequestID: start.GetRequestId(), Slots: int(h.job.GetSlots()),
		Options: lease.Options{JobID: h.job.GetId(), Labels: start.GetLabels()},
	}
	if wait := start.GetMaxWait(); wait != nil {
		request.MaxWait = new(wait.AsDuration())
	}
	grant, err := h.Await(ctx, server.Waiting[pb.HoldJobRequest, pb.HoldJobResponse]{
		Request: request, First: first, Answer: h.answerQueued,
		Queued: func(position int) error {
			h.job.State, h.job.QueuePosition = pb.JobState_JOB_STATE_QUEUED, int32(position)
			h.job.EndTime, h.job.Message = nil, ""
			h.saveQueued()
			return h.send()
		},
		Progress: func(response *pb.HoldJobResponse) (int, bool) {
			return int(response.GetJob().GetQueuePosition()), response.GetJob().GetStartTime() != nil
		},
	})
	noRoom := errors.Is(err, refuse.WaitLimit) || errors.Is(err, refuse.QueueFull)
	switch {
	case err == nil || h.Forwarded():
	case noRoom:
		h.store.usage.add(h.job, amounts{WaitSeconds: time.Since(h.job.GetCreateTime().AsTime()).Seconds()})
		h.end(err.Error())
	case h.job.GetState() == pb.JobState_JOB_STATE_QUEUED && ctx.Err() != nil:
		h.end("its worker left the queue")
	case h.job.GetState() == pb.JobState_JOB_STATE_QUEUED:
		h.end(err.Error())
	}
	return grant, err
}

// saveQueued leaves the record to the replica that the worker has called.
func (h *hold) saveQueued() {
	if !h.Forwarded() && h.job.GetState() == pb.JobState_JOB_STATE_QUEUED {
		h.save()
	}
}

func (h *hold) answerQueued(request *pb.HoldJobRequest) error {
	if request.GetMessage() != nil {
		return refuse.Invalid.Errorf("a job that has not started may send only signs of life")
	}
	if time.Since(h.written) >= refreshInterval {
		h.saveQueued()
	}
	return h.stream.Send(&pb.HoldJobResponse{})
}

// run follows a job that has its slots.
func (h *hold) run() error {
	job := h.job
	if job.GetStartTime() == nil {
		job.StartTime = timestamppb.Now()
		h.store.usage.add(job, amounts{Jobs: 1, WaitSeconds: time.Since(job.GetCreateTime().AsTime()).Seconds()})
	}
	job.State, job.Replica, job.QueuePosition, job.EndTime, job.Message = pb.JobState_JOB_STATE_RUNNING, h.host.Replica(), 0, nil, ""
	h.written = time.Time{} // the record is this stream's, whoever has written it meanwhile
	h.save()
	tests := h.store.newTally(job)
	err := h.send()
	if err == nil {
		err = h.listen(tests)
	}
	if err == nil || errors.Is(err, errStopping) || errors.Is(err, errReplaced) {
		return err
	}
	heard := time.Now()
	if h.awaitComeback() {
		return err
	}
	tests.update()
	tests.link(h.store.evidence.OfJob(job))
	job.Tests = tests.counts()
	giveUp(job, heard, "its worker went away without an exit code")
	h.save()
	return err
}

// awaitComeback reports whether the job is no longer this stream's to end.
func (h *hold) awaitComeback() bool {
	select {
	case <-time.After(comebackTime):
		return false
	case <-h.replaced:
	case <-h.host.Stopping():
	}
	return true
}

// listen returns nil once the job has ended.
func (h *hold) listen(tests *tally) error {
	counting, silence := time.NewTicker(countInterval), time.NewTimer(silenceLimit)
	defer counting.Stop()
	defer silence.Stop()
	for {
		select {
		case request := <-h.Requests:
			silence.Reset(silenceLimit)
			if err := h.answer(request, tests); err != nil || h.job.ExitCode != nil {
				return err
			}
		case <-counting.C:
			tests.update()
			before := h.job.GetTests()
			h.job.Tests = tests.counts()
			if !proto.Equal(before, h.job.GetTests()) || time.Since(h.written) >= refreshInterval {
				h.save()
			}
		case err := <-h.Broken:
			return err
		case <-silence.C:
			return errSilent
		case <-h.replaced:
			return errReplaced
		case <-h.host.Stopping():
			return errStopping
		}
	}
}

func (h *hold) answer(request *pb.HoldJobRequest, tests *tally) error {
	switch message := request.GetMessage().(type) {
	case *pb.HoldJobRequest_Start:
		return refuse.Invalid.Errorf("a HoldJob stream serves one job: only its first message may be start")
	case *pb.HoldJobRequest_Attempt:
		if err := evidence.CheckAttempt(message.Attempt); err != nil {
			h.job.Message = "a test is missing: " + err.Error()
		} else if h.store.addAttempt(h.job.GetTenant(), h.job.GetId(), message.Attempt) != nil {
			h.job.Message = "tests are missing: the broker's disk is full, or their reports take more than 32 MiB"
			tests.add(message.Attempt) // so that it still counts
		}
		return nil
	case *pb.HoldJobRequest_ExitCode:
		h.finish(message.ExitCode, tests)
		return h.send()
	}
	return h.stream.Send(&pb.HoldJobResponse{})
}

func (h *hold) finish(exitCode int32, tests *tally) {
	job := h.job
	job.State, job.ExitCode, job.EndTime = pb.JobState_JOB_STATE_PASSED, &exitCode, timestamppb.Now()
	tests.update()
	h.store.settleEvidence(job, tests)
	job.Tests = tests.counts()
	used := amounts{FailedTests: job.GetTests().GetFailed()}
	if exitCode != 0 {
		job.State, used.FailedJobs = pb.JobState_JOB_STATE_FAILED, 1
	}
	h.store.usage.add(job, used)
	h.save()
}

// disown removes the record of a job that has moved to a replica with a folder of its own. In a shared one, that replica
// has written the record by now.
func (h *hold) disown() {
	if _, r := h.store.read(h.job.GetTenant(), h.job.GetId()); r.Holder == h.name {
		_ = os.RemoveAll(h.store.folder(h.job.GetTenant(), h.job.GetId())) // or it is listed as not started
	}
}

func (h *hold) end(why string) {
	giveUp(h.job, time.Now(), server.ValidText(why))
	h.save()
}

// save does its best: a full disk costs the record, and never the job.
func (h *hold) save() {
	if _, r := h.store.read(h.job.GetTenant(), h.job.GetId()); !h.written.IsZero() && r.Holder != "" && r.Holder != h.name {
		return // another replica has the job now
	}
	h.written = time.Now()
	if err := h.store.write(h.job, h.name); err != nil && !h.warned {
		h.warned = true
		h.store.log.Error("a job's record was not stored", "job", h.job.GetId(), "tenant", h.job.GetTenant(), "error", err)
	}
}

func (h *hold) send() error {
	return h.stream.Send(&pb.HoldJobResponse{Job: proto.CloneOf(h.job), WebUrl: h.urlOf(h.stream.Context(), h.job)})
}
