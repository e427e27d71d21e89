// Package reload follows files that an operator may replace while the broker runs.
package reload

import (
	"context"
	"reflect"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// interval is how often the files are read. Comparing contents sees every way of replacing one, such as the swap of
// a symbolic link above it, which is how Kubernetes updates a secret.
const interval = 500 * time.Millisecond

// Files are read together, since they may make sense only together.
type Files struct {
	Paths []string // an empty one is skipped
	// Apply gets the contents by path. If it fails, it must leave the last good ones in force.
	Apply func(contents map[string][]byte) error

	settled reading
}

type reading struct {
	contents map[string][]byte
	err      error
}

func (f *Files) read() reading {
	r := reading{contents: map[string][]byte{}}
	for _, path := range f.Paths {
		if path == "" {
			continue
		}
		content, err := smallfile.Read(path, smallfile.Settings)
		if err != nil {
			return reading{err: err}
		}
		r.contents[path] = content
	}
	return r
}

// Load applies the files as they are now.
func (f *Files) Load() error { return f.settle(f.read()) }

func (f *Files) settle(r reading) error {
	f.settled = r
	if r.err != nil {
		return r.err
	}
	return f.Apply(r.contents)
}

// Follow applies each change after Load, and reports how that went, until ctx ends. A change counts once two readings
// agree, so that a file is not taken while it is being written.
func (f *Files) Follow(ctx context.Context, report func(error)) {
	for last := f.settled; wait.For(ctx, interval); {
		now := f.read()
		if reflect.DeepEqual(now, last) && !reflect.DeepEqual(now, f.settled) {
			report(f.settle(now))
		}
		last = now
	}
}
