package evidence

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

func everyone(string) bool { return true }

// put stores a file of 10,000 bytes, in a folder that was last changed some time ago.
func put(s *Store, tenant, id string, age time.Duration) error {
	return s.save(&Manifest{ID: id, Tenant: tenant, Reason: lease.Expired}, func(dir string) error {
		then := time.Now().Add(-age)
		return errors.Join(os.WriteFile(filepath.Join(dir, "console.log"), make([]byte, 10_000), 0o600),
			os.WriteFile(filepath.Join(dir, manifestName), nil, 0o600), os.Chtimes(dir, then, then))
	})
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantFolders(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s has %q, want %q", dir, got, want)
	}
}

func TestLimitsHoldForEachTenantAcrossBrokers(t *testing.T) {
	dir, limits := t.TempDir(), Retention{Size: 25_000, Age: time.Hour}
	one, other := NewStore(dir, limits), NewStore(dir, limits)
	check(t, put(one, "shop", "old", 5*time.Minute), put(one, "shop", "ancient", 2*time.Hour),
		put(one, "web", "a", 4*time.Minute), put(other, "web", "b", 3*time.Minute), put(one, "web", "c", 2*time.Minute))
	wantFolders(t, filepath.Join(dir, "web"), "a", "b", "c") // whoever stores does not wait for the removals
	stop := wait.Background(one.Sweep)
	stop() // after its first round
	wantFolders(t, filepath.Join(dir, "shop"), "old")
	wantFolders(t, filepath.Join(dir, "web"), "b", "c")

	var ids []string
	for cursor, more := "", true; more; more = cursor != "" {
		var page []*Manifest
		page, cursor = other.List(everyone, Filter{}, cursor, 2)
		for _, m := range page {
			ids = append(ids, m.ID)
		}
	}
	if want := []string{"c", "b", "old"}; !slices.Equal(ids, want) {
		t.Errorf("the pages list %q, want %q", ids, want)
	}
}

func TestWhatCannotBeStoredLeavesNothingAndSaysWhy(t *testing.T) {
	dir := t.TempDir()
	s := NewStore(dir, Retention{Size: 15_000, Age: time.Hour})
	check(t, put(s, "web", "kept", 0))
	for why, write := range map[string]func(string) error{
		"no space left": func(dir string) error { return &os.PathError{Op: "write", Path: dir, Err: syscall.ENOSPC} },
		"--max-evidence-size": func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "video.webm"), make([]byte, 20_000), 0o600)
		},
	} {
		id := strings.Trim(why[:2], "-") + "x"
		_ = s.save(&Manifest{ID: id, Tenant: "web"}, write)
		if _, err := s.Get(everyone, id); !errors.Is(err, refuse.NoEvidence) || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
		if _, err := s.Get(func(string) bool { return false }, id); strings.Contains(err.Error(), why) {
			t.Errorf("another tenant is told: %v", err)
		}
	}
	wantFolders(t, filepath.Join(dir, "web"), "kept")
}

func TestDamageAndLaterFormats(t *testing.T) {
	dir := t.TempDir()
	s := NewStore(dir, Retention{Size: 1 << 20, Age: 24 * time.Hour})
	for id, manifest := range map[string]string{"damaged": "{", "later": `{"version": 2}`} {
		check(t, put(s, "web", id, 0), os.WriteFile(filepath.Join(dir, "web", id, manifestName), []byte(manifest), 0o600))
		if _, err := s.Get(everyone, id); !errors.Is(err, refuse.EvidenceUnreadable) {
			t.Errorf("%s: got %v", id, err)
		}
		if page, _ := s.List(everyone, Filter{}, "", 10); len(page) != 1 || page[0].ID != id || len(page[0].Notes) != 1 {
			t.Errorf("%s is listed as %+v", id, page)
		}
		check(t, s.Delete(everyone, id))
	}

	dead, busy := filepath.Join(dir, "web", stagingPrefix+"dead"), filepath.Join(dir, "web", stagingPrefix+"busy")
	then := time.Now().Add(-2 * abandonedAfter)
	check(t, os.Mkdir(dead, 0o700), os.Mkdir(busy, 0o700), os.Chtimes(dead, then, then))
	s.prune("web")
	wantFolders(t, filepath.Join(dir, "web"), stagingPrefix+"busy")
}

func TestNamesStayInTheirFolder(t *testing.T) {
	s := NewStore(t.TempDir(), Retention{Size: 1 << 20, Age: time.Hour})
	check(t, put(s, "web", "ours", 0), put(s, "shop", "theirs", 0))
	web := func(tenant string) bool { return tenant == "web" }
	for _, name := range [][2]string{
		{"theirs", "console.log"}, {"../shop/theirs", "console.log"}, {"ours", "../../shop/theirs/console.log"}, {"ours", ""},
		{"", "ours"},
	} {
		if file, err := s.Open(web, name[0], name[1]); err == nil {
			t.Errorf("%q opened %s", name, file.Name())
		}
	}
	if err := s.Delete(web, ".."); !errors.Is(err, refuse.Invalid) {
		t.Errorf("deleting the parent: %v", err)
	}
}

// Scanning for each page made a list's cost grow with the square of its length.
func TestLaterPagesNeedNoScan(t *testing.T) {
	s := NewStore(t.TempDir(), Retention{Size: 1 << 20, Age: time.Hour})
	check(t, put(s, "web", "a1", 3*time.Minute), put(s, "web", "b", 2*time.Minute), put(s, "web", "a2", time.Minute))
	filter := Filter{Query: []string{"a"}}
	_, next := s.List(everyone, filter, "", 1)
	scanned := s.known["web"]
	page, next := s.List(everyone, filter, next, 1)
	if len(page) != 1 || page[0].ID != "a1" || next != "" || s.known["web"] != scanned {
		t.Errorf("got %+v and %q, after a scan: %v", page, next, s.known["web"] != scanned)
	}
}
