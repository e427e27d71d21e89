// Package linefile keeps files that grow by whole lines, and may be read meanwhile.
package linefile

import (
	"bufio"
	"errors"
	"io"
	"os"
)

// ErrFull is for a file that takes no more.
var ErrFull = errors.New("the file has reached its limit")

// Append adds to a file, unless that has limit bytes. Several may append at once. A full disk can cut a line short, so
// each write begins a line of its own, and readers must pass over a damaged one.
func Append(path string, lines []byte, limit int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Size() >= limit {
		err = ErrFull
	} else if err == nil {
		_, err = file.Write(append([]byte{'\n'}, lines...))
	}
	return errors.Join(err, file.Close())
}

// Read reads the whole lines from an offset on, and returns the offset after them.
func Read(path string, offset int64, use func(line []byte)) int64 {
	file, err := os.Open(path)
	if err != nil {
		return offset // it is not there yet, or no longer
	}
	defer file.Close()
	reader := bufio.NewReader(io.NewSectionReader(file, offset, 1<<62))
	for {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return offset
		}
		offset += int64(len(line))
		if len(line) > 1 {
			use(line)
		}
	}
}
