package devtools

import "context"

// MaxCommandBytes is the largest command that a client may send. Chrome drops its whole connection at 100 MiB.
const MaxCommandBytes = 64 << 20

// Conn is one CDP connection to a browser, seen from the client's side. One goroutine may Send while another
// calls Recv. A message belongs to whoever it was passed to.
type Conn interface {
	// Send passes on one whole command. It blocks while the browser is behind.
	Send(ctx context.Context, command []byte) error
	// Recv returns the next reply or event. After the last one it returns why the connection ended.
	Recv(ctx context.Context) ([]byte, error)
	// Close ends the connection and interrupts Send and Recv. It can be called twice.
	Close() error
}
