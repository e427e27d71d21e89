package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/internal/feature/browserwide"
	"github.com/browserbroker/browserbroker/internal/feature/clipboard"
	"github.com/browserbroker/browserbroker/internal/feature/emulation"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/feature/extension"
	"github.com/browserbroker/browserbroker/internal/feature/files"
	"github.com/browserbroker/browserbroker/internal/feature/inspect"
	"github.com/browserbroker/browserbroker/internal/feature/jobs"
	"github.com/browserbroker/browserbroker/internal/feature/ladder"
	"github.com/browserbroker/browserbroker/internal/feature/orientation"
	"github.com/browserbroker/browserbroker/internal/feature/profiles"
	"github.com/browserbroker/browserbroker/internal/feature/reuse"
	"github.com/browserbroker/browserbroker/internal/feature/web"
	"github.com/browserbroker/browserbroker/internal/sys/localzone"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// feature registers its flags, and returns what adds it to the broker once they have been read.
type feature func(*pflag.FlagSet) wireFunc

type wireFunc = func(*wiring) error

// addFeatures lists the features in the order in which they take part in a lease. No other place knows that order.
func (c *config) addFeatures(flags *pflag.FlagSet) {
	add := func(heading string, f feature) {
		addGroup(flags, heading, func(group *pflag.FlagSet) { c.features = append(c.features, f(group)) })
	}
	add("Browsers", c.browsers.feature)
	// These prepare for a lease's contexts and pages.
	add("Localhost", c.browsers.tunnelFeature)
	add("Browsers", launchFeatures)
	add("Uploads and downloads", filesFeature)
	c.features = append(c.features, wireBrowserwide, wireProfiles)
	// These may give it some at once.
	c.features = append(c.features, c.browsers.wireExtension)
	add("Reuse", reuseFeature)
	// These look at all that it has.
	add("Evidence", evidenceFeature)
	add("Evidence", jobsFeature)
	c.features = append(c.features, wireInspecting, wireWebPage)
}

func launchFeatures(flags *pflag.FlagSet) wireFunc {
	allowed := flags.StringArray("allow-browser-flag", nil,
		"a Chrome `flag` that workers may launch shared browsers with, as --name or --name=value (repeatable)")
	return func(w *wiring) error {
		if err := (launchflags.Policy{Allowed: *allowed}).Check(); err != nil {
			return fmt.Errorf("--allow-browser-flag: %w", err)
		}
		policy := func(name string) launchflags.Policy {
			policy := w.server.Tokens.Tenant(name).Launches()
			policy.Allowed = slices.Concat(*allowed, policy.Allowed)
			return policy
		}
		pixels := w.pool.Scope.Limits.Pixels
		config := ladder.Config{Policy: policy, Launcher: w.launcher, HostFiles: w.pool.AllowFileURLs, MaxPixels: pixels}
		w.use(ladder.Feature(config))
		w.use(emulation.Feature(pixels, localzone.Name()))
		return nil
	}
}

func filesFeature(flags *pflag.FlagSet) wireFunc {
	var limits files.Limits
	flags.Var(byteSize(&limits.File, "4GiB"), "max-file-size", "the largest file that a lease may upload or download")
	flags.Var(byteSize(&limits.Lease, "8GiB"), "max-staged-size", "how much a lease may have staged on the broker's disk")
	return func(w *wiring) error {
		service, err := files.Open(w.stagingDir, limits, w.metrics.DiskFull.Inc, w.log)
		if err != nil {
			return fmt.Errorf("--staging-dir: %w", err)
		}
		w.use(service.Feature())
		if w.pool.AllowFileURLs {
			w.use(files.HidePrivate(w.private))
		}
		w.server.Files, w.files = service, service
		w.onClose(service.Close)
		return nil
	}
}

func wireBrowserwide(w *wiring) error {
	w.use(browserwide.Feature())
	w.use(orientation.Feature())
	if !w.pool.SharedClipboard {
		w.use(clipboard.Feature())
	}
	return nil
}

func wireProfiles(w *wiring) error {
	store := profiles.NewStore(filepath.Join(w.dataDir, "profiles"))
	w.use(profiles.Feature(store, w.log))
	w.serve(store.API)
	return nil
}

