package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnInterruptedReturnIsDroppedOrFinished(t *testing.T) {
	for folder, want := range map[string]string{incoming: "a=old b=old", received: "a=new c/d=new"} {
		dir := t.TempDir()
		for path, content := range map[string]string{
			"a": "old", "b": "old", folder + "/changed/a": "new", folder + "/changed/c/d": "new", folder + "/removed/b": "",
		} {
			path = filepath.Join(dir, path)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		lock, err := OpenProfile(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		defer lock.Close()
		var got []string
		err = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
			if content, err := os.ReadFile(filepath.Join(dir, path)); err == nil {
				got = append(got, path+"="+string(content))
			}
			return err
		})
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("after %s: %q, %v", folder, got, err)
		}
	}
}

func TestAFolderThatALocalChromeHasIsRefused(t *testing.T) {
	dir := t.TempDir()
	host, _ := os.Hostname()
	if err := os.Symlink(fmt.Sprint(host, "-", os.Getpid()), dir+"/SingletonLock"); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenProfile(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("got %v", err)
	}
}
