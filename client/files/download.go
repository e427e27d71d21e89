package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/browserbroker/browserbroker/internal/filestream"
)

var errNotOneFile = errors.New("a download must be one file")

// download saves a file as Chrome would: it makes the folder, and replaces a file of the same name.
func (a *Agent) download(folder string, from *filestream.Receiver) (path string, err error) {
	entry, err := from.Next()
	if entry == nil || entry.GetFolder() || err != nil {
		return "", cmp.Or(err, errNotOneFile)
	}
	name := string(entry.GetPath())
	if err := a.checkWrite(folder, name); err != nil {
		return "", err
	}
	if err := os.MkdirAll(a.resolve(folder), 0o700); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(a.resolve(folder))
	if err != nil {
		return "", err
	}
	defer root.Close()
	return filepath.Join(folder, name), save(root, name, from)
}

func save(root *os.Root, name string, from *filestream.Receiver) error {
	aside := rand.Text() + ".crdownload" // scripts that watch a download folder skip this ending
	file, err := root.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(aside) }()
	if err := cmp.Or(from.Content(file), file.Close()); err != nil {
		return err
	}
	if more, err := from.Next(); more != nil || err != nil {
		return cmp.Or(err, errNotOneFile)
	}
	err = root.Rename(aside, name)
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		return failure.Err // the user is told the name anyway
	}
	return err
}
