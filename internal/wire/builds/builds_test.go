package builds

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestInstalled(t *testing.T) {
	home, bin := t.TempDir(), t.TempDir()
	for name, value := range map[string]string{"PATH": bin, "HOME": home, "XDG_CACHE_HOME": "",
		"PLAYWRIGHT_BROWSERS_PATH": home + "/pw"} {
		t.Setenv(name, value)
	}
	want := []string{bin + "/chrome-headless-shell"}
	for _, revision := range []string{"1200", "1169", "999"} {
		want = append(want, home+"/pw/chromium_headless_shell-"+revision+"/x/headless_shell")
	}
	want = append(want, bin+"/chrome", bin+"/chromium")
	for _, path := range want {
		script := "#!/bin/sh\necho Chromium 140.0.1.2 built\n"
		if path == bin+"/chromium" {
			script = "#!/bin/sh\nexec /snap/bin/chromium\n"
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(script), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	found := Installed()
	for _, b := range found {
		if strings.HasPrefix(b.Path, home) || strings.HasPrefix(b.Path, bin) {
			got = append(got, b.Path)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
	if first := found[0]; first.Name != Shell || !first.Shell || first.Version() != "140.0.1.2" {
		t.Errorf("the first is %+v, version %s", first, first.Version())
	}
	if _, err := At("", bin+"/absent"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing browser: %v", err)
	}
}

func TestChoose(t *testing.T) {
	build := func(name, version string) Build {
		return Build{Name: name, Shell: name == Shell, Version: func() string { return version }}
	}
	all := []Build{build(Shell, "156.0.0.1"), build(Edge, "156.0.0.1"), build("chromium", "156.0.0.1"),
		build(Shell, "140.0.0.1"), build("old", "140.0.0.1")}
	for asked, want := range map[[2]string]int{
		{}: 0, {Shell}: 0, {Chrome}: 2, {Edge}: 1, {Shell, "140"}: 3, {Chrome, "140"}: 4, {"", "140"}: 3, {Shell, "old"}: 4,
		{Chrome, "99"}: 2,
	} {
		if got := Choose(all, asked[0], asked[1]); got != want {
			t.Errorf("%q: got build %d, want %d", asked, got, want)
		}
	}
}
