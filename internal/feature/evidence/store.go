package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	// stagingPrefix starts the name of a folder that is being written or removed.
	stagingPrefix = ".staging-"
	// keptFailures is how many leases can be told why they have no evidence.
	keptFailures = 1000
)

// Retention limits what a Store keeps.
type Retention struct {
	Size int64 // for each tenant
	Age  time.Duration
}

// Store keeps evidence as TENANT/ID/FILE. A folder appears and goes in one step, so brokers can share it.
type Store struct {
	dir       string
	retention Retention

	grew chan struct{} // wakes Sweep

	mu       sync.Mutex
	known    map[string]*index // by tenant
	grown    map[string]bool   // the tenants that have stored something since they were pruned
	failures []failure
}

type failure struct {
	tenant, id string
	cause      error
}

// NewStore touches the disk only once there is evidence.
func NewStore(dir string, retention Retention) *Store {
	return &Store{
		dir: dir, retention: retention, grew: make(chan struct{}, 1), known: map[string]*index{}, grown: map[string]bool{},
	}
}

// plainName matches the ids and the files of evidence, and nothing that could leave a folder.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

// Sees says whose evidence a caller may have.
type Sees func(tenant string) bool

// save has write fill a new folder, and makes that the evidence. write may add to the manifest.
func (s *Store) save(m *Manifest, write func(dir string) error) (err error) {
	defer func() {
		if err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.failures = append(s.failures[max(0, len(s.failures)+1-keptFailures):], failure{m.Tenant, m.ID, err})
		}
	}()
	parent := filepath.Join(s.dir, m.Tenant)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(parent, stagingPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := write(staging); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(staging, manifestName), m.encode(), 0o600); err != nil {
		return err
	}
	return s.adopt(m, staging)
}

// adopt moves a complete folder into the store.
func (s *Store) adopt(m *Manifest, dir string) error {
	if size := totalSize(filesIn(dir)); size > s.retention.Size {
		return fmt.Errorf("it takes %s, and --max-evidence-size is %s",
			humanize.IBytes(uint64(size)), humanize.IBytes(uint64(s.retention.Size)))
	}
	parent := filepath.Join(s.dir, m.Tenant)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	if err := os.Rename(dir, filepath.Join(parent, m.ID)); err != nil {
		return err
	}
	// A test's connection may be waiting, so making room is left to Sweep.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grown[m.Tenant] = true
	wait.Offer(s.grew, struct{}{})
	return nil
}

// tenants lists those that have a folder.
func (s *Store) tenants(sees Sees) (names []string) {
	entries, _ := os.ReadDir(s.dir) // it may not exist yet
	for _, entry := range entries {
		if entry.IsDir() && sees(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// find returns the folder of a piece of evidence.
func (s *Store) find(sees Sees, id string) (string, error) {
	if !plainName.MatchString(id) {
		return "", refuse.Invalid.Errorf("%.80q is not a lease's id", id)
	}
	for _, tenant := range s.tenants(sees) {
		dir := filepath.Join(s.dir, tenant, id)
		if info, err := os.Stat(dir); err == nil && !s.expired(info.ModTime()) {
			return dir, nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.failures, func(f failure) bool { return f.id == id && sees(f.tenant) }); i >= 0 {
		cause := s.failures[i].cause
		if inFile, ok := errors.AsType[*fs.PathError](cause); ok {
			cause = inFile.Err // the path is the operator's business
		}
		return "", refuse.NoEvidence.Errorf("the broker could not store the evidence of the lease %s: %v", id, cause)
	}
	return "", refuse.NoEvidence.Errorf("there is no evidence of the lease %s: it had no --evidence, did not fail, "+
		"or its evidence has been removed; `brokerctl evidence list %[1]s` finds that of its tests", id)
}

// Get describes a piece of evidence.
func (s *Store) Get(sees Sees, id string) (Manifest, error) {
	dir, err := s.find(sees, id)
	if err != nil {
		return Manifest{}, err
	}
	return read(dir)
}

func filesIn(dir string) (files []File) {
	entries, _ := os.ReadDir(dir) // another broker may have removed it
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && plainName.MatchString(entry.Name()) {
			files = append(files, File{entry.Name(), info.Size()})
		}
	}
	return files
}

func totalSize(files []File) (size int64) {
	for _, file := range files {
		size += file.Size
	}
	return size
}

// Open opens one file of a piece of evidence.
func (s *Store) Open(sees Sees, id, name string) (*os.File, error) {
	dir, err := s.find(sees, id)
	if err != nil {
		return nil, err
	}
	if plainName.MatchString(name) {
		if file, err := os.OpenInRoot(dir, name); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return nil, refuse.NoEvidence.Errorf("the evidence of the lease %s has no file %.80q", id, name)
}

// Delete removes a piece of evidence.
func (s *Store) Delete(sees Sees, id string) error {
	dir, err := s.find(sees, id)
	if err != nil {
		return err
	}
	return remove(dir)
}

// remove takes the folder away first, so that nobody reads half of it.
func remove(dir string) error {
	aside := filepath.Join(filepath.Dir(dir), stagingPrefix+filepath.Base(dir))
	if err := os.Rename(dir, aside); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		aside = dir // a full disk may have no room for the name
	}
	return os.RemoveAll(aside)
}
