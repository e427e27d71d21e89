package jobs

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/wire/caveat"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// run follows a job that has its slots.
func (h *hold) run() error {
	job := h.job
	if job.GetStartTime() == nil {
		job.StartTime = timestamppb.Now()
		h.store.usage.add(job, amounts{Jobs: 1, WaitSeconds: time.Since(job.GetCreateTime().AsTime()).Seconds()})
	}
	job.State, job.Replica = pb.JobState_JOB_STATE_RUNNING, h.host.Replica()
	job.QueuePosition, job.EndTime, job.Message = 0, nil, ""
	h.written = time.Time{} // the record is this stream's, whoever has written it meanwhile
	h.save()
	tests := h.store.newTally(job)
	h.counted = time.Now()
	defer h.countSlots()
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
	giveUp(job, heard, "its worker went away without an exit code")
	job.Tests = h.store.finalTally(job).counts(true)
	h.save()
	return err
}

// countSlots adds the time since it was last called.
func (h *hold) countSlots() {
	now := time.Now()
	h.store.usage.add(h.job, amounts{SlotSeconds: float64(h.job.GetSlots()) * now.Sub(h.counted).Seconds()})
	h.counted = now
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
			h.job.Tests = tests.counts(false)
			if !proto.Equal(before, h.job.GetTests()) || time.Since(h.written) >= refreshInterval {
				h.save()
			}
			if time.Since(h.counted) >= refreshInterval {
				h.countSlots()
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
			h.job.Message = "tests are missing: the broker's disk is full, or their reports take more than 1 GiB"
			tests.add(message.Attempt) // so that it still counts
		}
		return nil
	case *pb.HoldJobRequest_Caveat:
		h.job.Caveats = caveat.Add(h.job.GetCaveats(), message.Caveat)
		return nil
	case *pb.HoldJobRequest_Shard:
		h.job.Labels = maps.Collect(maps.All(h.job.GetLabels()))
		h.job.Labels["shard"] = fmt.Sprintf("%.40s", message.Shard)
		h.save()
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
	job.Tests = tests.counts(true)
	h.countSlots()
	used := amounts{FailedTests: job.GetTests().GetFailed()}
	if exitCode != 0 {
		job.State, used.FailedJobs = pb.JobState_JOB_STATE_FAILED, 1
	}
	h.store.usage.add(job, used)
	h.save()
	h.store.writeDigest(job, tests)
}
