package scratch

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// LockFolder takes a folder's lock without waiting: a file in it that cannot be opened twice.
func LockFolder(path string) (io.Closer, error) {
	path = filepath.Join(path, ".lock")
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, 0, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return nil, ErrHeld
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}

// LockFile has nothing to do, since Windows refuses to remove a file that is open.
func LockFile(string) (io.Closer, error) { return io.NopCloser(nil), nil }
