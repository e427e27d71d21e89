package scope_test

import (
	"strings"
	"sync"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// likePrivate runs a script on a lease, and expects the lines that it prints on a private browser.
func likePrivate(name string) func(*testing.T, *world) {
	var (
		mu   sync.Mutex
		want []string // the same on every backend, so the first one finds it out for all
	)
	return func(t *testing.T, w *world) {
		script, page := "testdata/"+name, w.site.URL+"/site/page.html"
		got := strings.Split(w.RunNode(t, script, "", page).Succeeds(), "\n")
		mu.Lock()
		defer mu.Unlock()
		if want == nil {
			want = strings.Split(h.Node(t, script, w.privateURL, page).Succeeds(), "\n")
		}
		h.Equal(t, "the script's output", got, want)
		h.Equal(t, "its last line", want[len(want)-1], "done")
	}
}
