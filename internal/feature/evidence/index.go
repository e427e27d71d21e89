package evidence

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/internal/wire/words"
)

const (
	// abandonedAfter is when a staging folder must be a dead broker's.
	abandonedAfter = time.Hour
	sweepInterval  = 10 * time.Minute
)

// index is a tenant's evidence at one time. It never changes.
type index struct {
	order   string    // sorts after all that had been stored by then
	entries []*stored // newest first
}

// stored is what pruning needs to know of a folder. It comes from the file system alone, so that evidence of any format
// counts.
type stored struct {
	dir   string
	size  int64
	saved time.Time
	order string // sorts by age
	read  atomic.Pointer[about]
}

// about is what a Filter looks at. It is read once, and only if one asks.
type about struct{ jobID, text string }

func (e *stored) about() about {
	known := e.read.Load()
	if known == nil {
		known = new(readAbout(e.dir))
		e.read.Store(known)
	}
	return *known
}

// forgetAbout follows a change of a manifest.
func (s *Store) forgetAbout(tenant, dir string) {
	for _, e := range s.indexOf(tenant).entries {
		if e.dir == dir {
			e.read.Store(nil)
		}
	}
}

func readAbout(dir string) about {
	m, _ := read(dir) // what cannot be read is found by its id
	texts := append(server.LabelTexts(m.Labels), m.ID, m.Tenant, m.JobID, m.PageURL, m.PageError)
	if attempt := m.Attempt.get(); attempt != nil {
		texts = append(texts, attempt.GetTitle(), attempt.GetFile(), words.Outcome(attempt.GetOutcome()))
	}
	if m.ExitCode != nil && *m.ExitCode != 0 {
		texts = append(texts, fmt.Sprint("exit code ", *m.ExitCode))
	}
	texts = append(texts, string(m.Reason), strings.ReplaceAll(string(m.Reason), "_", " "))
	return about{m.JobID, strings.Join(texts, "\n")}
}

func orderOf(saved time.Time, name string) string {
	return fmt.Sprintf("%020d.%s", saved.UnixNano(), name)
}

func newestFirst(a, b *stored) int { return cmp.Compare(b.order, a.order) }

func (s *Store) expired(saved time.Time) bool { return time.Since(saved) > s.retention.Age }

// prune removes a tenant's evidence that is too old, and the oldest of what is too much. It returns the rest.
// Several may run at once, as they do in the brokers that share a folder.
func (s *Store) prune(tenant string) []*stored {
	kept := &index{order: orderOf(time.Now(), "")}
	var total int64
	for _, e := range s.scan(tenant) {
		total += e.size
		if total > s.retention.Size || s.expired(e.saved) {
			_ = remove(e.dir) // the next round tries again
		} else {
			kept.entries = append(kept.entries, e)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known[tenant] = kept
	return kept.entries
}

func (s *Store) indexOf(tenant string) *index {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.known[tenant], &index{})
}

// scan lists a tenant's evidence, newest first. It measures only the folders that it has not seen before.
func (s *Store) scan(tenant string) (all []*stored) {
	before := map[string]*stored{}
	for _, e := range s.indexOf(tenant).entries {
		before[filepath.Base(e.dir)] = e
	}
	entries, _ := os.ReadDir(filepath.Join(s.dir, tenant))
	for _, entry := range entries {
		name := entry.Name()
		if e := before[name]; e != nil {
			all = append(all, e)
			continue
		}
		dir := filepath.Join(s.dir, tenant, name)
		switch info, err := entry.Info(); {
		case err != nil || !info.IsDir():
		case plainName.MatchString(name):
			all = append(all, &stored{
				dir: dir, size: totalSize(filesIn(dir)), saved: info.ModTime(), order: orderOf(info.ModTime(), name),
			})
		case strings.HasPrefix(name, stagingPrefix) && time.Since(info.ModTime()) > abandonedAfter:
			_ = os.RemoveAll(dir)
		}
	}
	slices.SortFunc(all, newestFirst)
	return all
}

// after lists what is older than a cursor, or all without one. An index that is newer than the cursor lacks nothing of
// that, so the pages of a list cost one scan between them.
func (s *Store) after(tenant, cursor string) []*stored {
	if cursor == "" {
		return s.prune(tenant)
	}
	known := s.indexOf(tenant)
	entries := known.entries
	if known.order < cursor {
		entries = s.prune(tenant)
	}
	return entries[sort.Search(len(entries), func(i int) bool { return entries[i].order < cursor }):]
}

// Filter narrows a list. The zero value leaves nothing out.
type Filter struct {
	JobID string
	Query server.Query
	Since time.Time
}

func (f Filter) matches(e *stored) bool {
	return (f.JobID == "" || e.about().jobID == f.JobID) && (len(f.Query) == 0 || f.Query.Matches(e.about().text))
}

// List describes up to limit pieces of evidence, newest first, from a cursor that an earlier call has returned as next.
// Evidence that cannot be read is listed with a note, so that it can be deleted.
func (s *Store) List(sees Sees, filter Filter, cursor string, limit int) (page []*Manifest, next string) {
	var found []*stored
	for _, tenant := range s.tenants(sees) {
		before := len(found)
		for _, e := range s.after(tenant, cursor) {
			if len(found)-before > limit || e.saved.Before(filter.Since) {
				break
			}
			if filter.matches(e) {
				found = append(found, e)
			}
		}
	}
	slices.SortFunc(found, newestFirst)
	if len(found) > limit {
		found, next = found[:limit], found[limit-1].order
	}
	for _, e := range found {
		m, err := read(e.dir)
		if err != nil {
			m.Started, m.Ended, m.Notes = e.saved, e.saved, []string{err.Error()}
		}
		m.saved = e.saved
		if m.Files != nil { // or it has just been removed
			page = append(page, &m)
		}
	}
	if len(page) == 0 && next != "" {
		return s.List(sees, filter, next, limit)
	}
	return page, next
}

// Sweep applies the limits until ctx ends: to a tenant that has stored something, and now and then to all.
func (s *Store) Sweep(ctx context.Context) {
	all := func(string) bool { return true }
	tick := time.NewTicker(min(sweepInterval, s.retention.Age))
	defer tick.Stop()
	for tenants := s.tenants(all); ; {
		for _, tenant := range tenants {
			s.prune(tenant)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			tenants = s.tenants(all)
		case <-s.grew:
			s.mu.Lock()
			tenants = slices.Collect(maps.Keys(s.grown))
			clear(s.grown)
			s.mu.Unlock()
		}
	}
}
