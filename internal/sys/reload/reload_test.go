package reload

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
)

func TestEachSettledChangeIsAppliedOnce(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		write := func(name, text string) { check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
		certificate, key := filepath.Join(dir, "certificate"), filepath.Join(dir, "key")
		log := make(chan string, 9)
		// want lets the files be read so many times.
		want := func(readings int, lines ...string) {
			t.Helper()
			time.Sleep(time.Duration(readings) * interval)
			synctest.Wait()
			var got []string
			for len(log) > 0 {
				got = append(got, <-log)
			}
			if !slices.Equal(got, lines) {
				t.Fatalf("got %q, want %q", got, lines)
			}
		}
		files := Files{Paths: []string{certificate, "", key}, Apply: func(contents map[string][]byte) error {
			if string(contents[key]) == "bad" {
				return errors.New("a bad key")
			}
			log <- fmt.Sprintf("%s+%s", contents[certificate], contents[key])
			return nil
		}}
		if err := files.Load(); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("missing files gave %v", err)
		}
		write("certificate", "1")
		write("key", "1")
		check(files.Load())
		go files.Follow(t.Context(), func(err error) { log <- fmt.Sprint(err) })
		want(10, "1+1")

		write("certificate", "2")
		want(1)
		write("key", "2")
		want(10, "2+2", "<nil>")

		write("key", "bad")
		want(10, "a bad key")
		check(os.Remove(key))
		want(10, "open "+key+": no such file or directory")

		write("elsewhere", "2")
		check(os.Symlink("elsewhere", key))
		want(10, "2+2", "<nil>")
	})
}
