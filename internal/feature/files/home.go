package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// home brings the worker's profile folder, extensions and other files to a browser of the lease's own.
type home struct {
	*uploads
	profile       string // the browser's
	workersFolder string
	copies        map[string]string // where each path of a flag goes
	extensions    []string          // those of them that are extensions
	atLaunch      map[string]stamp  // the profile's files
}

// stamp tells whether a file has changed.
type stamp struct{ size, modified int64 }

func (s *Service) furnish(h *pool.Lease) error {
	if !h.Options.Files {
		return errNoWorker
	}
	dir, err := scratch.Open(filepath.Dir(s.dir.Path()))
	if err != nil {
		return onBroker(err)
	}
	staged := s.newStaging(filepath.Join(dir.Path(), "files"), h.ID)
	h.OnDisposed(func() {
		s.dismiss(h.ID)
		_ = dir.Close() // the next broker sweeps what is left
	})
	h.Launch.Home, h.Placement.Capabilities.Files = dir.Path(), true
	f := &home{uploads: &uploads{worker: s.workerOf(h.Spec), staging: staged}}
	f.profile, f.workersFolder = h.Launch.Profile(), h.Options.ProfileFolder
	const noExperiments = "--no-experiments" // a profile can name flags too
	h.Launch.Last = append(slices.Concat(h.Launch.Last, f.place(h.Files, dir.Path())), noExperiments)
	h.Fill = f.fill
	if f.workersFolder != "" && !h.Options.DiscardProfileChanges {
		h.Collect = f.collect
	}
	return nil
}

// place chooses where the files of flags go, and returns the flags that name them there.
func (h *home) place(flags []launchflags.FileFlag, dir string) (placed []string) {
	h.copies = map[string]string{}
	for _, flag := range flags {
		flag.Paths = slices.Clone(flag.Paths)
		for i, asked := range flag.Paths {
			if h.copies[asked] == "" { // Chrome tells a video's format by its ending
				h.copies[asked] = filepath.Join(dir, strconv.Itoa(len(h.copies))+plainEnding.FindString(asked))
			}
			if flag.NamesExtensions() && !slices.Contains(h.extensions, asked) {
				h.extensions = append(h.extensions, asked)
			}
			flag.Paths[i] = h.copies[asked]
		}
		placed = append(placed, flag.String())
	}
	return placed
}

var plainEnding = regexp.MustCompile(`\.\w{1,8}$`)

func (h *home) fill(ctx context.Context) error {
	if h.workersFolder != "" {
		h.copies[h.workersFolder] = h.profile
	}
	asked := slices.Collect(maps.Keys(h.copies))
	staged, err := h.fetchAll(ctx, "", asked)
	if err != nil {
		return err
	}
	for i, path := range asked {
		err := os.Rename(staged[i], h.copies[path])
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // Chrome goes on without
			return onBroker(err)
		}
	}
	for _, path := range h.extensions {
		if err := prepareExtension(h.copies[path], path); err != nil {
			return err
		}
	}
	if err := disarmProfile(h.profile); err != nil {
		return onBroker(err)
	}
	h.atLaunch, err = stamps(h.profile)
	return onBroker(err)
}

// stamps lists a profile's files, without those that are of one run or one machine.
func stamps(profile string) (map[string]stamp, error) {
	found := map[string]stamp{}
	return found, fs.WalkDir(os.DirFS(profile), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case filestream.StaysBehind(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case filestream.StaysBehind(entry.Name()) || !entry.Type().IsRegular():
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			found[path] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
		return err
	})
}

// collect sends back only what the browser has changed, so all else in the worker's folder stays as it is.
func (h *home) collect(ctx context.Context) error {
	now, err := stamps(h.profile)
	if err := cmp.Or(err, checkRoom(filepath.Dir(h.profile))); err != nil {
		return onBroker(err)
	}
	root, err := os.OpenRoot(h.profile)
	if err != nil {
		return onBroker(err)
	}
	defer root.Close()
	task := &pb.FileTask{Kind: &pb.FileTask_ProfileChanges{ProfileChanges: h.workersFolder}}
	return onBroker(h.worker.do(ctx, task, func(w filestream.Wire) (err error) {
		to := filestream.NewSender(w)
		for path := range h.atLaunch {
			if _, kept := now[path]; !kept && err == nil {
				err = to.Add(&pb.FileEntry{Path: []byte(path), Removed: true}, nil)
			}
		}
		for path, stamp := range now {
			if stamp != h.atLaunch[path] && err == nil {
				err = sendFile(root, path, stamp, to)
			}
		}
		if err == nil {
			_, err = to.Finish()
		}
		return err
	}))
}

// checkRoom finds a full disk, on which Chrome exits in good order without having written all of its profile.
func checkRoom(dir string) error {
	probe := filepath.Join(dir, "room")
	defer os.Remove(probe)
	return os.WriteFile(probe, make([]byte, 1<<20), 0o600)
}

func sendFile(root *os.Root, path string, stamp stamp, to *filestream.Sender) error {
	file, err := root.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return to.Add(&pb.FileEntry{Path: []byte(path), Size: stamp.size}, file)
}

// loadUnpacked is how Puppeteer loads an extension.
func (u *uploads) loadUnpacked(c *scope.Command) error {
	asked := c.Params.String("path")
	c.Aside(func(ctx context.Context) error {
		staged, err := u.fetchAll(ctx, "", []string{asked})
		if err != nil {
			return err
		}
		c.Params.Set("path", staged[0])
		return prepareExtension(staged[0], asked)
	})
	return u.check(c, []string{asked})
}