// extensionEndpoint is the value of --attach that asks for the extension.
const extensionEndpoint = "extension"

// wireExtension follows the browsers' feature, whose ledger keeps any other broker out of the state folder.
func (c *browserConfig) wireExtension(w *wiring) error {
	if !slices.Contains(c.endpoints, extensionEndpoint) {
		w.use(extension.Absent())
		return nil
	}
	if !w.pool.AllowBorrow {
		return errors.New("--attach extension needs --allow-borrow: an extension cannot create isolated contexts, " +
			"so every lease works with the logins of the browser's owner")
	}
	source, err := extension.Start(filepath.Join(w.stateDir, "extension"), w.log)
	if err != nil {
		return err
	}
	w.onClose(source.Close)
	w.use(source.Feature(len(w.pool.Attach) == 0 && w.pool.Launch == nil))
	w.pool.Attach = append(w.pool.Attach, source)
	return nil
}

func reuseFeature(flags *pflag.FlagSet) wireFunc {
	var limits reuse.Limits
	flags.Var(durationAtLeast(&limits.IdleTime, "2m", time.Second), "reuse-idle-time",
		"how long a context waits for the next lease with its reuse key")
	flags.Var(intAtLeast(&limits.Uses, "200", 1), "reuse-count", "how many leases may use one context")
	flags.Var(intAtLeast(&limits.Idle, "64", 1), "max-reuse-contexts", "how many contexts may wait to be reused")
	return func(w *wiring) error {
		w.use(reuse.New(limits).Feature())
		return nil
	}
}

func evidenceFeature(flags *pflag.FlagSet) wireFunc {
	var recording evidence.Config
	var retention evidence.Retention
	flags.Var(byteSize(&retention.Size, "2GiB"), "max-evidence-size", "how much of its newest evidence a tenant keeps")
	flags.Var(durationAtLeast(&retention.Age, "168h", time.Second), "max-evidence-age", "how long evidence is kept")
	flags.Var(byteSize(&recording.Memory, "256MiB"), "max-evidence-memory", "how much all running recordings may hold")
	flags.Var(byteSize(&recording.MaxBody, "2MiB"), "max-evidence-body", "the largest request or response body to keep")
	flags.Var(byteSize(&recording.MaxVideo, "256MiB"), "max-video-size", "the size at which a lease's video stops")
	flags.StringVar(&recording.FFmpeg, "ffmpeg-path", "ffmpeg", "the `executable` that encodes videos")
	return func(w *wiring) error {
		w.stored = evidence.NewStore(filepath.Join(w.dataDir, "evidence"), retention)
		recording.Store, recording.Dir, recording.Log = w.stored, filepath.Join(w.dataDir, "recordings"), w.log
		recording.Report = func(tenant, jobID string, attempt *pb.TestAttempt) { w.history.Report(tenant, jobID, attempt) }
		w.recordings = evidence.New(recording)
		w.recordings.Recover()
		w.use(w.recordings.Feature())
		w.serve(w.stored.API)
		w.onClose(wait.Background(w.stored.Sweep, w.recordings.KeepRecovering))
		return nil
	}
}

func jobsFeature(flags *pflag.FlagSet) wireFunc {
	var maxAge time.Duration
	flags.Var(durationAtLeast(&maxAge, "720h", time.Minute), "max-job-age", "how long a job and its tests are listed")
	return func(w *wiring) error {
		w.history = jobs.NewStore(w.dataDir, maxAge, w.stored, w.log)
		w.serve(w.history.API)
		w.onClose(wait.Background(w.history.Keep))
		w.onClose(w.server.Events.Subscribe(w.history.Count))
		return nil
	}
}

func wireInspecting(w *wiring) error {
	w.people = inspect.New(w.recordings.Of)
	w.use(w.people.Feature())
	w.serve(w.people.API)
	w.onClose(w.server.Events.Subscribe(w.people.Hear))
	return nil
}

func wireWebPage(w *wiring) error {
	w.serve(func(host *server.Server) server.API {
		return web.API(host, w.people, w.stored.Service(host), w.history.Service(host), w.log)
	})
	return nil
}
