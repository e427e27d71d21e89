// Package privatefile replaces a file in one step with one that only its owner can read. Readers, on this machine
// or another that shares the folder, see the old contents or the new, even after a crash.
package privatefile

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/browserbroker/browserbroker/internal/sys/scratch"
)

// tempSuffix ends the name of a file that is being written.
const tempSuffix = ".tmp"

// Write replaces the file at path, with mode 0600.
func Write(path string, data []byte) error {
	aside, held, err := createAside(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer held.Close()
	_, err = aside.Write(data)
	if err = errors.Join(err, aside.Sync(), aside.Close()); err == nil {
		err = Rename(aside.Name(), path)
	}
	if err != nil {
		_ = os.Remove(aside.Name()) // the first error says more
	}
	return err
}

// Fill is Write for large contents. It does not wait for the disk, so it only keeps half a file from being seen.
func Fill(path string, write func(io.Writer) error) error {
	aside, err := os.CreateTemp(filepath.Dir(path), ".*"+tempSuffix)
	if err != nil {
		return err
	}
	defer os.Remove(aside.Name())
	buffered := bufio.NewWriter(aside)
	if err := cmp.Or(write(buffered), buffered.Flush(), aside.Close()); err != nil {
		return err
	}
	return os.Rename(aside.Name(), path)
}

// createAside returns a new file, and the lock that keeps Sweep from it.
func createAside(dir string) (*os.File, io.Closer, error) {
	for {
		aside, err := os.CreateTemp(dir, ".*"+tempSuffix)
		if err != nil {
			return nil, nil, err
		}
		held, err := scratch.LockFile(aside.Name())
		if err == nil {
			return aside, held, nil
		}
		_ = aside.Close()
		if !errors.Is(err, scratch.ErrHeld) && !errors.Is(err, fs.ErrNotExist) { // otherwise a sweep came first
			return nil, nil, errors.Join(err, os.Remove(aside.Name()))
		}
	}
}

// Sweep removes what a killed process, on any machine, was writing in a folder. It does its best.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") || !strings.HasSuffix(entry.Name(), tempSuffix) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if held, err := scratch.LockFile(path); err == nil {
			_ = os.Remove(path)
			_ = held.Close()
		}
	}
}

// Rename moves a file within its folder, and makes that last where the system can sync a folder.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(to)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}
