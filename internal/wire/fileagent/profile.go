package fileagent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// The most that a profile folder may hold.
const (
	MaxProfileBytes   = 2 << 30
	MaxProfileEntries = 100_000
)

const (
	// lockPatience lets the last launch's browser exit, when its client did not wait for that.
	lockPatience = 25 * time.Second
	// sayAfter is when a transfer has taken long enough to be worth a word.
	sayAfter = 2 * time.Second
)

// Profile is a user data folder that one launch has to itself.
type Profile struct {
	dir   string
	warn  func(text string)
	locks []io.Closer

	mu       sync.Mutex
	sent     map[string]stamp // the files that the browser has got, by their path in the folder
	withheld map[string]bool  // the files and folders that it has not, since they cannot be read
	returned bool
}

// stamp tells whether a file has changed.
type stamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// OpenProfile makes a folder ready for one launch, and keeps other launches and a local Chrome out of it until Close.
func OpenProfile(ctx context.Context, dir string, warn func(text string)) (*Profile, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	p := &Profile{dir: dir, warn: warn}
	err := p.lock(ctx)
	if err == nil {
		err = p.finishLastReturn()
	}
	if err == nil {
		err = checkSize(dir)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close lets others have the folder. p may be nil.
func (p *Profile) Close() {
	if p == nil {
		return
	}
	for _, lock := range slices.Backward(p.locks) {
		_ = lock.Close()
	}
}

// lock waits for as long as the last launch's changes are on their way back.
func (p *Profile) lock(ctx context.Context) error {
	notice := "waiting for the profile folder " + p.dir + " to come back from the last launch"
	say := sync.OnceFunc(func() { p.warn(notice) })
	began := time.Now()
	held, err := scratch.LockFolder(p.dir)
	for since := began; errors.Is(err, scratch.ErrHeld) && time.Since(since) < lockPatience; {
		if !wait.For(ctx, 20*time.Millisecond) {
			return fmt.Errorf("%w: %w", err, context.Cause(ctx))
		}
		if exists(filepath.Join(p.dir, incoming)) || exists(filepath.Join(p.dir, received)) {
			since = time.Now()
		}
		if since.Sub(began) > sayAfter {
			say()
		}
		held, err = scratch.LockFolder(p.dir)
	}
	if err != nil {
		return err
	}
	p.locks = append(p.locks, held)
	singleton, err := lockForChrome(p.dir)
	if singleton != nil {
		p.locks = append(p.locks, singleton)
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func checkSize(dir string) error {
	var bytes, entries int64
	count := func(_ string, info fs.FileInfo, _ io.Reader) error {
		if info.Mode().IsRegular() {
			bytes += info.Size()
		}
		entries++
		if bytes > MaxProfileBytes || entries > MaxProfileEntries {
			return fmt.Errorf("it is over the limit of %d GiB or %d files: clear its caches, or use a smaller one",
				MaxProfileBytes>>30, MaxProfileEntries)
		}
		return nil
	}
	return tree{leaves: filestream.StaysBehind, visit: count, cannot: func(string, error) {}}.walk(dir)
}

// send notes what it sends, against which the changes are checked when they come back.
func (p *Profile) send(to *filestream.Sender) error {
	sent, withheld := map[string]stamp{}, map[string]bool{}
	err := tree{
		leaves: filestream.StaysBehind,
		visit: func(path string, info fs.FileInfo, content io.Reader) error {
			if !info.IsDir() {
				sent[path] = stampOf(info)
			}
			return sendEntry(path, info, content, to)
		},
		cannot: func(path string, err error) {
			withheld[path] = true
			if len(withheld) == 1 {
				p.warn(fmt.Sprintf("the browser starts without what cannot be read in its profile folder, such as: %v", err))
			}
		},
	}.walk(p.dir)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent, p.withheld = sent, withheld
	return err
}
