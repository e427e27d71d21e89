package evidence

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/server"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	formatVersion = 1
	manifestName  = "evidence.json"
)

// Manifest describes one piece of evidence. It is stored as evidence.json.
type Manifest struct {
	Version     int                   `json:"version"`
	ID          string                `json:"id"`
	LeaseID     string                `json:"leaseId,omitempty"`
	JobID       string                `json:"jobId,omitempty"`
	Tenant      string                `json:"tenant"`
	Labels      map[string]string     `json:"labels,omitempty"`
	Attempt     *Attempt              `json:"attempt,omitempty"`
	Browser     string                `json:"browser"`
	Options     lease.EvidenceOptions `json:"options"`
	Started     time.Time             `json:"started"`
	Ended       time.Time             `json:"ended"`
	Reason      lease.Reason          `json:"reason,omitempty"` // empty if the attempt ended before the lease
	Message     string                `json:"message,omitempty"`
	ExitCode    *int32                `json:"exitCode,omitempty"`
	PageError   string                `json:"pageError,omitempty"`
	PageURL     string                `json:"pageUrl,omitempty"`
	Screenshots []Capture             `json:"screenshots,omitempty"`
	Videos      []Capture             `json:"videos,omitempty"`
	Notes       []string              `json:"notes,omitempty"`

	Files []File    `json:"-"` // as found in its folder
	saved time.Time // only in a list
}

func newManifest(spec lease.Spec, browser string) Manifest {
	return Manifest{
		ID: spec.ID, LeaseID: spec.ID, JobID: spec.Options.JobID, Tenant: spec.Tenant, Labels: spec.Options.Labels,
		Browser: browser, Options: spec.Options.Evidence, Started: time.Now(),
	}
}

// Capture says what a picture or a video shows, and from when.
type Capture struct {
	File string    `json:"file"`
	Page int       `json:"page,omitempty"`
	URL  string    `json:"url,omitempty"`
	Time time.Time `json:"time"`
}

// File is one file of a piece of evidence.
type File struct {
	Name string
	Size int64
}

// Attempt is the API's message as a part of a JSON file.
type Attempt struct{ *pb.TestAttempt }

func (a *Attempt) get() *pb.TestAttempt {
	if a == nil {
		return nil
	}
	return a.TestAttempt
}

// MarshalJSON implements json.Marshaler.
func (a *Attempt) MarshalJSON() ([]byte, error) { return protojson.Marshal(a.TestAttempt) }

// UnmarshalJSON implements json.Unmarshaler.
func (a *Attempt) UnmarshalJSON(data []byte) error {
	a.TestAttempt = &pb.TestAttempt{}
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, a.TestAttempt)
}

func (m *Manifest) note(format string, args ...any) {
	m.Notes = append(m.Notes, fmt.Sprintf(format, args...))
}

func (m *Manifest) encode() []byte {
	m.Version = formatVersion
	data, _ := json.MarshalIndent(m, "", "  ")
	return append(data, '\n')
}

func readManifest(dir string) (m Manifest, err error) {
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	switch id := filepath.Base(dir); {
	case err != nil || json.Unmarshal(data, &m) != nil || m.Version < 1:
		return Manifest{}, refuse.EvidenceUnreadable.Errorf("the evidence %s has no readable %s", id, manifestName)
	case m.Version > formatVersion:
		return Manifest{}, refuse.EvidenceUnreadable.Errorf("the evidence %s has format %d, and this broker reads up to %d",
			id, m.Version, formatVersion)
	}
	return m, nil
}

// read describes a folder of the store, as far as it can.
func read(dir string) (Manifest, error) {
	m, err := readManifest(dir)
	m.ID, m.Tenant, m.Files = filepath.Base(dir), filepath.Base(filepath.Dir(dir)), filesIn(dir)
	return m, err
}

// Proto is the manifest as the API has it.
func (m *Manifest) Proto() *pb.Evidence {
	if m == nil {
		return nil
	}
	out := &pb.Evidence{
		Id: m.ID, LeaseId: cmp.Or(m.LeaseID, m.ID), JobId: m.JobID, Tenant: server.ValidText(m.Tenant), Labels: m.Labels,
		StartTime: timestamppb.New(m.Started), EndTime: timestamppb.New(m.Ended), ExitCode: m.ExitCode, Notes: m.Notes,
		Attempt: m.Attempt.get(), PageError: m.PageError, PageUrl: m.PageURL,
	}
	if m.Reason != "" || m.Attempt == nil {
		out.End = server.EndToProto(lease.End{Reason: m.Reason, Message: m.Message})
	}
	if !m.saved.IsZero() {
		out.StoreTime = timestamppb.New(m.saved)
	}
	if out.Attempt != nil {
		out.Attempt.EvidenceId, out.Attempt.PageError = m.ID, m.PageError
	}
	captures := slices.Concat(m.Screenshots, m.Videos)
	for _, file := range m.Files {
		described := &pb.EvidenceFile{Name: file.Name, SizeBytes: file.Size}
		if i := slices.IndexFunc(captures, func(c Capture) bool { return c.File == file.Name }); i >= 0 {
			described.Time = timestamppb.New(captures[i].Time)
		}
		out.Files = append(out.Files, described)
	}
	return out
}
