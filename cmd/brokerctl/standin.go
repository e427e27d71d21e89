package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/cmd/brokerctl/internal/runners"
	"github.com/browserbroker/browserbroker/devtools"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/standin"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/marks"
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
		Notice:  r.leaser.sayOnce,
		Missed:  r.caveats.add,
		Drivers: r.job.Drivers(), ServeDriver: r.drivers.ServeDriver,
		DescribeDriver: func(ctx context.Context, name string) (*v1.Driver, error) {
			return describeDriver(ctx, broker, name)
		},
		Acquire: func(ctx context.Context, launch standin.Launch) (standin.Lease, error) {
			options := r.leaser.leaseOptions()
			options.LaunchFlags, options.Dir, options.WorkerTimeZone = launch.Flags, launch.Dir, launch.TimeZone
			options.DownloadFolder, options.ProfileFolder = launch.DownloadFolder, launch.ProfileFolder
			options.Language, options.BrowserKind = launch.Language, launch.Kind
			options.Exclusive, options.DiscardProfileChanges = launch.Exclusive, launch.Throwaway
			lease, err := r.acquire(ctx, options)
			if err != nil {
				return nil, err
			}
			return r.marked(lease, launch), nil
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

// markedLease gives a launch the marks of its worker.
type markedLease struct {
	*client.Lease
	tests  *runners.Feed
	worker string
	onPort *runners.Listener // nil if its client has a pipe, on which the marks travel
}

func (r *runner) marked(lease *client.Lease, launch standin.Launch) standin.Lease {
	l := &markedLease{Lease: lease, tests: r.tests, worker: launch.Worker}
	if !launch.Pipe {
		l.onPort = r.tests.Listen(launch.Worker, true, func(mark []byte) {
			params := map[string]any{marks.Parameter: json.RawMessage(mark)}
			_ = lease.Endpoint().Call(context.Background(), marks.Method, params, nil) // the client hears of an end
		})
	}
	return l
}

func (l *markedLease) Connect(ctx context.Context) (devtools.Conn, error) {
	conn, err := l.Lease.Connect(ctx)
	switch {
	case err != nil:
		return nil, err
	case l.onPort != nil:
		return l.onPort.Before(conn), nil
	}
	return l.tests.Conn(conn, l.worker), nil
}

func (l *markedLease) Endpoint() devtools.Endpoint {
	endpoint := l.Lease.Endpoint()
	if l.onPort != nil {
		endpoint.Connect = l.Connect
	}
	return endpoint
}

func (l *markedLease) Release(ctx context.Context) error {
	if l.onPort != nil {
		l.onPort.Close()
	}
	return l.Lease.Release(ctx)
}

func describeDriver(ctx context.Context, broker *client.Client, name string) (*v1.Driver, error) {
	status, err := broker.Admin().GetStatus(ctx, &v1.GetStatusRequest{Drivers: true})
	for _, driver := range status.GetDrivers() {
		if driver.GetName() == name && driver.GetProblem() == "" {
			return driver, nil
		} else if driver.GetName() == name {
			return nil, errors.New(driver.GetProblem())
		}
	}
	return nil, cmp.Or(err, errors.New("the broker has no "+name))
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
