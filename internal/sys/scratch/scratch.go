// Package scratch makes temporary folders that go with their process. The process holds a lock on each, which the
// system drops however it ends, so the next Open can tell a dead process's folders from those of a live one.
package scratch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const prefix = "broker-scratch-"

// ErrHeld means that someone else has the lock.
var ErrHeld = errors.New("it is in use")

// Dir is a temporary folder that only its user can read.
type Dir struct {
	path  string
	close func() error
}

// Open removes what dead processes left in parent, and makes a new folder there. It creates parent if need be, and
// touches nothing in it that Open did not make.
func Open(parent string) (*Dir, error) {
	dir, err := open(parent)
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary folder in %s: %w", parent, err)
	}
	return dir, nil
}

func open(parent string) (*Dir, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	sweep(parent)
	for {
		path, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, err
		}
		held, err := LockFolder(path)
		if errors.Is(err, ErrHeld) || errors.Is(err, fs.ErrNotExist) {
			continue // Another sweep saw the folder before it was locked.
		}
		if err != nil {
			return nil, errors.Join(err, os.Remove(path))
		}
		return &Dir{path, sync.OnceValue(func() error { return remove(path, held) })}, nil
	}
}

// ShortParent is a temporary folder that leaves room for a Unix socket up to 80 bytes further down. Chrome binds one,
// and aborts if its path is over 104 bytes.
func ShortParent() string {
	if dir := os.TempDir(); len(dir) <= 24 {
		return dir
	}
	return "/tmp"
}

// Contains reports whether a path is in any process's temporary folder.
func Contains(path string) bool { return strings.Contains(filepath.ToSlash(path), "/"+prefix) }

// Path is the folder's absolute path.
func (d *Dir) Path() string { return d.path }

// Close removes the folder and all that is in it. It can be called twice.
func (d *Dir) Close() error { return d.close() }

// sweep does its best: a folder that cannot be removed, such as another user's, must not stop a start.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if held, err := LockFolder(path); err == nil {
			_ = remove(path, held)
		}
	}
}

func remove(path string, held io.Closer) error {
	err := os.RemoveAll(path)
	_ = held.Close()
	if err != nil {
		// A dying process may have added a last file, and Windows cannot remove a folder while it is locked.
		time.Sleep(50 * time.Millisecond)
		err = os.RemoveAll(path)
	}
	return err
}
