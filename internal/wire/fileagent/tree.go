package fileagent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// tree reads a profile or an extension as a local Chrome would, through its symbolic links. Paths are relative to its
// top, with slashes.
type tree struct {
	leaves func(name string) bool // out, if it is set
	// visit gets each folder before what is in it, and each file with its content.
	visit func(path string, info fs.FileInfo, content io.Reader) error
	// cannot is told of what cannot be read, which is left out too.
	cannot func(path string, err error)
}

func (t tree) walk(top string) error { return t.enter(top, ".", nil) }

// enter takes the folders that the entry is in, to find a link that leads back to one.
func (t tree) enter(top, entry string, around []fs.FileInfo) error {
	file, info, children, err := open(filepath.Join(top, filepath.FromSlash(entry)))
	if err == nil && slices.ContainsFunc(around, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }) {
		err = fmt.Errorf("%s leads back to a folder that it is in", entry)
	}
	if err != nil && around == nil {
		return err
	} else if err != nil {
		t.cannot(entry, err)
		return nil
	}
	if file != nil {
		defer file.Close()
		return t.visit(entry, info, file)
	}
	if err := t.visit(entry, info, nil); err != nil {
		return err
	}
	for _, child := range children {
		if t.leaves != nil && t.leaves(child.Name()) {
			continue
		}
		if err := t.enter(top, path.Join(entry, child.Name()), append(around, info)); err != nil {
			return err
		}
	}
	return nil
}

// open returns a file, or else a folder's children.
func open(path string) (file *os.File, info fs.FileInfo, children []fs.DirEntry, err error) {
	info, err = os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		children, err = os.ReadDir(path)
	case info.Mode().IsRegular():
		file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe since
	default:
		err = errors.New(path + " is not a regular file")
	}
	return file, info, children, err
}

// sendEntry sends what a tree visits.
func sendEntry(entry string, info fs.FileInfo, content io.Reader, to *filestream.Sender) error {
	sent := entryOf(path.Join("folder", entry), info)
	if content != nil {
		sent.Size = info.Size()
	}
	return to.Add(sent, content)
}

func (a *Agent) sendExtension(dir string, to *filestream.Sender) error {
	if !exists(dir) {
		return nil // the broker says what is missing
	}
	return tree{
		visit: func(path string, info fs.FileInfo, content io.Reader) error {
			return sendEntry(path, info, content, to)
		},
		cannot: func(_ string, err error) {
			a.config.Warn(fmt.Sprintf("an extension is loaded without one of its files: %v", err))
		},
	}.walk(dir)
}
