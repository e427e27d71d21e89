//go:build unix

package scratch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// LockFolder takes a folder's lock without waiting. Systemd's cleaner of /tmp respects the same lock.
func LockFolder(path string) (io.Closer, error) {
	return flock(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW)
}

// LockFile does not wait. NFS locks only a file that is open for writing.
func LockFile(path string) (io.Closer, error) {
	held, err := flock(path, os.O_RDWR)
	if errors.Is(err, errNoLocks) {
		return io.NopCloser(nil), nil // so a sweep there can fail a write
	}
	return held, err
}

var errNoLocks = errors.New("the file system has no locks")

func flock(path string, mode int) (io.Closer, error) {
	file, err := os.OpenFile(path, mode, 0)
	if err != nil {
		return nil, err
	}
	switch err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		err = ErrHeld
	case err != nil:
		err = fmt.Errorf("%w: %w", errNoLocks, err)
	default:
		_, err = os.Lstat(path) // the last holder may have removed it
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
