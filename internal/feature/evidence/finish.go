package evidence

import (
	"cmp"
	"math"
	"path/filepath"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// clockSkew is by how much the clock of a shared volume may be behind a broker's.
const clockSkew = time.Hour

// OfJob lists all that a job has left, newest first.
func (s *Store) OfJob(job *pb.Job) []*Manifest {
	filter := Filter{JobID: job.GetId(), Since: job.GetCreateTime().AsTime().Add(-clockSkew)}
	all, _ := s.List(func(tenant string) bool { return tenant == job.GetTenant() }, filter, "", math.MaxInt)
	return all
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
	if kept, err := s.Settle(&m, JobEnd{ExitCode: exitCode}, nil); !kept {
		return nil, err
	}
	return &m, nil
}

// JobEnd is how the job ended that a lease was part of.
type JobEnd struct {
	ExitCode int32
	// TestsFailed says that a failure is explained by tests, which have evidence of their own.
	TestsFailed bool
}

// Settle drops evidence that its job's end leaves no cause to keep, and otherwise stores the manifest with the exit
// code. attempt, which may be nil, is what the job knows of the attempt that the evidence is of.
func (s *Store) Settle(m *Manifest, end JobEnd, attempt *pb.TestAttempt) (kept bool, err error) {
	if attempt != nil {
		m.Attempt.Number, m.Attempt.Outcome = attempt.GetNumber(), attempt.GetOutcome()
		m.Attempt.Error = cmp.Or(m.Attempt.GetError(), attempt.GetError())
	}
	dir := filepath.Join(s.dir, m.Tenant, m.ID)
	if m.Options.Mode == lease.OnFailure && !m.showsFailure(end) {
		return false, remove(dir)
	}
	m.ExitCode = &end.ExitCode
	if err := privatefile.Write(filepath.Join(dir, manifestName), m.encode()); err != nil {
		m.note("the exit code could not be stored") // the evidence is still worth having
	}
	s.forgetAbout(m.Tenant, dir)
	m.Files = filesIn(dir)
	return true, nil
}

func (m *Manifest) showsFailure(end JobEnd) bool {
	switch {
	case m.Reason != "" && m.Reason != lease.Released:
		return true
	case m.Attempt != nil:
		return Failed(m.Attempt.GetOutcome())
	}
	return end.ExitCode != 0 && (!end.TestsFailed || m.PageError != "")
}
