package evidence

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/wire/marks"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	maxNameBytes  = 1024
	maxErrorBytes = 4096
)

// Failed is also true of what never ended.
func Failed(outcome pb.TestOutcome) bool {
	return outcome == pb.TestOutcome_TEST_OUTCOME_FAILED || outcome == pb.TestOutcome_TEST_OUTCOME_UNSPECIFIED
}

// CheckAttempt refuses a worker's report, or makes it fit to be stored.
func CheckAttempt(a *pb.TestAttempt) error {
	switch {
	case a.GetTitle() == "":
		return refuse.Invalid.Errorf("a test needs a title")
	case max(len(a.GetTestId()), len(a.GetTitle()), len(a.GetFile()), len(a.GetFailedLine())) > maxNameBytes:
		return refuse.Invalid.Errorf("a test's id, title and file may have %d bytes each", maxNameBytes)
	case a.GetNumber() < 0:
		return refuse.Invalid.Errorf("the attempt %d is negative", a.GetNumber())
	case a.GetOutcome() < 0 || a.GetOutcome() > pb.TestOutcome_TEST_OUTCOME_SKIPPED:
		return refuse.Invalid.Errorf("an attempt cannot have the outcome %s", a.GetOutcome())
	case pb.TestOutcome_name[int32(a.GetVerdict())] == "":
		return refuse.Invalid.Errorf("a test cannot have the verdict %s", a.GetVerdict())
	}
	a.TestId = cmp.Or(a.GetTestId(), a.GetFile()+" "+a.GetTitle())
	a.Error, a.PageError, a.EvidenceId = clipError(activity.MaskText(a.GetError())), "", ""
	return nil
}

func clipError(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "")
}

// markListener hears the marks of one lease's clients.
type markListener struct {
	report    func(*pb.TestAttempt)
	recording *recording // nil without evidence
	inTurn    sync.Mutex // since a lease may have several connections
}

// hear holds back the client's later commands, which belong to the next test.
func (m *markListener) hear(c *scope.Command) error {
	if !c.Params.Has(marks.Parameter) {
		return nil
	}
	said, attempt, err := readMark(c.Params.Raw(marks.Parameter))
	if err != nil {
		return envelope.Errorf(envelope.CodeInvalidParams, "%s: %v", marks.Parameter, err)
	}
	m.inTurn.Lock()
	defer m.inTurn.Unlock()
	if !said.Ended() {
		m.recording.beginTest(attempt, said.Outcome == marks.Passing)
		return nil
	}
	attempt.EndTime = timestamppb.Now()
	m.recording.endTest(attempt, said.Error, c)
	if !said.Reported {
		m.report(attempt)
	} else if attempt.GetError() != "" {
		told := proto.CloneOf(attempt)
		told.StartTime = nil                   // the runner's own times count
		if !said.Alone || m.recording == nil { // later lines may quote what was typed where this lease has not seen it
			told.Error, _, _ = strings.Cut(attempt.GetError(), "\n")
		}
		m.report(told)
	}
	return nil
}

func readMark(text []byte) (said marks.Mark, attempt *pb.TestAttempt, err error) {
	const form = "an object with title and outcome, and perhaps file, error, id and attempt"
	const outcomes = "passed, failed, skipped, running and passing"
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&said); err != nil {
		return said, nil, refuse.Invalid.Errorf("want %s: %v", form, err)
	}
	outcome, known := marks.Outcomes[said.Outcome]
	if !known {
		return said, nil, refuse.Invalid.Errorf("the outcome %.40q is none of %s", said.Outcome, outcomes)
	}
	attempt = &pb.TestAttempt{TestId: said.ID, Title: said.Title, File: said.File, Number: said.Attempt}
	attempt.Outcome, attempt.Error = outcome, said.Error
	return said, attempt, CheckAttempt(attempt)
}
