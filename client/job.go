package client

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// JobOptions say what job to start.
type JobOptions struct {
	// Labels are free text for people, such as "job", "repository" and "workflow".
	Labels map[string]string
	// Command is shown with the job, so it must hold no secret.
	Command string
	// Slots is how many leases to set aside. 0 means 1.
	Slots int
	// MaxWait is how long to wait for them. It also shortens the wait for a broker that is away.
	MaxWait time.Duration
	// OnQueued is told each new place in the queue; 1 is next. It must not block.
	OnQueued func(position int)
	// OnWaiting is told with it why the job waits, and its address on the web page. It must not block.
	OnWaiting func(reason, url string)
	// OnWarning is told that the broker is away or draining. Nil writes to stderr.
	OnWarning func(text string)
}

// Job is a group of leases for which the broker has set slots aside. It is taken up again after any cut or restart.
type Job struct {
	client *Client

	started chan struct{}
	ctx     context.Context // ends with the stream's last try; its cause says why
	end     context.CancelCauseFunc
	closing context.Context // ends when the job takes no more leases
	close   context.CancelFunc
	wake    chan struct{} // says that there is something to send

	mu       sync.Mutex
	latest   *v1.HoldJobResponse
	unsent   []*v1.HoldJobRequest // or not known to have arrived
	attempts map[[3]string]int32  // the last number of each test
	leases   sync.WaitGroup
}

// Jobs is the API of jobs, their tests and usage. Its errors are *Error.
func (c *Client) Jobs() v1.JobServiceClient { return v1.NewJobServiceClient(c.conn) }

// StartJob waits until the job has its slots, and a short while for a broker that is away. ctx bounds the wait, not the
// job, which lasts until Finish.
func (c *Client) StartJob(ctx context.Context, options JobOptions) (*Job, error) {
	j := &Job{client: c, started: make(chan struct{}), wake: make(chan struct{}, 1), attempts: map[[3]string]int32{}}
	j.ctx, j.end = context.WithCancelCause(c.ctx)
	j.closing, j.close = context.WithCancel(c.ctx)
	h := &jobHolder{job: j, options: options, began: time.Now(), start: &v1.StartJob{
		RequestId: rand.Text(), Labels: options.Labels, Command: options.Command, Slots: int32(options.Slots),
	}}
	if err := c.spawn(func() { j.end(h.run()) }); err != nil {
		return nil, err
	}
	select {
	case <-j.started:
		return j, nil
	case <-j.ctx.Done():
	case <-ctx.Done():
		j.end(context.Cause(ctx))
	}
	j.close()
	return nil, context.Cause(j.ctx)
}

func (j *Job) state() *v1.HoldJobResponse {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.latest
}

// ID is the job's public id.
func (j *Job) ID() string { return j.state().GetJob().GetId() }

// URL is the job's address on the web page. It is secret if it has the key of a broker without tokens.
func (j *Job) URL() string { return j.state().GetWebUrl() }

// Drivers names those that the broker has.
func (j *Job) Drivers() []string { return j.state().GetDrivers() }

// Acquire is Client.Acquire for a lease of the job's.
func (j *Job) Acquire(ctx context.Context, options LeaseOptions) (*Lease, error) {
	j.mu.Lock()
	if j.closing.Err() != nil {
		j.mu.Unlock()
		return nil, errFinished
	}
	j.leases.Add(1)
	options.job = j.latest.GetJob()
	j.mu.Unlock()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(j.closing, func() { cancel(errFinished) })()
	l, err := j.client.Acquire(ctx, options)
	if err != nil {
		j.leases.Done()
		return nil, err
	}
	go func() {
		defer j.leases.Done()
		if !wait.On(j.closing, l.stopped) {
			l.abandon()
		}
	}()
	return l, nil
}

var errFinished = &Error{ErrClosed, "the job has finished"}

// Report tells the broker that an attempt of a test has ended. It does not wait.
func (j *Job) Report(attempt *v1.TestAttempt) {
	attempt = proto.CloneOf(attempt)
	j.mu.Lock()
	if attempt.GetNumber() == 0 { // so that one that is sent again after a cut is known for the same
		test := [3]string{attempt.GetTestId(), attempt.GetFile(), attempt.GetTitle()}
		j.attempts[test]++
		attempt.Number = j.attempts[test]
	}
	j.mu.Unlock()
	j.post(&v1.HoldJobRequest{Message: &v1.HoldJobRequest_Attempt{Attempt: attempt}})
}

// AddCaveat records a way in which the job differed from a run on local browsers. It does not wait.
func (j *Job) AddCaveat(text string) {
	j.post(&v1.HoldJobRequest{Message: &v1.HoldJobRequest_Caveat{Caveat: text}})
}

// SetShard sets the label "shard", such as "2/4". It does not wait.
func (j *Job) SetShard(shard string) {
	j.post(&v1.HoldJobRequest{Message: &v1.HoldJobRequest_Shard{Shard: shard}})
}

func (j *Job) post(request *v1.HoldJobRequest) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unsent = append(j.unsent, request)
	wait.Offer(j.wake, struct{}{})
}

// Finish releases the job's leases and its slots, and returns the job as it has ended. By then the broker has dropped
// the evidence of what passed.
func (j *Job) Finish(ctx context.Context, exitCode int) (*v1.Job, error) {
	j.mu.Lock()
	j.close()
	j.mu.Unlock()
	j.leases.Wait()
	j.post(&v1.HoldJobRequest{Message: &v1.HoldJobRequest_ExitCode{ExitCode: int32(exitCode)}})
	if !wait.On(ctx, j.ctx.Done()) {
		j.end(context.Cause(ctx))
	}
	if job := j.state().GetJob(); job.ExitCode != nil {
		return job, nil
	}
	return nil, context.Cause(j.ctx)
}
