// Package lease holds the plain types that the broker's packages share: what a worker asks for, what it is given,
// and how a lease ends or is refused.
package lease

import (
	"time"

	"github.com/browserbroker/browserbroker/devtools"
)

// Spec is one lease, as the browser's side needs to know it.
type Spec struct {
	ID      string // empty until the lease is granted
	Tenant  string
	Options Options
}

// MaxDownloadPath bounds a download folder's name in bytes, in Options and in a client's command alike.
const MaxDownloadPath = 4096

// Options is what a worker asks for. The API's LeaseOptions documents each field.
type Options struct {
	Labels                map[string]string
	TTL                   time.Duration
	Context               ContextOptions
	Borrow                bool
	SharedTab             bool
	Exclusive             bool
	FreshContexts         bool
	LaunchFlags           []string
	BrowserKind           string
	Language              string
	Browser               string
	ProfileFolder         string
	WorkerTimeZone        string
	DiscardProfileChanges bool
	Tunnel                bool
	Expose                []string
	Hosts                 []string
	Files                 bool
	DownloadFolder        string
	Profile               string
	SaveProfile           bool
	ProfileDraft          string
	Reuse                 string
	Evidence              EvidenceOptions
	JobID                 string
	Driver                *DriverOptions
}

// DriverOptions ask for a lease that a driver serves. The API's DriverOptions documents each field.
type DriverOptions struct {
	Protocol      DriverProtocol
	Browsers      []DriverBrowser
	ClientVersion string
	Watched       bool
}

// DriverProtocol has the numbers of the API's.
type DriverProtocol int32

// The protocols.
const (
	WebDriver DriverProtocol = iota + 1
	Playwright
)

// DriverBrowser is a browser that a driver's client asks for.
type DriverBrowser struct{ Name, Version, Platform string }

// ContextOptions are defaults for a lease's pages. A zero field leaves the browser's own.
type ContextOptions struct {
	Viewport  Viewport
	UserAgent string
	Locale    string
	Languages string // for Accept-Language, where a launch flag lists more than Locale: "de-CH,en"
	TimeZone  string
}

// Viewport is a size in CSS pixels.
type Viewport struct{ Width, Height int }

// Capabilities says what a browser or a lease can do. The API's Capabilities documents each field.
type Capabilities struct {
	Contexts    bool
	Borrow      bool
	Exclusive   bool
	Tunnel      bool
	Files       bool
	Clipboard   bool
	FileURLs    bool
	SharedTabs  bool
	PageTracing bool
	CDP         bool
}

// Placement is where a lease lives, and what it can do there.
type Placement struct {
	BrowserID    string
	Rung         int
	Version      devtools.Version
	Capabilities Capabilities
	Reused       bool      // its default context is one that an earlier lease used
	Notices      []string  // for the worker to show once
	Warnings     *Warnings // those that come after the grant; may be nil
}

// Usage counts what a lease has now.
type Usage struct {
	Contexts, Pages, Connections int
	Commands                     int64         // that its clients have sent so far
	CPU                          time.Duration // so far; 0 where it is not measured
}

// BrowserStatus describes one browser to an operator. The API's Browser documents each field.
type BrowserStatus struct {
	ID           string
	Backend      string
	Endpoint     string
	Launched     bool
	Connected    bool
	Error        string
	Version      devtools.Version
	Capabilities Capabilities
	Leases       int
	Confined     bool
	Confinement  string
	Guards       []string
}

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
