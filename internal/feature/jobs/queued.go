package jobs

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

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
			h.job.EndTime, h.job.Message = nil, h.host.Leases().Obstacle(h.job.GetTenant(), request.RequestID)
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

// disown removes the record of a job that has moved to a replica with a folder of its own. In a shared one, that
// replica has written the record by now.
func (h *hold) disown() {
	if _, r := h.store.read(h.job.GetTenant(), h.job.GetId()); r.Holder == h.name {
		_ = os.RemoveAll(h.store.folder(h.job.GetTenant(), h.job.GetId())) // or it is listed as not started
	}
}

func (h *hold) end(why string) {
	giveUp(h.job, time.Now(), server.ValidText(why))
	h.save()
}
