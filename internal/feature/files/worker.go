package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// tasksAtOnce bounds a lease's streams and open files. Further tasks wait.
const tasksAtOnce = 32

// worker hands tasks to a lease's worker. Each has a stream of its own, so none waits for another's data.
type worker struct {
	patience  time.Duration // for a task's stream
	slots     chan struct{}
	dismissed chan struct{}
	// forWorker says that a lease with a driver has a worker too, whose disk only its file: URLs name.
	forWorker bool
	driven    bool

	mu      sync.Mutex
	tasks   []*task // unfinished, by rising id
	lastID  uint64
	changed wait.Change // when a task is added
}

type task struct {
	*pb.FileTask
	attempts chan *attempt
	over     chan struct{}
	current  *attempt // guarded by worker.mu
}

// attempt is one stream for a task. It lasts until end is called, with the stream's status.
type attempt struct {
	stream filesStream
	end    context.CancelCauseFunc
}

func (a *attempt) Send(part *pb.FilePart) error {
	return a.stream.Send(&pb.FilesResponse{Message: &pb.FilesResponse_Part{Part: part}})
}

func (a *attempt) Recv() (*pb.FilePart, error) {
	request, err := a.stream.Recv()
	return request.GetPart(), err
}

// newWorker waits longer than the TTL, so that a cut which the lease survives fails no task.
func newWorker(ttl time.Duration) *worker {
	slots := make(chan struct{}, tasksAtOnce)
	return &worker{patience: ttl + 5*time.Second, slots: slots, dismissed: make(chan struct{})}
}

// do runs transfer on the worker's stream for a task, and runs it afresh each time that a stream breaks.
func (w *worker) do(ctx context.Context, message *pb.FileTask, transfer func(filestream.Wire) error) error {
	if !wait.Send(ctx, w.slots, struct{}{}) {
		return context.Cause(ctx)
	}
	defer func() { <-w.slots }()
	t := w.add(message)
	defer w.remove(t)
	for {
		select {
		case a := <-t.attempts:
			stop := context.AfterFunc(ctx, func() { a.end(nil) })
			err := transfer(a)
			stop()
			if !filestream.IsBroken(err) {
				a.end(nil)
				return err
			}
			a.end(errAgain)
		case <-time.After(w.patience):
			return fmt.Errorf("the worker has opened no Files stream for it in %s", w.patience)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// errAgain looks like a cut, so a worker that is still there tries again.
var errAgain = status.Error(codes.Unavailable, "the task needs a new stream")

// warn returns once the worker has shown the text, so that it is not lost if the client exits on what follows.
func (w *worker) warn(ctx context.Context, text string) error {
	return w.do(ctx, &pb.FileTask{Kind: &pb.FileTask_Warning{Warning: text}}, func(wire filestream.Wire) error {
		_, err := filestream.NewReceiver(wire).Next()
		return err
	})
}

func (w *worker) add(message *pb.FileTask) *task {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastID++
	message.Id = w.lastID
	t := &task{FileTask: message, attempts: make(chan *attempt), over: make(chan struct{})}
	w.tasks = append(w.tasks, t)
	w.changed.Notify()
	return t
}

func (w *worker) remove(t *task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tasks = slices.DeleteFunc(w.tasks, func(other *task) bool { return other == t })
	close(t.over)
}

func (w *worker) serve(stream filesStream, ofDriver bool) error {
	request, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch purpose := request.GetMessage().(type) {
	case *pb.FilesRequest_Listen:
		return w.announce(stream, ofDriver)
	case *pb.FilesRequest_TaskId:
		return w.carry(purpose.TaskId, stream)
	}
	return refuse.Invalid.Errorf("the second message on Files must be listen or task_id")
}

func (w *worker) announce(stream filesStream, ofDriver bool) error {
	for told := uint64(0); ; {
		w.mu.Lock()
		tasks, changed := slices.Clone(w.tasks), w.changed.Next()
		w.mu.Unlock()
		for _, t := range tasks {
			if t.GetId() <= told || w.forWorker && ofDriver == (t.GetFileUrl() != "") {
				continue
			}
			if err := stream.Send(&pb.FilesResponse{Message: &pb.FilesResponse_Task{Task: t.FileTask}}); err != nil {
				return err
			}
			told = t.GetId()
		}
		select {
		case <-changed:
		case <-w.dismissed:
			return refuse.NoLease.Errorf("the lease has ended")
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

// carry lends a stream to its task. Returning is the only way to interrupt a transfer that waits on the stream.
func (w *worker) carry(id uint64, stream filesStream) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	a := &attempt{stream, end}
	t := w.takeOver(id, a)
	if t == nil {
		return nil
	}
	select {
	case t.attempts <- a:
		<-ctx.Done()
	case <-t.over:
	case <-ctx.Done():
	}
	if errors.Is(context.Cause(ctx), errAgain) {
		return errAgain
	}
	return nil
}

// takeOver ends the task's earlier attempt, whose link may have died without a word.
func (w *worker) takeOver(id uint64, a *attempt) *task {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.tasks, func(t *task) bool { return t.GetId() == id })
	if i < 0 {
		return nil
	}
	t := w.tasks[i]
	if t.current != nil {
		t.current.end(errAgain)
	}
	t.current = a
	return t
}
