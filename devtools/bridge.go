package devtools

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// grace is how long a client has to take what is left once its time is up, and to answer a close.
const grace = 2 * time.Second

// peer is a client's WebSocket or pipe.
type peer interface {
	// read returns the next command, or an *oversized after skipping one.
	read() ([]byte, error)
	// write may be called from two goroutines.
	write(message []byte) error
	// finish tells the client that no more messages will come, and why. Its reaction ends read.
	finish(cause error)
	// cut interrupts the other methods.
	cut()
}

// bridge joins a client to conn until either ends, and closes both. It returns why conn ended, or nil if the client
// left first. There is one goroutine for each direction, and no queue.
func bridge(ctx context.Context, client peer, conn Conn) error {
	live, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	var others sync.WaitGroup
	others.Go(func() {
		forwardCommands(live, client, conn)
		stop(errClientLeft)
	})
	delivered := make(chan struct{})
	others.Go(func() {
		select {
		case <-ctx.Done():
			wait.AtMost(grace, live.Done())
			stop(context.Cause(ctx))
		case <-live.Done():
		}
		wait.AtMost(grace/4, delivered) // long enough to say why, unless the client is not reading
		client.cut()
	})

	cause := deliver(live, client, conn)
	if live.Err() != nil {
		cause = context.Cause(live)
	}
	_ = conn.Close()
	if errors.Is(cause, errClientLeft) {
		cause = nil
	} else {
		// Closing a socket with unread input resets it, and the client could lose the last messages. So it closes first.
		client.finish(cause)
		wait.AtMost(grace, live.Done())
	}
	close(delivered)
	stop(nil)
	others.Wait()
	return cause
}

var errClientLeft = errors.New("the client closed the connection")

func deliver(ctx context.Context, client peer, conn Conn) error {
	for {
		message, err := conn.Recv(ctx)
		if err != nil {
			return err
		}
		if client.write(message) != nil {
			// The client may have sent commands just before it left, and those still count.
			wait.AtMost(grace, ctx.Done())
			return errClientLeft
		}
	}
}

func forwardCommands(ctx context.Context, client peer, conn Conn) {
	for {
		command, err := client.read()
		if err == nil {
			// Send fails only when conn is ending. Recv then says why, after the replies that are still due.
			_ = conn.Send(ctx, command)
			continue
		}
		if big, ok := errors.AsType[*oversized](err); !ok || client.write(big.reply()) != nil {
			return
		}
	}
}
