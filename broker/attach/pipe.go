package attach

import (
	"bufio"
	"bytes"
	"errors"
	"os"
)

const readBuffer = 64 << 10

var errNUL = errors.New("a CDP message cannot hold a NUL byte")

// pipe is the transport of --remote-debugging-pipe: each message ends with a NUL.
type pipe struct {
	commands, replies *os.File
	reader            *bufio.Reader
}

// newPipe also returns the browser's ends, for its descriptors 3 and 4.
func newPipe() (*pipe, []*os.File, error) {
	browserIn, commands, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	replies, browserOut, err := os.Pipe()
	if err != nil {
		closeFiles(browserIn, commands)
		return nil, nil, err
	}
	return &pipe{commands, replies, bufio.NewReaderSize(replies, readBuffer)}, []*os.File{browserIn, browserOut}, nil
}

func (p *pipe) Read() ([]byte, error) {
	message, err := p.reader.ReadBytes(0)
	if err != nil {
		return nil, err
	}
	return message[:len(message)-1], nil
}

func (p *pipe) Write(message []byte) error {
	if bytes.IndexByte(message, 0) >= 0 {
		return errNUL // The browser would read the rest as a second command.
	}
	_, err := p.commands.Write(append(message, 0))
	return err
}

func (p *pipe) Size(message []byte) int { return len(message) }

func (p *pipe) Close() error {
	closeFiles(p.commands, p.replies)
	return nil
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
