package lease

// EvidenceMode says when a lease's evidence is kept. The zero value records nothing.
type EvidenceMode string

// The modes that record.
const (
	OnFailure EvidenceMode = "on-failure"
	Always    EvidenceMode = "always"
)

// EvidenceOptions say what to record. The API's EvidenceOptions documents each field.
type EvidenceOptions struct {
	Mode          EvidenceMode `json:"mode"`
	Bodies        bool         `json:"bodies"`
	Video         bool         `json:"video"`
	AwaitExitCode bool         `json:"awaitExitCode"`
}
