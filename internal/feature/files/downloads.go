package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/downloads"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// partial is what Chrome adds to a download's name until it is complete.
const partial = ".crdownload"

// downloadStore is a lease's downloads.Store.
type downloadStore struct {
	worker   *worker // nil without a Files stream
	staging  *staging
	fileURLs *uploads // nil unless they name the worker's disk
	unable   error    // why no download can reach the worker
	log      *slog.Logger

	mu      sync.Mutex
	running map[string]*download
}

type download struct {
	claim
	refused error
	hide    func(context.Context) // takes its .crdownload file out of the worker's folder
}

// maxShown leaves most of a lease's tasks to transfers. One file tells a script as much as many.
const maxShown = tasksAtOnce / 4

// hidingTime bounds how long a worker that does not answer holds up the end of a download.
const hidingTime = 2 * time.Second

// show keeps a .crdownload file in the worker's folder. Clients that have files named by their ids follow events.
func (s *downloadStore) show(d downloads.Download) (hide func(context.Context)) {
	if d.Completed || d.Setting.Behavior == "allowAndName" || len(s.running) >= maxShown {
		return func(context.Context) {}
	}
	over, hidden := make(chan struct{}), make(chan struct{})
	ctx, cancel := context.WithCancel(context.Background())
	task := &pb.FileTask{Kind: &pb.FileTask_DownloadUnderWay{DownloadUnderWay: d.Setting.Path}}
	go func() {
		defer close(hidden)
		_ = s.worker.do(ctx, task, func(w filestream.Wire) error { // the download goes on without the file
			wait.On(ctx, over)
			_, err := filestream.NewSender(w).Finish()
			return err
		})
	}()
	go func() {
		defer cancel()
		select {
		case <-s.worker.dismissed:
		case <-hidden:
		}
	}()
	return func(finishing context.Context) {
		defer cancel() // the worker removes the file when its stream ends, too
		close(over)
		finishing, stop := context.WithTimeout(finishing, hidingTime)
		defer stop()
		wait.On(finishing, hidden)
	}
}

var errNoFolder = errors.New("the client has named no folder for downloads (Browser.setDownloadBehavior)")

func (s *downloadStore) Folder(contextID string) string {
	if s.unable != nil {
		return ""
	}
	in := s.staging.area(contextID)
	if err := s.staging.makeFolder(in, in.path); err != nil {
		// Playwright asks this for every context, and most never download. Chrome tries again for one that does.
		s.log.Warn("making a folder for downloads", "error", err)
	}
	return in.path
}

func (s *downloadStore) Locate(guid string) (contextID string) {
	for id, in := range s.staging.allAreas() {
		for _, name := range []string{guid + partial, guid} {
			if _, err := os.Lstat(filepath.Join(in.path, name)); err == nil {
				return id
			}
		}
	}
	return ""
}

func (s *downloadStore) Progress(d downloads.Download) error {
	if d.Borrowed || !d.Setting.Saves() || s.unable != nil {
		return nil // nothing is staged
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.running[d.GUID]
	if r == nil {
		r = &download{claim: claim{staging: s.staging, area: s.staging.area(d.ContextID)}, hide: s.show(d)}
		s.running[d.GUID] = r
	}
	if r.refused == nil {
		r.refused = s.staging.limits.checkFile(d.Size)
	}
	if r.refused == nil {
		r.refused = r.grow(max(d.Size-r.bytes, 0))
	}
	return r.refused
}

func (s *downloadStore) Finish(ctx context.Context, d downloads.Download) (path string, err error) {
	if d.Borrowed {
		return s.finishBorrowed(ctx, d)
	}
	file := filepath.Join(s.staging.area(d.ContextID).path, d.GUID)
	defer s.forget(ctx, d.GUID, file)
	switch err = s.Progress(d); {
	case d.Setting.Behavior == "deny":
		return "", errors.New("the client denies downloads")
	case !d.Setting.Saves():
		err = cmp.Or(s.unable, errNoFolder)
	case s.unable != nil:
		err = s.unable
	case err == nil && d.Completed:
		if s.fileURLs != nil && strings.HasPrefix(d.URL, "file:") {
			err = s.fileURLs.replaceDownload(ctx, d, file)
		}
		if err == nil {
			path, err = s.deliver(ctx, d, file)
		}
	case err == nil:
		err = s.staging.checkDisk(s.largestSize(d.GUID))
	}
	if err != nil {
		s.tell(ctx, fmt.Sprintf("the download %.200q was cancelled: %v", d.SuggestedFilename, err))
	}
	return path, err
}

// finishBorrowed copies a download that went where the owner's go. That setting is not the lease's to change, and
// the file is left there.
func (s *downloadStore) finishBorrowed(ctx context.Context, d downloads.Download) (path string, err error) {
	if !d.Completed || !d.Setting.Saves() {
		return "", nil
	}
	if err = s.unable; err == nil && d.File == "" {
		err = errors.New("the browser does not tell where it is")
	}
	if err == nil {
		path, err = s.deliver(ctx, d, d.File)
	}
	if err != nil {
		s.tell(ctx, fmt.Sprintf("the download %.200q is with the downloads of the browser's owner, and cannot be copied: %v",
			d.SuggestedFilename, err))
	}
	return path, err
}

func (s *downloadStore) deliver(ctx context.Context, d downloads.Download, source string) (path string, err error) {
	file, err := os.Open(source)
	if err != nil {
		return "", onBroker(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = s.staging.limits.checkFile(info.Size())
	}
	if err != nil {
		return "", onBroker(err)
	}
	entry := &pb.FileEntry{Path: []byte(d.SuggestedFilename), Size: info.Size()}
	if d.Setting.Behavior == "allowAndName" {
		entry.Path = []byte(d.GUID)
	}
	task := &pb.FileTask{Kind: &pb.FileTask_DownloadFolder{DownloadFolder: d.Setting.Path}}
	err = s.worker.do(ctx, task, func(w filestream.Wire) (err error) {
		to := filestream.NewSender(w)
		if err = to.Add(entry, io.NewSectionReader(file, 0, info.Size())); err == nil {
			path, err = to.Finish()
		}
		return onBroker(err)
	})
	return path, err
}

func (s *downloadStore) largestSize(guid string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[guid].bytes
}

func (s *downloadStore) forget(ctx context.Context, guid, file string) {
	s.staging.delete(file)
	s.staging.delete(file + partial)
	s.mu.Lock()
	r := s.running[guid]
	delete(s.running, guid)
	s.mu.Unlock()
	if r != nil {
		r.release()
		r.hide(ctx)
	}
}

// tell gives the reason, for which CDP has no place. Without a worker to tell, it goes to the broker's log.
func (s *downloadStore) tell(ctx context.Context, text string) {
	if ctx.Err() != nil {
		return // the client cancelled it, or the lease has ended
	}
	if s.worker == nil || s.worker.warn(ctx, strings.ToValidUTF8(text, "\uFFFD")) != nil {
		s.log.Info("a download did not reach its worker", "detail", text)
	}
}

func (s *downloadStore) DropFolder(contextID string) { s.staging.removeArea(contextID) }
