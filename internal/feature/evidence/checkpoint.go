package evidence

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	checkpointInterval = 2 * time.Second
	// checkpointShare keeps a large recording from spending more than one part in so many of its time on checkpoints.
	checkpointShare = 20
	// holdBack is how old an entry must be to be written. A page may log a secret just before it sends it, and only that
	// tells what it is.
	holdBack = time.Second

	recoverInterval = 10 * time.Second
	// untouchedAfter is when a folder must be a dead broker's, where locks do not tell.
	untouchedAfter = 2 * time.Minute
	lockSuffix     = ".lock"
)

// runningFolder has a lease's checkpoint and its videos. The broker holds a lock beside it, which the system drops
// however the broker ends.
type runningFolder struct {
	parent, name string

	mu     sync.Mutex
	lock   io.Closer
	closed bool
}

func (f *runningFolder) path() string { return filepath.Join(f.parent, f.name) }

// open makes the folder if need be.
func (f *runningFolder) open() (dir string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return "", fs.ErrClosed
	}
	for f.lock == nil {
		if err := errors.Join(os.MkdirAll(f.parent, 0o700), os.WriteFile(f.path()+lockSuffix, nil, 0o600)); err != nil {
			return "", err
		}
		f.lock, err = scratch.LockFile(f.path() + lockSuffix)
		if err != nil && !errors.Is(err, scratch.ErrHeld) && !errors.Is(err, fs.ErrNotExist) { // otherwise Recover came first
			return "", err
		}
	}
	return f.path(), os.MkdirAll(f.path(), 0o700)
}

// close removes the folder. It can be called twice.
func (f *runningFolder) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lock != nil && !f.closed {
		_ = os.RemoveAll(f.path()) // Recover tries again
		_ = f.lock.Close()
		_ = os.Remove(f.path() + lockSuffix)
	}
	f.closed = true
}

// keepCheckpoints writes what is in memory to the lease's folder now and then, masked, until ctx ends.
func (r *recording) keepCheckpoints(ctx context.Context) {
	written := r.manifest.Started
	for pause := checkpointInterval; wait.For(ctx, pause); {
		r.mu.Lock()
		changed := r.marked.After(written) || r.recorder.Heard().After(written)
		r.mu.Unlock()
		if !changed {
			_ = os.Chtimes(r.folder.path(), time.Time{}, time.Now()) // if there is one yet
			continue
		}
		until := time.Now().Add(-holdBack)
		r.lookLast(ctx, func(string) bool { return true }, false)
		began := time.Now()
		var err error
		r.scope.Contain(func() { err = r.checkpoint(until) })
		if err != nil {
			r.config.Log.Debug("a lease's checkpoint was not written", "lease", r.manifest.ID, "error", err)
		}
		written, pause = until, min(max(checkpointInterval, checkpointShare*time.Since(began)), untouchedAfter/4)
	}
}

func (r *recording) checkpoint(until time.Time) error {
	dir, err := r.folder.open()
	if err != nil {
		return err
	}
	p := &part{Manifest: r.manifest, log: r.recorder.Log(context.Background()).Until(until)}
	p.pictures, p.droppedPictures = r.album.of(activity.AllContexts)
	r.mu.Lock()
	if r.test != nil {
		p.Attempt, p.Started = &Attempt{r.test}, r.test.GetStartTime().AsTime()
	}
	r.mu.Unlock()
	p.Ended, p.Reason, p.Message, p.Videos = until, lease.Shutdown, "the broker was killed", r.films.captures()
	p.note("the broker was killed, so the last seconds are missing, and the pages that were open have no screenshot")
	if err := p.write(dir); err != nil {
		return err
	}
	for _, file := range filesIn(dir) { // of tests that have ended since
		isListed := func(c Capture) bool { return c.File == file.Name }
		if filepath.Ext(file.Name) == ".jpg" && !slices.ContainsFunc(p.Screenshots, isListed) {
			_ = os.Remove(filepath.Join(dir, file.Name))
		}
	}
	return writeBytes(dir, manifestName, p.encode())
}

// Recover stores the checkpoints of brokers that were killed.
func (r *Recordings) Recover() {
	entries, _ := os.ReadDir(r.config.Dir) // it may not exist yet
	for _, entry := range entries {
		if name, isLock := strings.CutSuffix(entry.Name(), lockSuffix); isLock {
			r.recoverFolder(&runningFolder{parent: r.config.Dir, name: name})
		}
	}
}

// KeepRecovering does so until ctx ends, for the other replicas of a fleet.
func (r *Recordings) KeepRecovering(ctx context.Context) {
	for wait.For(ctx, recoverInterval) {
		r.Recover()
	}
}

func (r *Recordings) recoverFolder(f *runningFolder) {
	lock, err := scratch.LockFile(f.path() + lockSuffix)
	if err != nil {
		return
	}
	// Where locks do nothing, only a folder's age tells that its broker has gone.
	if again, err := scratch.LockFile(f.path() + lockSuffix); err == nil {
		_ = again.Close()
		if info, err := os.Stat(f.path()); err != nil || time.Since(info.ModTime()) < untouchedAfter {
			_ = lock.Close()
			return
		}
	}
	f.lock = lock
	defer f.close()
	m, err := readManifest(f.path())
	if err != nil || m.ID != f.name || !plainName.MatchString(m.Tenant) {
		return // it was killed before its first checkpoint
	}
	for _, file := range filesIn(f.path()) {
		_ = os.Chmod(filepath.Join(f.path(), file.Name), 0o600) // ffmpeg made the videos
	}
	if err := r.config.Store.adopt(&m, f.path()); err != nil {
		r.config.Log.Error("a killed broker's evidence was not stored", "lease", m.ID, "tenant", m.Tenant, "error", err)
	}
}
