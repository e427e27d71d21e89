package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

var errNotOneFile = errors.New("a download must be one file")

// download saves a file as Chrome would: it makes the folder, and in one that CDP named it replaces a file of that name.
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
	err = save(root, from, func(aside string) error {
		if folder == a.config.DownloadFolder {
			placing.Lock()
			defer placing.Unlock()
			name = freeName(root, name)
		}
		return root.Rename(aside, name)
	})
	return filepath.Join(folder, name), err
}

// placing keeps two downloads from choosing the same free name.
var placing sync.Mutex

// freeName numbers a name that is taken, as Chrome does: "report (1).pdf".
func freeName(root *os.Root, name string) string {
	ending := filepath.Ext(name)
	stem := strings.TrimSuffix(name, ending)
	for n := 1; ; n++ {
		if _, err := root.Lstat(name); err != nil {
			return name
		}
		name = fmt.Sprintf("%s (%d)%s", stem, n, ending)
	}
}

// save writes the file under a temporary name, and has place rename it once it is whole.
func save(root *os.Root, from *filestream.Receiver, place func(aside string) error) error {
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
	err = place(aside)
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		return failure.Err // the user is told the name anyway
	}
	return err
}
