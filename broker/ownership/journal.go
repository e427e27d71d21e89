package ownership

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The journal is a bbolt file. The bucket "meta" has the key "format", and "tabs" maps a target id to a Tab in JSON.
const journalFormat = "1"

var metaBucket, formatKey, tabsBucket = []byte("meta"), []byte("format"), []byte("tabs")

// Tab is a borrowed tab that may still be open.
type Tab struct {
	Source string    `json:"source"` // how the broker reached its browser
	Opened time.Time `json:"opened"`
}

// Journal keeps the borrowed tabs on disk, because Chrome does not close them when the broker dies.
// No method waits for the disk.
type Journal struct {
	db      *bolt.DB
	log     *slog.Logger
	wake    chan struct{}
	stopped chan struct{}

	mu      sync.Mutex
	tabs    map[string]Tab
	changed map[string]struct{}
	next    *Write
	closed  bool
}

// Write is a change on its way to the disk.
type Write struct {
	done chan struct{}
	err  error
}

// Wait returns when the change is durable, or has failed.
func (w *Write) Wait() error {
	<-w.done
	return w.err
}

// OpenJournal opens or creates the file, and locks it. It changes no file that it cannot read whole.
func OpenJournal(path string, log *slog.Logger) (*Journal, error) {
	tabs, err := readJournal(path)
	var db *bolt.DB
	if err == nil {
		db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait})
	}
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("the ledger %s is in use by another broker: give each its own --state-dir", path)
	case err != nil:
		return nil, fmt.Errorf("the ledger %s cannot be read: %w. It was left as it is; "+
			"to start afresh, move it away and close any leftover tabs by hand", path, err)
	}
	j := &Journal{
		db: db, log: log, wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		tabs: tabs, changed: map[string]struct{}{}, next: &Write{done: make(chan struct{})},
	}
	if err := j.store(nil); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	go j.run()
	return j, nil
}

const lockWait = 500 * time.Millisecond

func readJournal(path string) (tabs map[string]Tab, err error) {
	tabs = map[string]Tab{}
	if file, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && file.Size() == 0 {
		return tabs, nil
	}
	// bbolt trusts its pages: damaged ones make it panic, and a shortened file faults in its memory map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged (%v)", cause)
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: lockWait})
	if err != nil {
		return nil, fmt.Errorf("it is damaged or closed to this user (%w)", err)
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return tabs, db.View(func(tx *bolt.Tx) error { return readTabs(tx, tabs) })
}

func readTabs(tx *bolt.Tx, tabs map[string]Tab) error {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil // the broker died between creating the file and its first write
	}
	meta, stored := tx.Bucket(metaBucket), tx.Bucket(tabsBucket)
	if meta == nil || stored == nil {
		return errors.New("it is another program's database")
	}
	if format := string(meta.Get(formatKey)); format != journalFormat {
		return fmt.Errorf("it has format version %q, and this broker reads version %s", format, journalFormat)
	}
	return stored.ForEach(func(id, value []byte) error {
		var tab Tab
		if err := json.Unmarshal(value, &tab); err != nil {
			return fmt.Errorf("it is damaged (%w)", err)
		}
		tabs[string(id)] = tab
		return nil
	})
}

// Tabs returns the recorded tabs by target id.
func (j *Journal) Tabs() map[string]Tab {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.tabs)
}

// Record adds a tab.
func (j *Journal) Record(id string, tab Tab) *Write {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.tabs[id] = tab
	return j.touch(id)
}

// Erase drops a tab, if it is recorded.
func (j *Journal) Erase(id string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, ok := j.tabs[id]; ok {
		delete(j.tabs, id)
		j.touch(id)
	}
}

func (j *Journal) touch(id string) *Write {
	if !j.closed && len(j.changed) == 0 {
		j.wake <- struct{}{}
	}
	j.changed[id] = struct{}{}
	return j.next
}

func (j *Journal) run() {
	defer close(j.stopped)
	for range j.wake {
		j.mu.Lock()
		write, changes := j.next, map[string][]byte{}
		for id := range j.changed {
			changes[id] = nil
			if j.tabs[id] != (Tab{}) {
				changes[id], _ = json.Marshal(j.tabs[id]) // a Tab always encodes
			}
		}
		clear(j.changed)
		j.next = &Write{done: make(chan struct{})}
		j.mu.Unlock()
		write.err = j.store(changes)
		if write.err != nil {
			j.log.Error("borrowed tabs could not be recorded", "error", write.err)
		}
		close(write.done)
	}
	j.next.err = errors.New("the ledger is closed")
	close(j.next.done)
}

// store writes changes in one transaction. A nil value deletes.
func (j *Journal) store(changes map[string][]byte) error {
	err := j.db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucketIfNotExists(metaBucket)
		if err != nil {
			return err
		}
		stored, err := tx.CreateBucketIfNotExists(tabsBucket)
		if err != nil {
			return err
		}
		err = meta.Put(formatKey, []byte(journalFormat))
		for id, value := range changes {
			if value == nil {
				err = errors.Join(err, stored.Delete([]byte(id)))
			} else {
				err = errors.Join(err, stored.Put([]byte(id), value))
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("writing the ledger %s: %w", j.db.Path(), err)
	}
	return nil
}

// Close writes what is pending and unlocks the file. It can be called twice.
func (j *Journal) Close() error {
	j.mu.Lock()
	if !j.closed {
		j.closed = true
		close(j.wake)
	}
	j.mu.Unlock()
	<-j.stopped
	return j.db.Close()
}
