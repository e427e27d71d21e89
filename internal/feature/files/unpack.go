package files

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

const (
	// maxEntries bounds the files and folders of one upload.
	maxEntries = 100_000
	// entryCost is counted for each of them, since empty ones use up a disk too.
	entryCost = 4 << 10
	maxDepth  = 256
)

// unpacker writes one upload into an empty folder. It trusts nothing that the worker says.
type unpacker struct {
	root    *os.Root
	claim   *claim
	name    string          // of the first entry
	folders []*pb.FileEntry // from the outermost to the current one
}

// unpack returns the name of the file or folder that it has made in dir, which is empty if the worker sent none.
func unpack(dir string, room *claim, from *filestream.Receiver) (name string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", onBroker(err)
	}
	defer root.Close()
	u := unpacker{root: root, claim: room}
	for range maxEntries + 1 {
		entry, err := from.Next()
		if err == nil && entry == nil {
			return u.name, onBroker(u.leave(""))
		}
		if err == nil {
			err = u.add(entry, from)
		}
		if err != nil {
			return "", onBroker(err)
		}
	}
	return "", fmt.Errorf("an upload may have %d files and folders", maxEntries)
}

func (u *unpacker) add(entry *pb.FileEntry, from *filestream.Receiver) error {
	path := string(entry.GetPath())
	if err := u.place(path); err != nil {
		return err
	}
	if err := u.claim.grow(entryCost); err != nil {
		return err
	}
	if entry.GetFolder() {
		u.folders = append(u.folders, entry)
		return u.root.Mkdir(path, 0o700)
	}
	content := &meter{claim: u.claim}
	err := content.allow(entry.GetSize())
	if err == nil {
		content.file, err = u.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		return err
	}
	return cmp.Or(from.Content(content), content.file.Close(), u.date(entry))
}

// place checks that an entry is the first, or lies directly in a folder that is still open.
func (u *unpacker) place(path string) error {
	cut := strings.LastIndexByte(path, '/')
	parent, name := path[:max(cut, 0)], path[cut+1:]
	if err := u.leave(parent); err != nil {
		return err
	}
	first := u.name == "" && cut < 0
	switch {
	case !first && len(u.folders) == 0, name == ".", !filepath.IsLocal(name), filepath.Base(name) != name:
		return fmt.Errorf("%.200q is not a valid name in an upload", path)
	case len(u.folders) > maxDepth:
		return fmt.Errorf("an upload may be %d folders deep", maxDepth)
	case first:
		u.name = name
	}
	return nil
}

// leave closes the folders below parent. They get their times only now, as adding to a folder changes its time.
func (u *unpacker) leave(parent string) error {
	for n := len(u.folders) - 1; n >= 0 && string(u.folders[n].GetPath()) != parent; n-- {
		if err := u.date(u.folders[n]); err != nil {
			return err
		}
		u.folders = u.folders[:n]
	}
	return nil
}

func (u *unpacker) date(entry *pb.FileEntry) error {
	if entry.GetModifyTime() == nil {
		return nil
	}
	return u.root.Chtimes(string(entry.GetPath()), time.Time{}, entry.GetModifyTime().AsTime())
}

// meter holds a file to the limits, whatever size was announced for it.
type meter struct {
	file             *os.File
	claim            *claim
	allowed, written int64
}

func (m *meter) allow(size int64) error {
	if size <= m.allowed {
		return nil
	}
	if err := m.claim.staging.limits.checkFile(size); err != nil {
		return err
	}
	more := size - m.allowed
	m.allowed = size
	return m.claim.grow(more)
}

func (m *meter) Write(data []byte) (int, error) {
	m.written += int64(len(data))
	if err := m.allow(m.written); err != nil {
		return 0, err
	}
	return m.file.Write(data)
}
