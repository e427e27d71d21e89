package fileagent

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWhichFilesPagesMayRead(t *testing.T) {
	disk := t.TempDir()
	for _, file := range []string{"home/repo/.git", "home/repo/tests/a", "home/tool/package.json",
		"home/tool/web/page.html", "home/.ssh/id", "home/top.html", "tmp/a", "added/a"} {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(disk, file)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(disk, file), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(disk+"/home/.ssh", disk+"/home/repo/link"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", disk+"/home")
	t.Setenv("TMPDIR", disk+"/tmp")
	r := &roots{project: disk + "/home/repo/tests", added: []string{disk + "/added"}}
	if r.allows(disk + "/home/repo/tests/a") {
		t.Error("a file is served before the client has opened any")
	}
	r.open("file://" + disk + "/home/tool/web/page.html?a#b")
	r.open("file://" + disk + "/home/top.html")
	for path, want := range map[string]bool{
		"home/repo/other": true, "home/tool/lib.js": true, "tmp/a": true, "added/a": true, "home/top.js": true,
		"home/.ssh/id": false, "home/.netrc": false, "home/repo/link/id": false, "home/repo/%2e%2e/.ssh/id": false,
		"home/tools/a": false,
	} {
		if got := r.allows(pathOf("file://" + disk + "/" + path)); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}
