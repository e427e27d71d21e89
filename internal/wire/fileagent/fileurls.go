package fileagent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// roots are the folders from which pages may read file: URLs. There are none until the worker's own client opens one.
type roots struct {
	project string   // the job's working folder
	added   []string // by the user

	mu      sync.Mutex
	folders []string
}

// pathOf returns the path on this machine of a file: URL, or "".
func pathOf(address string) string {
	address = strings.TrimSpace(address)
	if len(address) < 5 || !strings.EqualFold(address[:5], "file:") {
		return ""
	}
	path := strings.TrimPrefix(strings.TrimPrefix(strings.ReplaceAll(address[5:], `\`, "/"), "//localhost/"), "//")
	if end := strings.IndexAny(path, "?#"); end >= 0 {
		path = path[:end]
	}
	path = "/" + strings.TrimLeft(filestream.Unescape(path), "/")
	if filepath.VolumeName(path[1:]) != "" {
		path = path[1:]
	}
	return filepath.Clean(path)
}

// open follows a client's navigation.
func (r *roots) open(address string) {
	path := pathOf(address)
	if path == "" {
		return
	}
	folder := path
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		folder = filepath.Dir(path)
	}
	project, _ := filepath.Abs(r.project)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, root := range append([]string{packageOf(folder), above(project, ".git"), os.TempDir()}, r.added...) {
		if root, _ = filepath.Abs(root); !slices.Contains(r.folders, root) {
			r.folders = append(r.folders, root, confine.Resolve(root))
		}
	}
}

// packageOf takes all of a node_modules folder, since a package's page loads its dependencies.
func packageOf(folder string) string {
	const modules = string(filepath.Separator) + "node_modules"
	if before, _, found := strings.Cut(folder, modules+string(filepath.Separator)); found {
		return before + modules
	}
	return above(folder, "package.json")
}

// above returns the nearest folder at or above dir that has the marker, or else dir.
func above(dir, marker string) string {
	for at := dir; !holdsEverything(at); at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, marker)); err == nil {
			return at
		}
	}
	return dir
}

func holdsEverything(dir string) bool {
	home, _ := os.UserHomeDir()
	return dir == filepath.Dir(dir) || confine.Within(filepath.ToSlash(home), filepath.ToSlash(dir))
}

// allows goes by where a path's links lead. Of the home folder or one above it, only the plain files at the top count.
func (r *roots) allows(path string) bool {
	path = confine.Resolve(path)
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.folders, func(root string) bool {
		if holdsEverything(root) && !slices.Contains(r.added, root) {
			return path == root || filepath.Dir(path) == root && !strings.HasPrefix(filepath.Base(path), ".")
		}
		return confine.Within(filepath.ToSlash(path), filepath.ToSlash(root))
	})
}

// sendURL sends a file, or a folder's list.
func (a *Agent) sendURL(address string, to *filestream.Sender) error {
	path := pathOf(address)
	if err := a.checkDisk(path); err != nil {
		return err
	}
	if path == "" || !a.roots.allows(path) {
		return errors.New("it is outside the job's project, the temporary folder and the page's own folder: " +
			"add its folder with --file-root")
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	if !info.IsDir() {
		return a.send(path, filepath.Base(path), info, to)
	}
	children, err := os.ReadDir(path)
	if err == nil {
		err = to.Add(entryOf("folder", info), nil)
	}
	for _, child := range children {
		if info, failure := os.Stat(filepath.Join(path, child.Name())); failure == nil && err == nil {
			err = to.Add(entryOf("folder/"+child.Name(), info), nil)
		}
	}
	return err
}
