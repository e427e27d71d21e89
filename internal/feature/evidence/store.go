package evidence

import (
	"cmp"
	"encoding/json"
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

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	formatVersion = 1
	manifestName  = "evidence.json"
	// stagingPrefix starts the name of a folder that is being written or removed.
	stagingPrefix = ".staging-"
	// keptFailures is how many leases can be told why they have no evidence.
	keptFailures = 1000
)

// Manifest describes one lease's evidence. It is stored as evidence.json.
type Manifest struct {
	Version     int                   `json:"version"`
	ID          string                `json:"id"`
	Tenant      string                `json:"tenant"`
	Labels      map[string]string     `json:"labels,omitempty"`
	Browser     string                `json:"browser"`
	Options     lease.EvidenceOptions `json:"options"`
	Started     time.Time             `json:"started"`
	Ended       time.Time             `json:"ended"`
	Reason      lease.Reason          `json:"reason"`
	Message     string                `json:"message"`
	ExitCode    *int32                `json:"exitCode,omitempty"`
	Screenshots []Screenshot          `json:"screenshots,omitempty"`
	Notes       []string              `json:"notes,omitempty"`

	Files []File `json:"-"` // as found in its folder
}

// Screenshot says what one picture shows.
type Screenshot struct {
	File string    `json:"file"`
	Page int       `json:"page"`
	URL  string    `json:"url"`
	Time time.Time `json:"time"`
}

// File is one file of a lease's evidence.
type File struct {
	Name string
	Size int64
}

// Retention limits what a Store keeps.
type Retention struct {
	Size int64 // for each tenant
	Age  time.Duration
}

// Store keeps evidence as TENANT/LEASE/FILE. A lease's folder appears and goes in one step, so brokers can share it.
type Store struct {
	dir       string
	retention Retention

	pruning sync.Mutex // orders whole scans, and guards known
	known   map[string]map[string]stored

	mu       sync.Mutex
	failures []failure
}

type failure struct {
	tenant, id string
	cause      error
}

// NewStore touches the disk only once there is evidence.
func NewStore(dir string, retention Retention) *Store {
	return &Store{dir: dir, retention: retention, known: map[string]map[string]stored{}}
}

// plainName matches lease ids and the files of evidence, and nothing that could leave a folder.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

// Sees says whose evidence a caller may have.
type Sees func(tenant string) bool

// save has write fill a new folder, and makes that the lease's evidence. write may add to the manifest.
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
	if size := totalSize(filesIn(staging)); size > s.retention.Size {
		return fmt.Errorf("it takes %s, and --max-evidence-size is %s",
			humanize.IBytes(uint64(size)), humanize.IBytes(uint64(s.retention.Size)))
	}
	if err := os.Rename(staging, filepath.Join(parent, m.ID)); err != nil {
		return err
	}
	s.prune(m.Tenant)
	return nil
}

func (m Manifest) encode() []byte {
	m.Version = formatVersion
	data, _ := json.MarshalIndent(m, "", "  ")
	return append(data, '\n')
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

// find returns a lease's folder.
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
		"or its evidence has been removed", id)
}

// Get describes a lease's evidence.
func (s *Store) Get(sees Sees, id string) (Manifest, error) {
	dir, err := s.find(sees, id)
	if err != nil {
		return Manifest{}, err
	}
	return read(dir)
}

func read(dir string) (m Manifest, err error) {
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	id := filepath.Base(dir)
	if err != nil || json.Unmarshal(data, &m) != nil || m.Version < 1 {
		err = refuse.EvidenceUnreadable.Errorf("the evidence of the lease %s has no readable %s", id, manifestName)
	} else if m.Version > formatVersion {
		err = refuse.EvidenceUnreadable.Errorf("the evidence of the lease %s has format %d, and this broker reads up to %d",
			id, m.Version, formatVersion)
	}
	if err != nil {
		m = Manifest{}
	}
	m.ID, m.Tenant, m.Files = id, filepath.Base(filepath.Dir(dir)), filesIn(dir)
	return m, err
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

// Open opens one file of a lease's evidence.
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

// List describes up to limit leases' evidence, newest first, from a cursor that an earlier call has returned as next.
// Evidence that cannot be read is listed with a note, so that it can be deleted.
func (s *Store) List(sees Sees, cursor string, limit int) (page []Manifest, next string) {
	var all []stored
	for _, tenant := range s.tenants(sees) {
		all = append(all, s.prune(tenant)...)
	}
	all = slices.DeleteFunc(all, func(e stored) bool { return cursor != "" && e.order >= cursor })
	slices.SortFunc(all, func(a, b stored) int { return cmp.Compare(b.order, a.order) })
	if len(all) > limit {
		all, next = all[:limit], all[limit-1].order
	}
	for _, e := range all {
		m, err := read(e.dir)
		if err != nil {
			m.Started, m.Ended, m.Notes = e.saved, e.saved, []string{err.Error()}
		}
		if m.Files != nil { // or it has just been removed
			page = append(page, m)
		}
	}
	return page, next
}

// Delete removes a lease's evidence.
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

// Finish records how a lease's job ended. It returns nil if that leaves no cause to keep the evidence.
func (s *Store) Finish(sees Sees, id string, exitCode int32) (*Manifest, error) {
	m, err := s.Get(sees, id)
	switch {
	case err != nil:
		return nil, err
	case !m.Options.AwaitExitCode:
		return nil, refuse.Invalid.Errorf("the lease %s did not ask for await_exit_code", id)
	case m.ExitCode != nil:
		return &m, nil
	}
	dir := filepath.Join(s.dir, m.Tenant, id)
	if exitCode == 0 && m.Reason == lease.Released && m.Options.Mode == lease.OnFailure {
		return nil, remove(dir)
	}
	m.ExitCode = &exitCode
	if err := privatefile.Write(filepath.Join(dir, manifestName), m.encode()); err != nil {
		m.Notes = append(m.Notes, "the exit code could not be stored") // the evidence is still worth having
	}
	m.Files = filesIn(dir)
	return &m, nil
}
