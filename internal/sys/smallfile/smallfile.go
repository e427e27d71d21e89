// Package smallfile reads whole files that users write, and refuses one that would not fit in memory.
package smallfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// The limits, in bytes. Each is far above what is seen in use.
const (
	Settings    = 16 << 20 // a configuration, tokens, a certificate, a key or an extension's manifest
	Preferences = 64 << 20 // of a Chrome profile
)

// ErrTooLarge is for a file that is over its limit.
var ErrTooLarge = errors.New("it is over the limit")

// Read is os.ReadFile with a limit, which also holds for a device or a pipe. It drops a UTF-8 byte order mark.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := &os.PathError{Op: "read", Path: path, Err: fmt.Errorf("%w of %d MiB", ErrTooLarge, limit>>20)}
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}
