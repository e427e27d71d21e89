package fileagent

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

var errNotOneFile = errors.New("a download must be one file")

// download saves a file as Chrome would. It makes the folder, and in one that CDP named it replaces a namesake.
func (a *Agent) download(folder string, from *filestream.Receiver) (path string, err error) {
	entry, err := from.Next()
	if entry == nil || entry.GetFolder() || err != nil {
		return "", cmp.Or(err, errNotOneFile)
	}
	name := string(entry.GetPath())
	if folder, err = a.downloadFolder(folder, name); err != nil {
		return "", err
	}
	name, err = SaveDownload(a.resolve(folder), name, folder != a.config.DownloadFolder, func(file io.Writer) error {
		if err := from.Content(file); err != nil {
			return err
		}
		if more, err := from.Next(); more != nil || err != nil {
			return cmp.Or(err, errNotOneFile)
		}
		return nil
	})
	return filepath.Join(folder, name), err
}

// downloadFolder judges the one that the broker has named.
func (a *Agent) downloadFolder(folder, name string) (string, error) {
	if err := a.checkWrite(folder, name); err != nil {
		return "", err
	}
	if a.checkDisk(folder) != nil {
		return a.config.DownloadFolder, nil
	}
	return folder, nil
}

// showDownload begins to save a file that never comes, since scripts wait for a folder's .crdownload files to go.
func (a *Agent) showDownload(folder string, until *filestream.Receiver) error {
	const name = "download"
	folder, err := a.downloadFolder(folder, name)
	if err == nil {
		_, err = SaveDownload(a.resolve(folder), name, false, func(io.Writer) error {
			_, err := until.Next()
			return cmp.Or(err, errNotOneFile)
		})
	}
	return err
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

// SaveDownload writes a file under a temporary name, and renames it once it is whole. Unless it may replace a file, it
// takes a free name, which it returns.
func SaveDownload(folder, name string, replace bool, write func(io.Writer) error) (string, error) {
	// Chrome never picks a hidden name.
	if !filepath.IsLocal(name) || filepath.Base(name) != name || strings.HasPrefix(name, ".") {
		return "", fmt.Errorf("the worker refuses %q as the name of a download", name)
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", err
	}
	defer root.Close()
	aside := rand.Text() + ".crdownload" // scripts that watch a download folder skip this ending
	file, err := root.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Remove(aside) }()
	if err := cmp.Or(write(file), file.Close()); err != nil {
		return "", err
	}
	if !replace {
		placing.Lock()
		defer placing.Unlock()
		name = freeName(root, name)
	}
	err = root.Rename(aside, name)
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		return name, failure.Err // the user is told the name anyway
	}
	return name, err
}
