package jobs

import (
	"bytes"
	"encoding/gob"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
	"github.com/browserbroker/browserbroker/internal/wire/words"
)

// digestName is a file with one row for each of a job's tests. It only saves reading the attempts, from which it is
// made again if it is missing or damaged.
const digestName = "digest-1.gob"

// row is how one test did in one job.
type row struct {
	File, Title, ID              string
	Outcome                      pb.TestOutcome
	Seconds                      float32
	Error, PageError, EvidenceID string
}

var lineNumber = regexp.MustCompile(`(:\d+)+$`)

func rowsOf(t *tally) (rows []row) {
	for _, test := range t.tests {
		telling, last := words.Telling(test), test.GetAttempts()[len(test.GetAttempts())-1]
		r := row{
			File: lineNumber.ReplaceAllString(test.GetFile(), ""), Title: test.GetTitle(), ID: test.GetId(),
			Outcome: test.GetOutcome(), Error: briefly(telling.GetError()), PageError: telling.GetPageError(),
			EvidenceID: telling.GetEvidenceId(),
		}
		if last.GetStartTime() != nil && last.GetEndTime() != nil {
			r.Seconds = float32(max(0, last.GetEndTime().AsTime().Sub(last.GetStartTime().AsTime()).Seconds()))
		}
		rows = append(rows, r)
	}
	return rows
}

// writeDigest does its best. A job without an exit code gets none, since its worker may come back.
func (s *Store) writeDigest(job *pb.Job, t *tally) []row {
	rows := rowsOf(t)
	var data bytes.Buffer
	if job.ExitCode != nil && len(rows) > 0 && gob.NewEncoder(&data).Encode(rows) == nil {
		_ = privatefile.Write(filepath.Join(s.folder(job.GetTenant(), job.GetId()), digestName), data.Bytes())
	}
	return rows
}

// digest is for a job that has ended.
func (s *Store) digest(job *pb.Job) (rows []row) {
	dir := s.folder(job.GetTenant(), job.GetId())
	data, _ := os.ReadFile(filepath.Join(dir, digestName)) // a missing one does not decode
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&rows) == nil {
		return rows
	}
	if job.ExitCode != nil && proto.Size(job.GetTests()) == 0 {
		return nil
	}
	if before, err := os.Stat(dir); err == nil { // the folder's time is the job's age
		defer func() { _ = os.Chtimes(dir, time.Time{}, before.ModTime()) }()
	}
	return s.writeDigest(job, s.finalTally(job))
}
