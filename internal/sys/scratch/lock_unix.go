//go:build unix

package scratch

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// lock takes a folder's lock without waiting. Systemd's cleaner of /tmp respects the same lock.
func lock(path string) (io.Closer, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = errHeld
	}
	if err == nil {
		_, err = os.Lstat(path) // The last holder may have removed it.
	}
	if err != nil {
		_ = folder.Close()
		return nil, err
	}
	return folder, nil
}
