// Package privatefile replaces a file in one step with one that only its owner can read. Readers, on this machine
// or another that shares the folder, see the old contents or the new, even after a crash.
package privatefile

import (
	"errors"
	"os"
	"path/filepath"
)

// TempSuffix ends the name of a file that is being written. Only a crash leaves one behind.
const TempSuffix = ".tmp"

// Write replaces the file at path, with mode 0600.
func Write(path string, data []byte) error {
	aside, err := os.CreateTemp(filepath.Dir(path), ".*"+TempSuffix)
	if err != nil {
		return err
	}
	_, err = aside.Write(data)
	if err = errors.Join(err, aside.Sync(), aside.Close()); err == nil {
		err = Rename(aside.Name(), path)
	}
	if err != nil {
		_ = os.Remove(aside.Name()) // the first error says more
	}
	return err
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
