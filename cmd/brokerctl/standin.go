package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/cmd/brokerctl/internal/standin"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
)

// standIns serves the browsers that a command launches, from a private folder.
type standIns struct {
	*standin.Host
	dir *scratch.Dir
}

func (s standIns) close() {
	s.Close()
	_ = s.dir.Close() // the next run sweeps what is left
}

// startStandIns tries several places, since a folder may forbid running programs or be too deep for a socket.
func (r *runner) startStandIns(broker *client.Client, command []string) (standIns, error) {
	config := standin.Config{
		Borrow:   r.leaser.request.Options.Borrow,
		Attended: slices.Contains(command, "codegen"),
		Version: func(ctx context.Context, kind string) (string, error) {
			return versionOf(ctx, broker, kind, r.leaser.request.Options.Browser)
		},
		Notice: r.leaser.sayOnce,
		Missed: r.caveats.add,
		Acquire: func(ctx context.Context, launch standin.Launch) (*client.Lease, error) {
			options := r.leaser.leaseOptions()
			options.LaunchFlags, options.Dir, options.WorkerTimeZone = launch.Flags, launch.Dir, launch.TimeZone
			options.DownloadFolder, options.ProfileFolder = launch.DownloadFolder, launch.ProfileFolder
			options.Language = launch.Language
			options.BrowserKind, options.Exclusive, options.DiscardProfileChanges = launch.Kind, launch.Exclusive, launch.Throwaway
			return r.acquire(ctx, options)
		},
	}
	parents := []string{os.TempDir(), "/tmp"}
	if cache, err := os.UserCacheDir(); err == nil {
		parents = append(parents, cache)
	}
	var failures error
	for _, parent := range parents {
		s, err := startIn(parent, config)
		if err == nil {
			return s, nil
		}
		failures = errors.Join(failures, err)
	}
	return standIns{}, fmt.Errorf("set TMPDIR to a writable folder from which programs can be run: %w", failures)
}

// versionOf is that of the browser that a launch would get.
func versionOf(ctx context.Context, broker *client.Client, kind, pin string) (string, error) {
	status, err := broker.Admin().GetStatus(ctx, &v1.GetStatusRequest{Builds: true})
	if err != nil {
		return "", err
	}
	var all []builds.Build
	for _, build := range status.GetBuilds() {
		all = append(all, builds.Build{Name: build.GetName(), Shell: build.GetShell(), Version: build.GetVersion})
	}
	if len(all) > 0 && all[builds.Choose(all, kind, pin)].Version() != "" {
		return all[builds.Choose(all, kind, pin)].Version(), nil
	}
	version, err := broker.BrowserVersion(ctx)
	if _, number, found := strings.Cut(version.Product, "/"); found {
		return number, nil
	}
	return "", cmp.Or(err, errors.New("the broker has no browser to tell the version of"))
}

func startIn(parent string, config standin.Config) (s standIns, err error) {
	if s.dir, err = scratch.Open(parent); err != nil {
		return s, err
	}
	config.Dir = s.dir.Path()
	if s.Host, err = standin.Start(config); err != nil {
		_ = s.dir.Close()
	}
	return s, err
}
