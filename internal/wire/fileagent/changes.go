package fileagent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// A browser's changes are received into one folder inside the profile, which is renamed when they are whole, and then
// applied. Whoever opens the profile next drops the first, or finishes with the second.
const incoming, received = ".brokerctl-incoming", ".brokerctl-received"

// Their folders for each kind of change. A file that was removed is an empty one there.
const changed, removed = "changed", "removed"

// receive applies all of the changes, or none.
func (p *Profile) receive(from *filestream.Receiver) error {
	say := time.AfterFunc(sayAfter, func() {
		p.warn("the profile folder " + p.dir + " is on its way back from the broker, and its next launch will wait for that")
	})
	defer say.Stop()
	p.mu.Lock()
	returned := p.returned
	p.mu.Unlock()
	if returned { // and the broker has not heard so
		return eachEntry(from, func(*pb.FileEntry) error { return from.Content(io.Discard) })
	}
	if err := p.receiveAside(from); err != nil {
		return err
	}
	if err := applyReceived(p.dir, osDisk); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.returned = true
	return nil
}

func eachEntry(from *filestream.Receiver, take func(*pb.FileEntry) error) error {
	for {
		entry, err := from.Next()
		if err == nil && entry != nil {
			err = take(entry)
		}
		if err != nil || entry == nil {
			return err
		}
	}
}

func (p *Profile) receiveAside(from *filestream.Receiver) error {
	root, err := os.OpenRoot(p.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the folder has been removed")
	} else if err != nil {
		return err
	}
	defer root.Close()
	_ = root.RemoveAll(incoming) // of an earlier attempt
	defer func() { _ = root.RemoveAll(incoming) }()
	if err := root.Mkdir(incoming, 0o700); err != nil {
		return err
	}
	p.mu.Lock()
	sent, withheld := p.sent, p.withheld
	p.mu.Unlock()
	touched := map[string]bool{}
	err = eachEntry(from, func(entry *pb.FileEntry) error {
		name := path.Clean(filepath.ToSlash(string(entry.GetPath())))
		if !filepath.IsLocal(filepath.FromSlash(name)) || filestream.StaysBehind(strings.Split(name, "/")[0]) {
			return fmt.Errorf("the worker refuses %q as a file of a profile", name)
		}
		if isIn(name, withheld) { // the browser has not seen what is there
			return from.Content(io.Discard)
		}
		touched[name] = true
		return receiveChange(root, name, entry.GetRemoved(), from)
	})
	if err := cmp.Or(err, checkUnchanged(p.dir, sent, touched)); err != nil {
		return err
	}
	return privatefile.Rename(filepath.Join(p.dir, incoming), filepath.Join(p.dir, received))
}

// isIn reports whether a path, or a folder above it, is in a set.
func isIn(name string, set map[string]bool) bool {
	for ; name != "."; name = path.Dir(name) {
		if set[name] {
			return true
		}
	}
	return false
}

func receiveChange(root *os.Root, name string, isRemoved bool, from *filestream.Receiver) error {
	aside := path.Join(incoming, changed, name)
	if isRemoved {
		aside = path.Join(incoming, removed, name)
	}
	if err := root.MkdirAll(path.Dir(aside), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(from.Content(file), file.Close())
}

// checkUnchanged refuses changes that no longer fit the folder: they would overwrite what another program has written,
// or complete a database of which a part has gone.
func checkUnchanged(dir string, sent map[string]stamp, touched map[string]bool) error {
	stat := func(name string) (fs.FileInfo, error) { return os.Stat(filepath.Join(dir, filepath.FromSlash(name))) }
	folders := map[string]bool{}
	for name := range touched {
		folders[path.Dir(name)] = true
		then, wasSent := sent[name]
		if now, err := stat(name); err == nil && !now.IsDir() && (!wasSent || stampOf(now) != then) {
			return fmt.Errorf("another program has written %s meanwhile", name)
		}
	}
	for name := range sent {
		if !folders[path.Dir(name)] {
			continue
		}
		if _, err := stat(name); err != nil {
			return fmt.Errorf("another program has removed %s meanwhile", name)
		}
	}
	return nil
}

// finishLastReturn follows a process that was killed. A folder that cannot take the changes is left as it was.
func (p *Profile) finishLastReturn() error {
	_ = os.RemoveAll(filepath.Join(p.dir, incoming)) // the next return fails if this does
	err := applyReceived(p.dir, osDisk)
	if err != nil && !errors.Is(err, errNotUndone) {
		p.warn(fmt.Sprintf("the profile folder %s is as it was before its last launch: %v", p.dir, err))
		return nil
	}
	return err
}
