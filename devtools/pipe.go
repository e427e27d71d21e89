package devtools

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"
)

const readBuffer = 32 << 10

// ServePipe serves conn as Chrome does with --remote-debugging-pipe: each message ends with a NUL. It closes conn and
// both pipes, and returns why conn ended, or nil if the client left first.
//
// Closing a pipe must interrupt its reads and writes. An inherited descriptor has to be made non-blocking for that.
func ServePipe(ctx context.Context, conn Conn, commands io.ReadCloser, replies io.WriteCloser) error {
	return bridge(ctx, &pipe{
		commands: commands,
		replies:  replies,
		in:       bufio.NewReaderSize(commands, readBuffer),
		out:      bufio.NewWriterSize(replies, readBuffer),
	}, conn)
}

type pipe struct {
	commands, replies io.Closer
	in                *bufio.Reader

	writing sync.Mutex
	out     *bufio.Writer
}

func (p *pipe) read() ([]byte, error) {
	var message collector
	for {
		piece, err := p.in.ReadSlice(0)
		if err == nil {
			message.Add(piece[:len(piece)-1])
			return message.command()
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		message.Add(piece)
	}
}

func (p *pipe) write(message []byte) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	_, _ = p.out.Write(message) // Flush reports the error
	_ = p.out.WriteByte(0)
	return p.out.Flush()
}

// finish need not wait for the client, since a pipe keeps what was written to it.
func (p *pipe) finish(error) { p.cut() }

func (p *pipe) cut() {
	_ = p.replies.Close()
	_ = p.commands.Close()
}
