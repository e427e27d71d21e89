package ownership

import (
	"bytes"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeJournal(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ledger.db")
	j, err := OpenJournal(path, slog.Default())
	must(t, err)
	must(t, j.Record("closed", Tab{Source: "9222", Opened: time.Now()}).Wait())
	j.Record("open", Tab{Source: "9222", Opened: time.Now()})
	j.Erase("closed")
	must(t, j.Close())
	must(t, j.Close())
	if j.Record("late", Tab{}).Wait() == nil {
		t.Error("a closed journal took a tab")
	}
	return path
}

func TestJournalKeepsOpenTabsForOneBroker(t *testing.T) {
	path := writeJournal(t)
	j, err := OpenJournal(path, slog.Default())
	must(t, err)
	defer func() { must(t, j.Close()) }()
	if tabs := j.Tabs(); !slices.Equal(slices.Collect(maps.Keys(tabs)), []string{"open"}) ||
		tabs["open"].Source != "9222" {
		t.Errorf("got %v", tabs)
	}
	if _, err := OpenJournal(path, slog.Default()); err == nil || !strings.Contains(err.Error(), "another broker") {
		t.Errorf("a second broker got %v", err)
	}
}

func TestAFileThatCannotBeReadIsLeftAlone(t *testing.T) {
	rewrite := func(change func([]byte) []byte) func(string) {
		return func(path string) {
			data, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, change(data), 0o600))
		}
	}
	put := func(bucket []byte, key, value string) func(string) {
		return func(path string) {
			db, err := bolt.Open(path, 0o600, nil)
			must(t, err)
			must(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(bucket).Put([]byte(key), []byte(value)) }))
			must(t, db.Close())
		}
	}
	headers := 2 * os.Getpagesize()
	for name, c := range map[string]struct {
		damage func(path string)
		says   string
	}{
		"text":      {rewrite(func([]byte) []byte { return []byte("hello") }), "damaged"},
		"shortened": {rewrite(func(data []byte) []byte { return data[:headers] }), "damaged"},
		"scribbled": {rewrite(func(data []byte) []byte {
			return append(data[:headers], bytes.Repeat([]byte{0xa5}, len(data)-headers)...)
		}), "damaged"},
		"a bad record":   {put(tabsBucket, "open", "{"), "damaged"},
		"a later format": {put(metaBucket, "format", "2"), `format version "2"`},
	} {
		path := writeJournal(t)
		c.damage(path)
		before, _ := os.ReadFile(path)
		_, err := OpenJournal(path, slog.Default())
		if err == nil || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", name, err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}
