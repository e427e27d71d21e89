package files

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
)

// staging is a lease's folder, and its account of what is in there. Nothing is made until it is needed.
type staging struct {
	path   string
	limits Limits
	onFull func()
	log    *slog.Logger

	mu      sync.Mutex // never held across I/O: the browser's reader takes it
	used    int64
	serial  int
	areas   map[string]*area // by context
	removed bool
}

// area is the part of one context. A page can hand a file to any other there, so uploads stay as long as it does.
type area struct {
	path    string
	used    int64
	removed bool
	uploads map[string]string  // the worker's path for each staged one
	latest  map[string]*upload // by the worker's path
}

var errRemoved = errors.New("its context has been closed")

func (s *Service) newStaging(path, leaseID string) *staging {
	log := s.log.With("lease", leaseID)
	return &staging{path: path, limits: s.limits, onFull: s.onFull, log: log, areas: map[string]*area{}}
}

func (s *staging) area(contextID string) *area {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.areas[contextID] == nil {
		s.areas[contextID] = &area{path: s.newPathLocked(s.path), uploads: map[string]string{}, latest: map[string]*upload{}}
	}
	return s.areas[contextID]
}

func (s *staging) allAreas() map[string]*area {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.areas)
}

func (s *staging) newPath(in *area) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newPathLocked(in.path)
}

func (s *staging) newPathLocked(parent string) string {
	s.serial++
	return filepath.Join(parent, strconv.Itoa(s.serial))
}

// makeFolder looks afterwards whether the lease or the context has gone, since then nobody else would remove it.
func (s *staging) makeFolder(in *area, path string) error {
	err := os.MkdirAll(path, 0o700)
	s.mu.Lock()
	leaseGone, areaGone := s.removed, in.removed
	s.mu.Unlock()
	switch {
	case leaseGone:
		s.delete(s.path)
	case areaGone:
		s.delete(in.path)
	default:
		return onBroker(err)
	}
	return errRemoved
}

func (s *staging) removeArea(contextID string) {
	s.mu.Lock()
	a := s.areas[contextID]
	if a != nil {
		delete(s.areas, contextID)
		s.used, a.removed = s.used-a.used, true
		defer s.delete(a.path) // without the lock
	}
	s.mu.Unlock()
}

func (s *staging) remove() {
	s.mu.Lock()
	s.removed = true
	s.mu.Unlock()
	s.delete(s.path)
}

func (s *staging) delete(path string) {
	if err := os.RemoveAll(path); err != nil {
		s.log.Warn("removing staged files", "error", err)
	}
}

// claim is the room that one transfer takes.
type claim struct {
	staging *staging
	area    *area
	bytes   int64
}

func (c *claim) grow(bytes int64) error {
	s := c.staging
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.area.removed {
		return errRemoved
	}
	if bytes > s.limits.Lease-s.used {
		return fmt.Errorf("a lease may stage %s of files at once (--max-staged-size); closing a context frees its uploads",
			humanize.IBytes(uint64(s.limits.Lease)))
	}
	c.bytes, c.area.used, s.used = c.bytes+bytes, c.area.used+bytes, s.used+bytes
	return nil
}

func (c *claim) release() {
	c.staging.mu.Lock()
	defer c.staging.mu.Unlock()
	if !c.area.removed {
		c.area.used, c.staging.used = c.area.used-c.bytes, c.staging.used-c.bytes
	}
	c.bytes = 0
}

func (l Limits) checkFile(size int64) error {
	if size > l.File {
		return fmt.Errorf("a file may be %s at most (--max-file-size)", humanize.IBytes(uint64(l.File)))
	}
	return nil
}

// checkDisk says if the disk has no room for a file. Chrome cancels a download that it cannot write, deletes it, and
// does not tell why.
func (s *staging) checkDisk(size int64) error {
	available, known := hostinfo.DiskAvailable(s.path)
	if !known || available >= size+hostinfo.DiskFloor {
		return nil
	}
	return s.noteFull(fmt.Errorf("the broker's disk is full, with %s left for staging files (--staging-dir): %w",
		humanize.IBytes(uint64(available)), syscall.ENOSPC))
}

// noteFull tells the operator if err is a full disk's.
func (s *staging) noteFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		s.log.Error("a transfer failed for a full disk", "error", err)
		s.onFull()
	}
	return err
}

// onBroker says whose disk failed, and keeps the host's paths from the worker.
func onBroker(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("in the broker's staging folder: %w", failure.Err)
	}
	return err
}
