package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/cmd/brokerctl/internal/standin"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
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
func (r *runner) startStandIns(broker *client.Client) (standIns, error) {
	config := standin.Config{
		Version: broker.BrowserVersion,
		Notice:  r.leaser.sayOnce,
		Acquire: func(ctx context.Context, launch standin.Launch) (*client.Lease, error) {
			options := r.leaser.leaseOptions()
			options.LaunchFlags, options.Dir, options.WorkerTimeZone = launch.Flags, launch.Dir, launch.TimeZone
			options.DownloadFolder = launch.DownloadFolder
			return r.acquire(ctx, broker, options)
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
