package evidence

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	// abandonedAfter is when a staging folder must be a dead broker's.
	abandonedAfter = time.Hour
	sweepInterval  = 10 * time.Minute
)

// stored is what pruning needs to know of a lease's folder. It comes from the file system alone, so that evidence of
// any format counts.
type stored struct {
	dir   string
	size  int64
	saved time.Time
	order string // sorts by age
}

func (s *Store) expired(saved time.Time) bool { return time.Since(saved) > s.retention.Age }

// prune removes a tenant's evidence that is too old, and the oldest of what is too much. It returns the rest.
func (s *Store) prune(tenant string) (kept []stored) {
	s.pruning.Lock()
	defer s.pruning.Unlock()
	var total int64
	for _, e := range s.scan(tenant) {
		total += e.size
		if total > s.retention.Size || s.expired(e.saved) {
			_ = remove(e.dir) // the next round tries again
		} else {
			kept = append(kept, e)
		}
	}
	return kept
}

// scan lists a tenant's evidence, newest first. It measures only the folders that it has not seen before.
func (s *Store) scan(tenant string) (all []stored) {
	before, now := s.known[tenant], map[string]stored{}
	entries, _ := os.ReadDir(filepath.Join(s.dir, tenant))
	for _, entry := range entries {
		name := entry.Name()
		e, known := before[name]
		if !known {
			info, err := entry.Info()
			e.dir = filepath.Join(s.dir, tenant, name)
			if err != nil || !info.IsDir() {
				continue
			}
			e.saved = info.ModTime()
			if strings.HasPrefix(name, stagingPrefix) && time.Since(e.saved) > abandonedAfter {
				_ = os.RemoveAll(e.dir)
			}
			if !plainName.MatchString(name) {
				continue
			}
			e.size, e.order = totalSize(filesIn(e.dir)), fmt.Sprintf("%020d.%s", e.saved.UnixNano(), name)
		}
		now[name], all = e, append(all, e)
	}
	s.known[tenant] = now
	slices.SortFunc(all, func(a, b stored) int { return cmp.Compare(b.order, a.order) })
	return all
}

// Sweep applies the limits now and then until ctx ends, for tenants that store nothing new.
func (s *Store) Sweep(ctx context.Context) {
	for {
		for _, tenant := range s.tenants(func(string) bool { return true }) {
			s.prune(tenant)
		}
		if !wait.For(ctx, min(sweepInterval, s.retention.Age)) {
			return
		}
	}
}
