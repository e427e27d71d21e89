package smallfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestTheLimitHoldsForFilesAndDevices(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := Read(path, 5); err != nil || string(data) != "12345" {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	for _, path := range []string{path, "/dev/zero"} {
		if _, err := Read(path, 4); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s gives %v", path, err)
		}
	}
}

func TestAByteOrderMarkIsDropped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, []byte("\uFEFF-----BEGIN"), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := Read(path, Settings); string(data) != "-----BEGIN" || err != nil {
		t.Errorf("got %q and %v", data, err)
	}
}
