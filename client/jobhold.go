package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	jobHeartbeat = 5 * time.Second
	// jobPatience is how long an answer may take. The last gets finishPatience, since the broker sorts out evidence.
	jobPatience, finishPatience = 10 * time.Second, time.Minute
	// absentTime is how long a job waits for a broker that has never answered. One that has gets queueTTL.
	absentTime = 15 * time.Second
	// lastTry is how long a job that has ended tries to say so to a broker that is away.
	lastTry = 3 * time.Second
)

// jobHolder is the goroutine behind a job's streams.
type jobHolder struct {
	job     *Job
	options JobOptions
	start   *v1.StartJob
	began   time.Time

	answered  time.Time // when a broker last did
	awaySince time.Time // zero while it answers
	position  int32
	drain     drainWait
}

// run returns why the job has ended, or never started.
func (h *jobHolder) run() error {
	j := h.job
	for pace := newPace(); ; pace.wait(j.ctx) {
		err := h.hold()
		if err == nil || j.ctx.Err() != nil {
			return errFinished
		}
		if wait.IsOver(j.started) {
			err = h.afterStart(err)
		} else {
			err = h.beforeStart(err)
		}
		if err != nil {
			return err
		}
	}
}

// beforeStart returns nil if another try may do better.
func (h *jobHolder) beforeStart(cause error) error {
	err, warn := h.job.client.typed(cause), LeaseOptions{OnWarning: h.options.OnWarning}.warn
	late := h.options.MaxWait > 0 && time.Since(h.began) >= h.options.MaxWait
	switch {
	case status.Code(cause) == codes.Unimplemented:
		return &Error{ErrUnsupported, fmt.Sprintf("the broker at %s knows no jobs: upgrade it", h.job.client.address)}
	case errors.Is(err, ErrDraining) && late:
		return &Error{ErrDraining, fmt.Sprintf("the broker is draining, and has not come back within %s", h.options.MaxWait)}
	case errors.Is(err, ErrDraining):
		h.answered, h.awaySince = time.Now(), time.Time{}
		h.drain.pause(h.job.ctx, warn)
		return nil
	case !isCut(cause):
		return err
	case strings.Contains(plainCause(cause), "tls: "):
		return &Error{ErrUnauthenticated, err.Error()} // something answers, and waiting would not make it fit
	}
	if !errors.Is(err, ErrUnreachable) {
		err = h.job.client.typed(status.Error(codes.Unavailable, plainCause(cause)))
	}
	limit := queueTTL
	if h.answered.IsZero() {
		limit = absentTime
	}
	if late || !h.awaySince.IsZero() && time.Since(h.awaySince) >= limit {
		return err
	}
	if h.awaySince.IsZero() {
		h.awaySince = time.Now()
		warn(fmt.Sprintf("%v; waiting up to %s for it", err, min(limit, cmp.Or(h.options.MaxWait, limit))))
	}
	return nil
}

// afterStart returns nil unless the job is to give up. Its command runs on, and may outlast any outage.
func (h *jobHolder) afterStart(cause error) error {
	err := h.job.client.typed(cause)
	if !isCut(cause) && !errors.Is(err, ErrDraining) && !errors.Is(err, ErrConnection) {
		return err
	}
	h.awaySince = cmp.Or(h.awaySince, time.Now())
	if h.job.closing.Err() != nil && time.Since(h.awaySince) >= lastTry {
		return err
	}
	return nil
}

// jobStream is one try.
type jobStream struct {
	v1.JobService_HoldJobClient
	watchdog *time.Timer
	asked    time.Time // when the heartbeat that awaits its answer was sent, or zero
	running  bool
	// Of Job.unsent, so many have been sent, and so many before that heartbeat.
	sent, confirming int
	finishing        bool
}

// hold runs one stream. It returns nil when the broker has confirmed the job's end.
func (h *jobHolder) hold() error {
	s, opened := &jobStream{}, time.Now()
	err := exchange(h.job.ctx, jobPatience, h.job.client.Jobs().HoldJob, func(ctx context.Context,
		stream v1.JobService_HoldJobClient, watchdog *time.Timer, responses <-chan *v1.HoldJobResponse,
	) error {
		s.JobService_HoldJobClient, s.watchdog = stream, watchdog
		return h.converse(ctx, s, responses)
	})
	if errors.Is(err, errSilent) {
		h.job.client.conn.home.wire.dropIfSilent(cmp.Or(s.asked, opened))
	}
	return err
}

// converse ignores the errors of Send, since gRPC gives the cause to Recv.
func (h *jobHolder) converse(ctx context.Context, s *jobStream, responses <-chan *v1.HoldJobResponse) error {
	if h.options.MaxWait > 0 && !wait.IsOver(h.job.started) {
		h.start.MaxWait = waitLeft(h.options.MaxWait, h.began)
	} else {
		h.start.MaxWait = nil
	}
	_ = s.Send(&v1.HoldJobRequest{Message: &v1.HoldJobRequest_Start{Start: h.start}})
	beats := time.NewTicker(jobHeartbeat)
	defer beats.Stop()
	s.beat()
	for {
		select {
		case <-beats.C:
			s.beat()
		case <-h.job.wake:
		case response := <-responses:
			h.hear(s, response)
			if job := response.GetJob(); job != nil && job.ExitCode != nil {
				return nil
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if s.running {
			h.sendNews(s)
		}
	}
}

func (s *jobStream) beat() {
	if s.asked.IsZero() && !s.finishing {
		s.asked, s.confirming = time.Now(), s.sent
		s.watchdog.Reset(jobPatience)
		_ = s.Send(&v1.HoldJobRequest{})
	}
}

func (h *jobHolder) sendNews(s *jobStream) {
	h.job.mu.Lock()
	news := h.job.unsent[s.sent:]
	h.job.mu.Unlock()
	for _, request := range news {
		if _, last := request.GetMessage().(*v1.HoldJobRequest_ExitCode); last {
			s.beat() // so that a dead link is not taken for a busy broker
			s.finishing = true
		}
		s.sent++
		_ = s.Send(request)
	}
}

func (h *jobHolder) hear(s *jobStream, response *v1.HoldJobResponse) {
	j := h.job
	h.answered, h.awaySince = time.Now(), time.Time{}
	j.client.reached.Store(true)
	j.mu.Lock()
	if response.GetJob() == nil {
		j.unsent, s.sent = j.unsent[s.confirming:], s.sent-s.confirming
		s.asked, s.confirming = time.Time{}, 0
		s.watchdog.Reset(finishPatience) // the next heartbeat shortens that
	} else {
		j.latest = response
	}
	j.mu.Unlock()
	job := response.GetJob()
	if position := job.GetQueuePosition(); position > 0 && position != h.position && h.options.OnQueued != nil {
		h.position = position
		h.options.OnQueued(int(position))
	}
	if job.GetQueuePosition() > 0 && job.GetMessage() != "" && h.options.OnWaiting != nil {
		h.options.OnWaiting(job.GetMessage(), response.GetWebUrl())
	}
	if job.GetState() == v1.JobState_JOB_STATE_RUNNING {
		s.running = true
		if !wait.IsOver(j.started) {
			close(j.started)
		}
	}
}
