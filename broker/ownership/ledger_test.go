package ownership

import (
	"slices"
	"testing"
)

func TestOwnersFollowFromContextOpenerAndParent(t *testing.T) {
	l := NewLedger[string]()
	l.SetContext("mine", "a")
	l.Observe(Info{ID: "borrowed", Type: "page", Context: "default"})
	l.Claim("borrowed", "b")
	for _, c := range []struct {
		info Info
		want string
	}{
		{Info{ID: "page", Type: "page", Context: "mine"}, "a"},
		{Info{ID: "worker", Type: "service_worker", Context: "mine"}, "a"},
		{Info{ID: "omnibox", Type: "browser_ui", Context: "mine"}, ""},
		{Info{ID: "settings", Type: "page", Context: "mine", URL: "chrome://settings"}, ""},
		{Info{ID: "owners", Type: "page", Context: "default"}, ""},
		{Info{ID: "owners popup", Type: "page", Context: "default", Opener: "owners"}, ""},
		{Info{ID: "popup", Type: "page", Context: "default", Opener: "borrowed"}, "b"},
		{Info{ID: "frame", Type: "iframe", Context: "default", ParentFrame: "borrowed"}, "b"},
		{Info{ID: "shared", Type: "shared_worker", Context: "default", Parent: "borrowed"}, ""},
	} {
		if got := l.Observe(c.info); got != c.want {
			t.Errorf("%s is %q's, want %q's", c.info.ID, got, c.want)
		}
	}
}

func TestATabGoesWithItsPage(t *testing.T) {
	l := NewLedger[string]()
	for _, info := range []Info{
		{ID: "tab", Type: "tab"}, {ID: "page", Type: "page"}, {ID: "ui tab", Type: "tab"}, {ID: "ui", Type: "browser_ui"},
	} {
		l.Observe(info)
	}
	if got := l.Claim("tab", "a"); !slices.Equal(got, []string{"tab", "page"}) {
		t.Errorf("claimed %v", got)
	}
	if got := slices.Concat(l.Claim("page", "a"), l.Claim("ui tab", "a"), l.Claim("unknown", "a")); len(got) > 0 {
		t.Errorf("claimed %v as well", got)
	}
	l.Forget("page")
	if got := l.Targets("a"); !slices.Equal(got, []string{"tab"}) || l.Twin("tab") != "" {
		t.Errorf("left %v, with the twin %q", got, l.Twin("tab"))
	}
}

func TestASessionEndsWithItsParent(t *testing.T) {
	s := NewSessions("root")
	s.Add("browser", "", "client")
	s.Add("page", "browser", "client")
	s.Add("frame", "page", "client")
	s.Add("other", "", "neighbour")
	var removed []string
	s.Remove("browser", func(id, _ string) { removed = append(removed, id) })
	s.Remove("", func(id, _ string) { removed = append(removed, id) })
	if holder, _ := s.Holder("other"); !slices.Equal(removed, []string{"frame", "page", "browser"}) ||
		holder != "neighbour" || s.Len() != 1 {
		t.Errorf("removed %v, and left %d", removed, s.Len())
	}
}
