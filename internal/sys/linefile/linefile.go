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

// Append adds to a file that has no other writer, unless that has limit bytes. It takes back what a full disk has cut
// short.
func Append(path string, lines []byte, limit int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Size() >= limit {
		err = ErrFull
	} else if err == nil {
		if _, err = file.Write(lines); err != nil {
			_ = file.Truncate(info.Size())
		}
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
		use(line)
	}
}
