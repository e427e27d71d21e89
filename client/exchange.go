package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// exchange runs one stream of a lease's or a job's life line until talk returns. It ends with errSilent if the
// watchdog fires, which starts with patience and which talk resets.
func exchange[Stream interface{ Recv() (Response, error) }, Response any](
	ctx context.Context, patience time.Duration, open func(context.Context, ...grpc.CallOption) (Stream, error),
	talk func(ctx context.Context, stream Stream, watchdog *time.Timer, responses <-chan Response) error,
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var reader sync.WaitGroup
	defer reader.Wait()
	defer cancel(nil)

	watchdog := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer watchdog.Stop()
	stream, err := open(ctx)
	if err == nil {
		responses := make(chan Response)
		reader.Go(func() {
			response, err := stream.Recv()
			for ; err == nil; response, err = stream.Recv() {
				wait.Send(ctx, responses, response)
			}
			cancel(err)
		})
		err = talk(ctx, stream, watchdog, responses)
	}
	if errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	return err
}
