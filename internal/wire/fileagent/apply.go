package fileagent

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/linefile"
)

// A profile's links can lead to other disks, so no one rename can apply its changes. Each step is noted in a journal
// before it is taken, and what it replaces is only set aside. Renaming the journal commits them all. Until then they
// can be undone, also by the next process.
const journalName, committedName = "journal", "committed"

// step is one line of the journal: Path is about to be made or removed, and whatever is there is set Aside.
type step struct{ Path, Aside []byte } // bytes, since a path need not be UTF-8

// disk has the calls by which changes are applied, so that tests can fail each.
type disk struct {
	rename, place func(from, to string) error
	mkdir         func(path string, mode fs.FileMode) error
	note          func(journal string, line []byte, limit int64) error
}

var osDisk = disk{os.Rename, linkOrCopy, os.Mkdir, linefile.Append}

var errNotUndone = errors.New("a part of the changes cannot be undone yet, and the next launch will try again")

// applyReceived applies all the changes that a profile has received, if there are any, or drops them.
func applyReceived(profile string, d disk) error {
	dir := filepath.Join(profile, received)
	if !exists(dir) {
		return nil
	}
	t := transaction{disk: d, journal: filepath.Join(dir, journalName)}
	committed := filepath.Join(dir, committedName)
	var err error
	if !exists(committed) {
		if failure := t.undo(); failure != nil { // of a process that was killed
			return fmt.Errorf("%w: %w", errNotUndone, failure)
		}
		err = t.apply(dir, profile, committed)
	}
	if err != nil {
		if failure := t.undo(); failure != nil {
			return fmt.Errorf("%w: %w, after %w", errNotUndone, failure, err)
		}
	}
	for _, s := range stepsIn(committed) {
		_ = os.RemoveAll(string(s.Aside)) // it does not travel, and Chrome ignores it
	}
	// In one step, since a part of the changes must not be taken for all.
	dropped := filepath.Join(profile, incoming)
	if os.Rename(dir, dropped) != nil {
		dropped = dir
	}
	_ = os.RemoveAll(dropped)
	return err
}

type transaction struct {
	disk
	journal string
}

func (t transaction) apply(dir, profile, committed string) error {
	if err := t.note(t.journal, nil, math.MaxInt64); err != nil {
		return err
	}
	for _, kind := range []string{removed, changed} {
		top := filepath.Join(dir, kind)
		err := filepath.WalkDir(top, func(from string, entry fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) && from == top || err == nil && entry.IsDir() {
				return nil
			} else if err != nil {
				return err
			}
			path := filepath.Join(profile, from[len(top):])
			if kind == removed {
				return t.clear(filepath.Join(confine.Resolve(filepath.Dir(path)), entry.Name()))
			}
			return t.write(from, path)
		})
		if err != nil {
			return err
		}
	}
	return t.rename(t.journal, committed)
}

// write goes through a link to a file, as a local Chrome would.
func (t transaction) write(from, path string) error {
	if err := t.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if old, err := os.Stat(path); err == nil && old.Mode().IsRegular() {
		path = confine.Resolve(path)
		_ = os.Chmod(from, old.Mode().Perm()|0o400) // not every disk has modes
	} else {
		path = filepath.Join(confine.Resolve(filepath.Dir(path)), filepath.Base(path))
	}
	if err := t.clear(path); err != nil {
		return err
	}
	return t.place(from, path)
}

func (t transaction) makeFolder(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	} else if exists(path) {
		return fmt.Errorf("%s is not a folder", path)
	}
	if err := t.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	path = confine.Resolve(path)
	if err := t.clear(path); err != nil {
		return err
	}
	return t.mkdir(path, 0o700)
}

// clear makes room at a path that has no links, and notes that.
func (t transaction) clear(path string) error {
	s := step{Path: []byte(path)}
	if exists(path) {
		s.Aside = []byte(filepath.Join(filepath.Dir(path), ".brokerctl-"+rand.Text()))
	}
	line, _ := json.Marshal(s) // bytes cannot fail
	if err := t.note(t.journal, append(line, '\n'), math.MaxInt64); err != nil || s.Aside == nil {
		return err
	}
	return t.rename(path, string(s.Aside))
}

// undo takes the steps back, from the last. It shortens the journal as it goes, so it can be interrupted too.
func (t transaction) undo() error {
	for _, s := range slices.Backward(stepsIn(t.journal)) {
		path, aside := string(s.Path), string(s.Aside)
		if aside == "" || exists(aside) {
			if err := os.RemoveAll(path); err != nil && exists(path) {
				return err
			}
		}
		if aside != "" && exists(aside) {
			if err := os.Rename(aside, path); err != nil {
				return err
			}
		}
		if err := os.Truncate(t.journal, s.offset); err != nil {
			return err
		}
	}
	return nil
}

type noted struct {
	step
	offset int64 // at which its line begins, or before that and after the last step's
}

func stepsIn(journal string) (steps []noted) {
	data, _ := os.ReadFile(journal) // there need be none
	var offset int64
	for line := range bytes.Lines(data) {
		var s step
		if json.Unmarshal(line, &s) == nil { // or its step was not taken
			steps = append(steps, noted{s, offset})
		}
		offset += int64(len(line))
	}
	return steps
}

func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return cmp.Or(err, copied.Close())
}
