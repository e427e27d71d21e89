package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/localzone"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/wire/fileagent"
)

// LeaseOptions says what lease to acquire. The zero value takes the broker's defaults.
type LeaseOptions struct {
	// Labels are free text for people, such as "worker" and "job".
	Labels map[string]string
	// TTL is how long the lease outlives this process, or a network cut.
	TTL time.Duration
	// MaxWait is how long to wait in the broker's queue.
	MaxWait time.Duration
	// Borrow opens tabs in the browser's default context, with its owner's logins.
	Borrow bool
	// SharedTab, with Borrow, also takes a tab that the owner has shared through the extension.
	SharedTab bool
	// Exclusive takes a launched browser that no other lease uses.
	Exclusive bool
	// FreshContexts gives each context a new renderer, where the broker would wipe the last one and use it again.
	FreshContexts bool
	// LaunchFlags are Chrome's command-line flags, as a client would pass them to a local browser.
	LaunchFlags []string
	// BrowserKind is the kind that a client would launch: "headless-shell", "chrome" or "msedge". Empty takes any.
	BrowserKind string
	// Browser pins a build, by its name or major version.
	Browser string
	// ProfileFolder is a user data folder on this machine. The lease gets a browser of its own that starts with its
	// content, and Release brings back what has changed.
	ProfileFolder string
	// DiscardProfileChanges leaves ProfileFolder as it is.
	DiscardProfileChanges bool
	// Profile names the stored cookies and localStorage that each of the lease's contexts starts with.
	Profile string
	// SaveProfile stores the last context that the lease used as Profile, on a clean release.
	SaveProfile bool
	// ProfileDraft is a random name. It keeps what is saved from all other leases until Client.FinishProfileDraft.
	ProfileDraft string
	// Reuse is a key under which leases take turns at one live default context, with its pages.
	Reuse string
	// Evidence has the broker record the lease's pages.
	Evidence EvidenceOptions

	// Viewport is the size of a page, in CSS pixels.
	Viewport Viewport
	// UserAgent is the User-Agent header and navigator.userAgent.
	UserAgent string
	// Locale is a BCP 47 tag such as "de-CH".
	Locale string
	// TimeZone is an IANA name such as "Europe/Zurich".
	TimeZone string
	// WorkerTimeZone applies where TimeZone is empty and the lease is not borrowed. Empty means this machine's.
	WorkerTimeZone string

	// Language is that of the environment in which a client would launch its browser, such as "de_CH". Empty takes any.
	Language string
	// Dir is the base of relative upload and download paths. Empty means the working folder.
	Dir string
	// DownloadFolder takes the downloads for which no CDP client has named a folder. Empty means that those are cancelled.
	DownloadFolder string
	// FileRoots are folders that file: URLs may read, besides Dir's project, the temporary folder and the page's own.
	FileRoots []string
	// NoFiles keeps the lease away from this machine's disk: uploads by path fail, and downloads are cancelled.
	NoFiles bool

	// OnWarning is told what the user should know and CDP cannot say, such as why a download was cancelled. It is
	// called concurrently. Nil writes to stderr.
	OnWarning func(text string)
	// Expose lists hosts that pages reach through this machine, as they do localhost: "db", "*.internal", "api:8080".
	Expose []string
	// NoTunnel leaves localhost to the browser's host.
	NoTunnel bool

	// OnQueued is told each new place in the queue; 1 is next. It must not block.
	OnQueued func(position int)
	// OnLink is told why the link to the broker broke, and nil when the lease has been resumed. It must not block.
	OnLink func(cause error)

	// Driver has a driver on the broker's host serve the lease. DialDriver connects to it.
	Driver *v1.DriverOptions

	// Companions run beside the lease.
	Companions []Companion

	job *v1.Job // set by Job.Acquire
}

// Viewport is a size in CSS pixels.
type Viewport struct{ Width, Height int32 }

// companions adds those that are on by default.
func (o LeaseOptions) companions() []Companion {
	companions := slices.Clone(o.Companions)
	if !o.NoTunnel {
		companions = slices.Insert(companions, 0, Companion(tunnelCompanion{o.Expose}))
	}
	if !o.NoFiles {
		companions = append(companions, filesCompanion{o.Dir, o.DownloadFolder, o.FileRoots})
	}
	return companions
}

func (o LeaseOptions) warn(text string) {
	if o.OnWarning != nil {
		o.OnWarning(text)
		return
	}
	fmt.Fprintln(os.Stderr, "browserbroker:", printable.Line(text))
}

func (o LeaseOptions) message() *v1.LeaseOptions {
	message := &v1.LeaseOptions{
		Labels:    o.Labels,
		Ttl:       optionalDuration(o.TTL),
		Borrow:    o.Borrow,
		SharedTab: o.SharedTab,
		Context:   &v1.ContextOptions{UserAgent: o.UserAgent, Locale: o.Locale, TimeZone: o.TimeZone},

		Exclusive:             o.Exclusive,
		FreshContexts:         o.FreshContexts,
		LaunchFlags:           o.LaunchFlags,
		BrowserKind:           o.BrowserKind,
		Language:              o.Language,
		Browser:               o.Browser,
		ProfileFolder:         o.ProfileFolder,
		DiscardProfileChanges: o.DiscardProfileChanges,
		Profile:               o.Profile,
		SaveProfile:           o.SaveProfile,
		ProfileDraft:          o.ProfileDraft,
		Reuse:                 o.Reuse,
		Driver:                o.Driver,
		JobId:                 o.job.GetId(),
		JobReplica:            o.job.GetReplica(),
		Evidence: &v1.EvidenceOptions{
			Mode: o.Evidence.Mode, Bodies: o.Evidence.Bodies, Video: o.Evidence.Video, AwaitExitCode: o.Evidence.AwaitExitCode,
		},
		WorkerTimeZone: cmp.Or(o.WorkerTimeZone, localzone.Name()),
	}
	if o.Viewport != (Viewport{}) {
		message.Context.Viewport = &v1.Viewport{Width: o.Viewport.Width, Height: o.Viewport.Height}
	}
	for _, companion := range o.companions() {
		companion.Ask(message)
	}
	return message
}

func optionalDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// waitLeft is the max_wait of a request that is made again.
func waitLeft(maxWait time.Duration, began time.Time) *durationpb.Duration {
	return optionalDuration(max(maxWait-time.Since(began).Truncate(time.Second), time.Millisecond))
}

// openProfileFolder also makes its path absolute. Without one it returns nil.
func (o *LeaseOptions) openProfileFolder(ctx context.Context) (*fileagent.Profile, error) {
	if o.ProfileFolder == "" {
		return nil, nil
	}
	if !filepath.IsAbs(o.ProfileFolder) {
		o.ProfileFolder = filepath.Join(o.Dir, o.ProfileFolder)
	}
	o.ProfileFolder = confine.Resolve(o.ProfileFolder)
	profile, err := fileagent.OpenProfile(ctx, o.ProfileFolder, o.warn)
	if err != nil {
		return nil, &Error{ErrInvalid, fmt.Sprintf("cannot use the profile folder %s: %v", o.ProfileFolder, err)}
	}
	return profile, nil
}
