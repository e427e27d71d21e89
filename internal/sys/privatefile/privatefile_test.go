package privatefile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestASweepRemovesOnlyWhatNobodyWrites(t *testing.T) {
	dir := t.TempDir()
	if err := Write(filepath.Join(dir, "whole.tmp"), nil); err != nil {
		t.Fatal(err)
	}
	for _, killed := range []bool{false, true} {
		aside, held, err := createAside(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer aside.Close()
		defer held.Close()
		if killed {
			aside.Close()
			held.Close()
		}
		Sweep(dir)
		if _, err := os.Stat(aside.Name()); (err != nil) != killed {
			t.Errorf("with killed %t: %v", killed, err)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "whole.tmp")); err != nil {
		t.Error(err)
	}
}
