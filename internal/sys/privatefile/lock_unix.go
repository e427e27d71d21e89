//go:build unix

package privatefile

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// lock does not wait. On a file system without locks it always succeeds, so a sweep there can fail a write.
func lock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0) // NFS locks only a file that is open for writing
	if err != nil {
		return nil, err
	}
	if errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		err = errHeld
	} else {
		_, err = os.Lstat(path) // the last holder may have removed it
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
