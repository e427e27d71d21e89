// Package fileagent is the worker's end of uploads and downloads. It reads and writes only where the worker's own CDP
// client has asked the browser to, whatever the broker says. Package client runs it for every lease, and the broker for
// its drivers.
package fileagent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

// Stream is the worker's end of a Files stream, after the message that names the lease.
type Stream = link.Messages[pb.FilesResponse, pb.FilesRequest]

// Config is what an Agent needs of its lease.
type Config struct {
	// Keep calls serve with a Files stream, and again after each network cut, until ctx or the lease ends.
	Keep func(ctx context.Context, serve func(Stream) error) error
	// Carry calls serve with a Files stream that a cut only delays, and with another if that one is lost after all.
	Carry func(ctx context.Context, serve func(Stream) error)
	// Dir is the base of relative paths. Empty means the working folder.
	Dir string
	// DownloadFolder counts as named. As in Chrome's own download folder, no file there is replaced.
	DownloadFolder string
	// Profile may be nil. It and the files that LaunchFlags name count as named.
	Profile     *Profile
	LaunchFlags []string
	// FileRoots are further folders for file: URLs.
	FileRoots []string
	// Disk, if set, is all that the Agent may read or write. It must hold no links. A download for any other folder goes
	// to DownloadFolder.
	Disk string
	// Warn shows the user a line.
	Warn func(text string)
}

// Agent does the broker's tasks for one lease.
type Agent struct {
	named
	config  Config
	cancel  context.CancelFunc
	workers sync.WaitGroup
	running sync.Map // the ids of tasks, which are announced again after a cut
}

// Start listens for tasks until Stop.
func Start(config Config) *Agent {
	ctx, cancel := context.WithCancel(context.Background())
	a := &Agent{config: config, cancel: cancel}
	a.roots.project, a.roots.added = config.Dir, config.FileRoots
	a.add(toSaveNamed, config.DownloadFolder)
	for _, flag := range launchflags.FileFlags(config.LaunchFlags) {
		if flag.NamesExtensions() {
			a.add(toLoad, flag.Paths...)
		} else {
			a.add(toUpload, flag.Paths...)
		}
	}
	a.workers.Go(func() {
		// This ends with the lease, whose holder says why.
		_ = config.Keep(ctx, func(stream Stream) error {
			return listen(stream, func(task *pb.FileTask) { a.begin(ctx, task) })
		})
	})
	return a
}

// Stop returns when no transfer is left, nor any part of a download.
func (a *Agent) Stop() {
	a.cancel()
	a.workers.Wait()
}

func listen(stream Stream, begin func(*pb.FileTask)) (err error) {
	_ = stream.Send(&pb.FilesRequest{Message: &pb.FilesRequest_Listen{Listen: &pb.FilesListen{}}}) // Recv gets the cause
	for err == nil {
		var response *pb.FilesResponse
		response, err = stream.Recv()
		if response.GetTask() != nil {
			begin(response.GetTask())
		}
	}
	return err
}

func (a *Agent) begin(ctx context.Context, task *pb.FileTask) {
	if _, running := a.running.LoadOrStore(task.GetId(), true); running {
		return
	}
	if warning := task.GetWarning(); warning != "" {
		a.config.Warn(warning)
	}
	a.workers.Go(func() {
		defer a.running.Delete(task.GetId())
		// The broker reports a failed task, to the client or as a warning.
		a.config.Carry(ctx, func(stream Stream) error {
			_ = stream.Send(&pb.FilesRequest{Message: &pb.FilesRequest_TaskId{TaskId: task.GetId()}}) // Recv gets the cause
			return a.attempt(task, wire{stream})
		})
	})
}

// attempt does a task from its start. It returns the stream's error if that broke before the broker ended it.
func (a *Agent) attempt(task *pb.FileTask, w wire) (err error) {
	var saved string
	switch kind := task.GetKind().(type) {
	case *pb.FileTask_UploadPath:
		err = a.upload(kind.UploadPath, filestream.NewSender(w))
	case *pb.FileTask_DownloadFolder:
		saved, err = a.download(kind.DownloadFolder, filestream.NewReceiver(w))
	case *pb.FileTask_DownloadUnderWay:
		err = a.showDownload(kind.DownloadUnderWay, filestream.NewReceiver(w))
	case *pb.FileTask_FileUrl:
		err = a.sendURL(kind.FileUrl, filestream.NewSender(w))
	case *pb.FileTask_ProfileChanges:
		err = a.receiveChanges(kind.ProfileChanges, filestream.NewReceiver(w))
	}
	if !filestream.IsBroken(err) {
		err = filestream.End(w, saved, err)
	}
	if broken, ok := errors.AsType[*filestream.BrokenError](err); ok {
		err = broken.Cause
	} else {
		err = w.drain() // leaving now could drop the end
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (a *Agent) isProfile(path string) bool {
	return a.config.Profile != nil && path == a.config.Profile.dir
}

func (a *Agent) receiveChanges(dir string, from *filestream.Receiver) error {
	if !a.isProfile(dir) {
		return fmt.Errorf("the worker refuses to write to %q, which is not the lease's profile folder", dir)
	}
	return a.config.Profile.receive(from)
}

// resolve gives a client's path its meaning on this machine. It does not clean it: "link/.." is not ".".
func (a *Agent) resolve(path string) string {
	if a.config.Dir == "" || filepath.IsAbs(path) {
		return path
	}
	return a.config.Dir + string(filepath.Separator) + path
}

// checkDisk goes by the name alone, and so tells nothing of what else there is.
func (a *Agent) checkDisk(path string) error {
	if a.config.Disk != "" && !confine.Within(filepath.Clean(a.resolve(path)), a.config.Disk) {
		return fmt.Errorf("%q is not one of the session's files, and the broker's own are closed to it", path)
	}
	return nil
}

type wire struct{ stream Stream }

func (w wire) Send(part *pb.FilePart) error {
	return w.stream.Send(&pb.FilesRequest{Message: &pb.FilesRequest_Part{Part: part}})
}

func (w wire) Recv() (*pb.FilePart, error) {
	response, err := w.stream.Recv()
	return response.GetPart(), err
}

func (w wire) drain() (err error) {
	for err == nil {
		_, err = w.Recv()
	}
	return err
}
