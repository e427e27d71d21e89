package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// The most that a profile folder may hold.
const (
	MaxProfileBytes   = 2 << 30
	MaxProfileEntries = 100_000
)

// Changes are received into one folder inside the profile, which is renamed when they are whole, and then applied. Whoever
// opens the profile next drops the first, or finishes with the second.
const incoming, received = ".brokerctl-incoming", ".brokerctl-received"

// lockPatience lets the last launch's changes come back, when its client did not wait for that.
const lockPatience = 15 * time.Second

// OpenProfile makes a user data folder ready for one launch, and keeps it from others until the lock is closed.
func OpenProfile(ctx context.Context, dir string) (lock io.Closer, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for lock, err = scratch.LockFolder(dir); errors.Is(err, scratch.ErrHeld) && wait.For(ctx, 20*time.Millisecond); {
		lock, err = scratch.LockFolder(dir)
	}
	if err != nil {
		return nil, err
	}
	if err = checkUnused(dir); err == nil {
		err = cmp.Or(applyChanges(dir), checkSize(dir))
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

// checkUnused reads the link by which a local Chrome says that it has the folder, which holds HOST-PID.
func checkUnused(dir string) error {
	holder, _ := os.Readlink(filepath.Join(dir, "SingletonLock"))
	host, _ := os.Hostname()
	pid, err := strconv.Atoi(strings.TrimPrefix(holder, host+"-"))
	if err != nil {
		return nil
	}
	if process, err := os.FindProcess(pid); err == nil && process.Signal(syscall.Signal(0)) == nil {
		return fmt.Errorf("it is in use by the process %d", pid)
	}
	return nil
}

func checkSize(dir string) error {
	var bytes, entries int64
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if filestream.StaysBehind(entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		entries++
		if bytes > MaxProfileBytes || entries > MaxProfileEntries {
			return fmt.Errorf("it is over the limit of %d GiB or %d files: clear its caches, or use a smaller one", MaxProfileBytes>>30, MaxProfileEntries)
		}
		return nil
	})
}

// receiveChanges touches the profile only once it has all of them.
func (a *Agent) receiveChanges(dir string, from *filestream.Receiver) error {
	if dir == "" || dir != a.config.ProfileFolder {
		return fmt.Errorf("the worker refuses to write to %q, which is not the lease's profile folder", dir)
	}
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the folder has been removed")
	} else if err != nil {
		return err
	}
	defer root.Close()
	_ = root.RemoveAll(incoming) // of an earlier attempt
	defer func() { _ = root.RemoveAll(incoming) }()
	err = root.Mkdir(incoming, 0o700)
	for err == nil {
		var entry *pb.FileEntry
		if entry, err = from.Next(); entry == nil {
			break
		}
		err = cmp.Or(err, receiveChange(root, entry, from))
	}
	if err == nil {
		err = privatefile.Rename(filepath.Join(dir, incoming), filepath.Join(dir, received))
	}
	if err != nil {
		return err
	}
	return applyChanges(dir)
}

func receiveChange(root *os.Root, entry *pb.FileEntry, from *filestream.Receiver) error {
	path, kind := filepath.FromSlash(string(entry.GetPath())), "changed"
	if !filepath.IsLocal(path) || filestream.StaysBehind(strings.Split(filepath.ToSlash(filepath.Clean(path)), "/")[0]) {
		return fmt.Errorf("the worker refuses %q as a file of a profile", path)
	}
	if entry.GetRemoved() {
		kind = "removed"
	}
	path = filepath.Join(incoming, kind, path)
	if err := root.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(from.Content(file), file.Close())
}

// applyChanges can be repeated after it was interrupted.
func applyChanges(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	each := func(kind string, apply func(aside, path string) error) error {
		top := received + "/" + kind
		return fs.WalkDir(root.FS(), top, func(aside string, entry fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) || err == nil && entry.IsDir() {
				return nil
			} else if err != nil {
				return err
			}
			return apply(aside, aside[len(top)+1:])
		})
	}
	err = each("removed", func(aside, path string) error { return cmp.Or(root.RemoveAll(path), root.Remove(aside)) })
	if err == nil {
		err = each("changed", func(aside, path string) error {
			return cmp.Or(root.MkdirAll(filepath.Dir(path), 0o700), root.Rename(aside, path))
		})
	}
	if err != nil {
		return err
	}
	return errors.Join(root.RemoveAll(received), root.RemoveAll(incoming))
}
