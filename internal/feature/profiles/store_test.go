package profiles

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

func save(t *testing.T, s *Store, id ID, user string) {
	t.Helper()
	if _, err := s.Save(id, &storagestate.State{Cookies: []storagestate.Cookie{{Value: user}}}); err != nil {
		t.Error(err)
	}
}

func wantUser(t *testing.T, s *Store, id ID, want string) {
	t.Helper()
	if state, err := s.Load(id); err != nil || state.Cookies[0].Value != want {
		t.Errorf("%v: got %v and %v, want %s", id, state, err, want)
	}
}

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func TestTenantsAndNamesStayApart(t *testing.T) {
	s := NewStore(t.TempDir())
	ids := []ID{{"a", "admin", ""}, {"a", "Admin", ""}, {"b", "admin", ""}, {"..", "admin", ""}}
	folded := map[string]bool{}
	for _, id := range ids {
		save(t, s, id, id.Tenant+id.Name)
		folded[strings.ToLower(s.path(id))] = strings.HasPrefix(s.path(id), s.dir)
	}
	for _, id := range ids {
		if wantUser(t, s, id, id.Tenant+id.Name); len(folded) != len(ids) || !folded[strings.ToLower(s.path(id))] {
			t.Errorf("%v has the path %s", id, s.path(id))
		}
	}
	if list, err := s.List("a"); err != nil || len(list) != 2 || list[0].Name != "Admin" {
		t.Errorf("got %v and %v", list, err)
	}
	wantError(t, "another tenant's", s.Delete(ID{Tenant: "b", Name: "Admin"}), refuse.NoProfile)
	for _, id := range []ID{{Name: ""}, {Name: ".a"}, {Name: "a/b"}, {Name: "a\n"}, {Name: "a", Draft: "/.."}} {
		_, err := s.Load(id)
		wantError(t, "a bad name", err, refuse.Invalid)
	}
}

func TestDrafts(t *testing.T) {
	s, id := NewStore(t.TempDir()), ID{Tenant: "t", Name: "p"}
	draft, other := ID{"t", "p", "one"}, ID{"t", "p", "two"}
	finish := func(id ID, keep, want bool) {
		t.Helper()
		if found, err := s.Finish(id, keep); err != nil || found != want {
			t.Errorf("finishing %v: got %v and %v", id, found, err)
		}
	}
	save(t, s, id, "old")
	finish(draft, true, false)
	save(t, s, draft, "new")
	wantUser(t, s, draft, "new")
	wantUser(t, s, other, "old")
	save(t, s, other, "failed")
	finish(other, false, true)
	wantUser(t, s, id, "old")
	finish(draft, true, true)
	wantUser(t, s, id, "new")

	save(t, s, draft, "abandoned")
	save(t, s, other, "running")
	for _, path := range []string{s.path(draft), s.path(id)} {
		wantError(t, "ageing", os.Chtimes(path, time.Time{}, time.Now().Add(-leftoverAge)), nil)
	}
	if list, _ := s.List("t"); len(list) != 1 {
		t.Errorf("got the list %v", list)
	}
	wantUser(t, s, draft, "new")
	wantUser(t, s, other, "running")
	wantError(t, "deleting", s.Delete(id), nil)
	finish(other, true, false)
}

func TestUnreadableFileIsKept(t *testing.T) {
	s, id, draft := NewStore(t.TempDir()), ID{Tenant: "t", Name: "p"}, ID{"t", "p", "d"}
	for _, text := range []string{
		"", "s3cret", `{"format": 1}`, `{"format": 2, "state": []}`, `{"state": {}}`,
		`{"format": 1, "state": {"origins": [{"localStorage": [{}]}]}}`,
	} {
		save(t, s, draft, "new")
		wantError(t, "writing", os.WriteFile(s.path(id), []byte(text), 0o600), nil)
		_, err := s.Save(id, &storagestate.State{})
		wantError(t, "saving over "+text, err, refuse.ProfileUnreadable)
		_, err = s.Finish(draft, true)
		wantError(t, "a draft over "+text, err, refuse.ProfileUnreadable)
		if kept, _ := os.ReadFile(s.path(id)); string(kept) != text {
			t.Errorf("%q became %q", text, kept)
		}
		wantError(t, "deleting", s.Delete(id), nil)
	}
}

func TestBrokersShareAFolder(t *testing.T) {
	dir, id := t.TempDir(), ID{Tenant: "t", Name: "p"}
	var brokers sync.WaitGroup
	for size := range 4 {
		brokers.Go(func() {
			s := NewStore(dir)
			for range 10 {
				save(t, s, id, strings.Repeat("x", size<<14))
				_, err := s.Load(id)
				wantError(t, "reading while others write", err, nil)
			}
		})
	}
	brokers.Wait()
	if files, _ := os.ReadDir(filepath.Join(dir, "t")); len(files) != 1 {
		t.Errorf("the folder has %v", files)
	}
}
