package scratch

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func fill(t *testing.T, parent string) *Dir {
	t.Helper()
	dir, err := Open(parent)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dir.Close() })
	if err := os.MkdirAll(filepath.Join(dir.Path(), "a", "b"), 0o700); err != nil {
		t.Fatal(err)
	}
	return dir
}

// The test binary runs itself as the other process.
func TestOnlyTheDeadAreSwept(t *testing.T) {
	if parent := os.Getenv("SCRATCH_TEST_PARENT"); parent != "" {
		fmt.Println(fill(t, parent).Path())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	parent := t.TempDir()
	stranger := filepath.Join(parent, "notes")
	if err := os.Mkdir(stranger, 0o700); err != nil {
		t.Fatal(err)
	}
	other := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	other.Env = append(os.Environ(), "SCRATCH_TEST_PARENT="+parent)
	_, _ = other.StdinPipe()
	output, _ := other.StdoutPipe()
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	theirs := strings.TrimSpace(line)

	ours := fill(t, parent)
	if !exists(theirs) {
		t.Error("a live process's folder was swept")
	}
	_, _ = other.Process.Kill(), other.Wait()
	fill(t, parent)
	if exists(theirs) || !exists(ours.Path()) || !exists(stranger) {
		t.Errorf("left: dead %v, ours %v, a stranger's %v", exists(theirs), exists(ours.Path()), exists(stranger))
	}
	for range 2 {
		if err := ours.Close(); err != nil || exists(ours.Path()) {
			t.Errorf("after Close: %v, exists %v", err, exists(ours.Path()))
		}
	}
}

func TestConcurrentOpensSpareEachOther(t *testing.T) {
	parent := t.TempDir()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 50 {
				dir, err := Open(parent)
				if err == nil {
					err = os.WriteFile(filepath.Join(dir.Path(), "file"), nil, 0o600)
					_ = dir.Close()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
}
