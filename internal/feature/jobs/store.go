// Package jobs knows each `brokerctl run` as a whole: it holds the job's slots, and keeps its state, its tests and what
// it has used. All of that is in plain files, so that any replica of a fleet can answer for it, also after a restart.
package jobs

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	formatVersion = 1
	recordName    = "job.json"
	// maxJobs is how many of a tenant's jobs are kept.
	maxJobs = 20_000
	// lostAfter is when a record that nobody has refreshed must be a dead broker's.
	lostAfter = silenceLimit + 3*refreshInterval
	// settledAfter is when no worker will come back for a job.
	settledAfter  = 24 * time.Hour
	sweepInterval = 10 * time.Minute
)

// Store keeps jobs as jobs/TENANT/ID/FILE, and their usage beside that.
type Store struct {
	dir      string
	maxAge   time.Duration
	writer   string // names the files that only this process appends to
	evidence *evidence.Store
	usage    *usage
	log      *slog.Logger

	holds sync.Map // the *hold of each job whose stream is here, by folder

	history history

	listing sync.Mutex
	settled map[string]map[string]*pb.Job // the jobs that will not change, by tenant and id
}

// NewStore touches the disk only once there is a job or a lease.
func NewStore(dataDir string, maxAge time.Duration, kept *evidence.Store, log *slog.Logger) *Store {
	writer := strings.ToLower(rand.Text()[:10])
	return &Store{
		dir: filepath.Join(dataDir, "jobs"), maxAge: maxAge, writer: writer, evidence: kept, log: log,
		usage:   &usage{dir: filepath.Join(dataDir, "usage"), writer: writer, log: log, pending: map[account]amounts{}},
		settled: map[string]map[string]*pb.Job{}, history: history{jobs: map[string]map[string]pastJob{}},
	}
}

// record is job.json.
type record struct {
	Version int             `json:"version"`
	Holder  string          `json:"holder"` // the stream that may write it
	Heard   time.Time       `json:"heard"`
	Job     json.RawMessage `json:"job"`
}

var lenient = protojson.UnmarshalOptions{DiscardUnknown: true}

func (s *Store) folder(tenant, id string) string { return filepath.Join(s.dir, tenant, id) }

func (s *Store) write(job *pb.Job, holder string) error {
	described, err := protojson.Marshal(job)
	if err != nil {
		return err
	}
	dir := s.folder(job.GetTenant(), job.GetId())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	data, _ := json.MarshalIndent(record{formatVersion, holder, time.Now(), described}, "", "  ")
	return privatefile.Write(filepath.Join(dir, recordName), append(data, '\n'))
}

// read returns a nil job for a record that is missing, damaged or of a later format.
func (s *Store) read(tenant, id string) (job *pb.Job, r record) {
	data, _ := os.ReadFile(filepath.Join(s.folder(tenant, id), recordName))
	job = &pb.Job{}
	if json.Unmarshal(data, &r) != nil || r.Version != formatVersion || lenient.Unmarshal(r.Job, job) != nil {
		return nil, record{}
	}
	job.Tenant, job.Id = tenant, id
	if job.GetEndTime() == nil && time.Since(r.Heard) > lostAfter {
		giveUp(job, r.Heard, "its broker stopped, and its worker has not come back")
	}
	return job, r
}

// giveUp ends a job that has no exit code.
func giveUp(job *pb.Job, at time.Time, why string) {
	job.State, job.EndTime, job.Message, job.QueuePosition = pb.JobState_JOB_STATE_LOST, timestamppb.New(at), why, 0
	if job.GetStartTime() == nil {
		job.State = pb.JobState_JOB_STATE_NOT_STARTED
	}
}

func (s *Store) tenants(sees evidence.Sees) []string {
	return slices.DeleteFunc(namesIn(s.dir), func(tenant string) bool { return !sees(tenant) })
}

func namesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // it may not exist yet
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (s *Store) find(sees evidence.Sees, id string) (*pb.Job, error) {
	if !sessions.JobID.MatchString(id) {
		return nil, refuse.Invalid.Errorf("%.80q is not a job's id", id)
	}
	for _, tenant := range s.tenants(sees) {
		if job, _ := s.read(tenant, id); job != nil {
			return job, nil
		}
	}
	return nil, refuse.NoJob.Errorf("there is no job %s: it is older than --max-job-age, or was another broker's", id)
}

// list returns a tenant's jobs, which must not be changed. It reads only those that may have.
func (s *Store) list(tenant string) (all []*pb.Job) {
	s.listing.Lock()
	before := s.settled[tenant]
	s.listing.Unlock()
	settled := make(map[string]*pb.Job, len(before))
	for _, id := range namesIn(filepath.Join(s.dir, tenant)) {
		job := before[id]
		if job == nil {
			job, _ = s.read(tenant, id)
		}
		if job == nil {
			continue
		}
		if job.ExitCode != nil || job.GetEndTime() != nil && time.Since(job.GetEndTime().AsTime()) > settledAfter {
			settled[id] = job
		}
		all = append(all, job)
	}
	s.listing.Lock()
	defer s.listing.Unlock()
	s.settled[tenant] = settled
	return all
}

// prune goes by the folders' times, so that a record of any format counts. A running job's is always fresh.
func (s *Store) prune(tenant string) {
	var folders []os.FileInfo
	for _, id := range namesIn(filepath.Join(s.dir, tenant)) {
		if info, err := os.Stat(s.folder(tenant, id)); err == nil {
			folders = append(folders, info)
		}
	}
	slices.SortFunc(folders, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range folders {
		if i >= maxJobs || time.Since(info.ModTime()) > s.maxAge {
			_ = os.RemoveAll(s.folder(tenant, info.Name())) // the next round tries again
		}
	}
}

// Keep writes usage and applies the limits until ctx ends.
func (s *Store) Keep(ctx context.Context) {
	defer wait.Background(s.usage.keepWriting)()
	for {
		for _, tenant := range namesIn(s.dir) {
			s.prune(tenant)
			s.pastOf(ctx, tenant) // so that nobody waits for it, and while old jobs still have their evidence
		}
		s.usage.prune()
		if !wait.For(ctx, min(sweepInterval, s.maxAge)) {
			return
		}
	}
}
