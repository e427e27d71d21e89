package attach

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFindExecutable(t *testing.T) {
	home, bin := t.TempDir(), t.TempDir()
	t.Setenv("PATH", bin)
	writeFile(t, bin+"/chromium", "")
	writeFile(t, bin+"/chrome-headless-shell", "")
	if got := must(findExecutable("", linuxMachine(home))); got != bin+"/chrome-headless-shell" {
		t.Errorf("preferred %s", got)
	}
	if got := must(findExecutable("chromium", linuxMachine(home))); got != bin+"/chromium" {
		t.Errorf("a name led to %s", got)
	}
	_, err := findExecutable(bin+"/absent", linuxMachine(home))
	if wantError(t, err, bin+"/absent", "--browser-path"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing browser: %v", err)
	}

	for system, cache := range map[string]string{"linux": ".cache", "darwin": "Library/Caches"} {
		var want, got []string
		for _, revision := range []string{"1200", "1169", "999"} {
			want = append(want, filepath.Join(home, cache, "ms-playwright/chromium_headless_shell-"+revision, "x/headless_shell"))
			writeFile(t, want[len(want)-1], "")
		}
		for _, place := range (machine{system, home, linuxMachine(home).getenv}).executables() {
			if strings.HasPrefix(place, home) && strings.Contains(place, "*") {
				got = append(got, newestFirst(place)...)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: found %q, want %q", system, got, want)
		}
	}
}
