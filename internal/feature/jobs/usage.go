package jobs

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/sys/linefile"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	usageVersion  = 1
	usageInterval = 2 * time.Second
	usageAge      = 400 * day
	day           = 24 * time.Hour
)

// account is what usage is summed by.
type account struct {
	Tenant     string `json:"tenant"`
	Repository string `json:"repository,omitempty"`
	Job        string `json:"job,omitempty"`
	JobID      string `json:"jobId,omitempty"`
	Day        string `json:"-"`
}

func (a account) compare(b account) int {
	return slices.Compare(
		[]string{a.Tenant, a.Day, a.Repository, a.Job, a.JobID}, []string{b.Tenant, b.Day, b.Repository, b.Job, b.JobID})
}

// amounts are those of the API's Usage.
type amounts struct {
	Jobs         int32   `json:"jobs,omitempty"`
	FailedJobs   int32   `json:"failedJobs,omitempty"`
	FailedTests  int32   `json:"failedTests,omitempty"`
	Leases       int32   `json:"leases,omitempty"`
	FailedLeases int32   `json:"failedLeases,omitempty"`
	LeaseSeconds float64 `json:"leaseSeconds,omitempty"`
	CPUSeconds   float64 `json:"cpuSeconds,omitempty"`
	WaitSeconds  float64 `json:"waitSeconds,omitempty"`
	SlotSeconds  float64 `json:"slotSeconds,omitempty"`
}

func (a amounts) plus(b amounts) amounts {
	return amounts{
		a.Jobs + b.Jobs, a.FailedJobs + b.FailedJobs, a.FailedTests + b.FailedTests,
		a.Leases + b.Leases, a.FailedLeases + b.FailedLeases, a.LeaseSeconds + b.LeaseSeconds,
		a.CPUSeconds + b.CPUSeconds, a.WaitSeconds + b.WaitSeconds, a.SlotSeconds + b.SlotSeconds,
	}
}

// entry is one line of a usage file: what an account has used since its last.
type entry struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	account
	amounts
}

// usage appends to DAY.WRITER.jsonl, a file for each day in UTC and each run of a broker.
type usage struct {
	dir, writer string
	log         *slog.Logger

	writing sync.Mutex
	failing bool

	mu      sync.Mutex
	pending map[account]amounts
}

// Count hears the events of leases.
func (s *Store) Count(event sessions.Event) {
	l := event.Lease
	owner := &pb.Job{Tenant: l.Spec.Tenant, Id: l.Spec.Options.JobID, Labels: l.Spec.Options.Labels}
	if event.Kind == sessions.Ended {
		used := amounts{Leases: 1, LeaseSeconds: event.Time.Sub(l.Created).Seconds(), WaitSeconds: l.Waited.Seconds()}
		if l.End.Reason != lease.Released {
			used.FailedLeases = 1
		}
		s.usage.add(owner, used)
	}
	if event.Kind == sessions.Disposed && l.Usage.CPU > 0 { // closing its pages has taken some too
		s.usage.add(owner, amounts{CPUSeconds: l.Usage.CPU.Seconds()})
	}
}

// add does not block.
func (u *usage) add(owner *pb.Job, used amounts) {
	key := account{owner.GetTenant(), owner.GetLabels()["repository"], owner.GetLabels()["job"], owner.GetId(), ""}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.pending[key] = u.pending[key].plus(used)
}

func (u *usage) keepWriting(ctx context.Context) {
	for wait.For(ctx, usageInterval) {
		u.write()
	}
	u.write()
}

func (u *usage) write() {
	u.writing.Lock()
	defer u.writing.Unlock()
	u.mu.Lock()
	pending := u.pending
	u.pending = map[account]amounts{}
	u.mu.Unlock()
	if len(pending) == 0 {
		return
	}
	now := time.Now().UTC()
	var lines []byte
	for key, used := range pending {
		line, _ := json.Marshal(entry{usageVersion, now, key, used})
		lines = append(append(lines, line...), '\n')
	}
	err := os.MkdirAll(u.dir, 0o700)
	if err == nil {
		err = linefile.Append(filepath.Join(u.dir, now.Format(time.DateOnly)+"."+u.writer+".jsonl"), lines, math.MaxInt64)
	}
	if err != nil && !u.failing {
		u.log.Error("usage is not being stored", "error", err)
	}
	u.failing = err != nil
}

// files lists those of the days that overlap a span.
func (u *usage) files(from, to time.Time) (paths []string) {
	for _, name := range namesIn(u.dir) {
		date, _, _ := strings.Cut(name, ".")
		if began, err := time.Parse(time.DateOnly, date); err == nil && began.Before(to) && began.Add(day).After(from) {
			paths = append(paths, filepath.Join(u.dir, name))
		}
	}
	return paths
}

func (u *usage) prune() {
	for _, path := range u.files(time.Time{}, time.Now().Add(-usageAge-day)) {
		_ = os.Remove(path) // the next round tries again
	}
}

// sum leaves out a damaged line.
func (u *usage) sum(sees evidence.Sees, group pb.UsageGroup, from, to time.Time) (sums totals, err error) {
	sums = totals{}
	for _, path := range u.files(from, to) {
		linefile.Read(path, 0, func(line []byte) {
			var e entry
			damaged := json.Unmarshal(line, &e) != nil
			if e.Version > usageVersion {
				err = refuse.Unsupported.Errorf("%s has usage of format %d, and this broker reads up to %d",
					filepath.Base(path), e.Version, usageVersion)
			}
			if damaged || !sees(e.Tenant) || e.Time.Before(from) || !e.Time.Before(to) {
				return
			}
			if group != pb.UsageGroup_USAGE_GROUP_JOB {
				e.Job, e.JobID = "", ""
			}
			if group == pb.UsageGroup_USAGE_GROUP_UNSPECIFIED || group == pb.UsageGroup_USAGE_GROUP_DAY {
				e.Repository = ""
			}
			if group == pb.UsageGroup_USAGE_GROUP_DAY {
				e.Day = e.Time.UTC().Format(time.DateOnly)
			}
			sums[e.account] = sums[e.account].plus(e.amounts)
		})
	}
	return sums, err
}

// totals are the sums of one answer.
type totals map[account]amounts

func (sums totals) addRows(rows []*pb.Usage) {
	for _, r := range rows {
		key := account{r.GetTenant(), r.GetRepository(), r.GetJob(), r.GetJobId(), r.GetDay()}
		sums[key] = sums[key].plus(amounts{
			r.GetJobs(), r.GetFailedJobs(), r.GetFailedTests(), r.GetLeases(), r.GetFailedLeases(),
			r.GetLeaseSeconds(), r.GetCpuSeconds(), r.GetWaitSeconds(), r.GetSlotSeconds(),
		})
	}
}

func (sums totals) rows() (rows []*pb.Usage) {
	for _, key := range slices.SortedFunc(maps.Keys(sums), account.compare) {
		a := sums[key]
		rows = append(rows, &pb.Usage{
			Tenant: key.Tenant, Repository: key.Repository, Job: key.Job, JobId: key.JobID, Day: key.Day,
			Jobs: a.Jobs, FailedJobs: a.FailedJobs, FailedTests: a.FailedTests, Leases: a.Leases, FailedLeases: a.FailedLeases,
			LeaseSeconds: a.LeaseSeconds, CpuSeconds: a.CPUSeconds, WaitSeconds: a.WaitSeconds, SlotSeconds: a.SlotSeconds,
		})
	}
	return rows
}
