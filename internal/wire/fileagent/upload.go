package fileagent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// upload sends what a local Chrome would show a page of path.
func (a *Agent) upload(asked string, to *filestream.Sender) error {
	if err := a.checkDisk(asked); err != nil {
		return err
	}
	if a.isProfile(asked) {
		return a.config.Profile.send(to)
	} else if a.has(toLoad, asked) {
		return a.sendExtension(a.resolve(asked), to)
	}
	if err := a.checkRead(asked); err != nil {
		return err
	}
	path := a.resolve(asked)
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		a.config.Warn(fmt.Sprintf("the upload %s does not exist, so the page gets a file that it cannot read", absolute))
		return nil
	} else if err != nil {
		return err
	}
	name := filepath.Base(absolute)
	if link, err := os.Lstat(absolute); err == nil && info.IsDir() && !link.IsDir() {
		a.config.Warn(fmt.Sprintf("the upload %s is a link to a folder, in which Chrome finds no files", absolute))
		return to.Add(entryOf(name, info), nil)
	}
	return a.send(path, name, info, to)
}

func (a *Agent) send(path, name string, info fs.FileInfo, to *filestream.Sender) error {
	switch {
	case info.IsDir():
		return a.sendFolder(path, name, info, to)
	case !info.Mode().IsRegular(): // reading a pipe or a device may never end
		a.config.Warn(fmt.Sprintf("the upload %s is not a regular file, so the page gets an empty one", path))
		return to.Add(entryOf(name, info), nil)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe since
	if err != nil {
		return err
	}
	defer file.Close()
	entry := entryOf(name, info)
	entry.Size = info.Size()
	return to.Add(entry, file)
}

func (a *Agent) sendFolder(path, name string, info fs.FileInfo, to *filestream.Sender) error {
	children, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	if err := to.Add(entryOf(name, info), nil); err != nil {
		return err
	}
	for _, child := range children {
		if child.Type()&fs.ModeSymlink != 0 {
			continue // as Chrome does, and it could lead out of what the client named
		}
		info, err := child.Info()
		if err == nil {
			err = a.send(path+string(filepath.Separator)+child.Name(), name+"/"+child.Name(), info, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func entryOf(name string, info fs.FileInfo) *pb.FileEntry {
	return &pb.FileEntry{Path: []byte(name), Folder: info.IsDir(), ModifyTime: timestamppb.New(info.ModTime())}
}
