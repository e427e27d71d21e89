package files

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// fetchesAtOnce is for one command, and leaves room for the lease's other transfers.
const fetchesAtOnce = 8

// upload is one path of the worker's, in a folder of its own, since two may have the same name.
type upload struct {
	claim
	dir, staged string
}

// fetchAll stages the worker's paths, all or none, and returns the browser's.
func (u *uploads) fetchAll(ctx context.Context, contextID string, paths []string) ([]string, error) {
	in := u.staging.area(contextID)
	staged, fetched := make([]string, len(paths)), make([]*upload, len(paths))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fetchesAtOnce)
	for i, asked := range paths {
		if _, ok := u.staging.origin(in, asked); ok {
			staged[i] = asked // Input.dragIntercepted gives these to the client, for it to send back
			continue
		}
		group.Go(func() (err error) {
			fetched[i] = &upload{claim: claim{staging: u.staging, area: in}, dir: u.staging.newPath(in)}
			if err = contain.Run(func() error { return u.fetch(ctx, uploadTask(asked), asked, fetched[i]) }); err != nil {
				return fmt.Errorf("cannot upload %.500s: %w", asked, u.staging.noteFull(err))
			}
			staged[i] = fetched[i].staged
			return nil
		})
	}
	err := group.Wait()
	for i, up := range fetched {
		if up != nil && err != nil {
			up.discard()
		} else if up != nil {
			staged[i] = up.settle(paths[i])
		}
	}
	return staged, err
}

func uploadTask(path string) *pb.FileTask {
	return &pb.FileTask{Kind: &pb.FileTask_UploadPath{UploadPath: path}}
}

func (u *uploads) fetch(ctx context.Context, task *pb.FileTask, asked string, up *upload) error {
	return u.worker.do(ctx, task, func(w filestream.Wire) error {
		up.discard() // what an earlier attempt left
		if err := u.staging.makeFolder(up.area, up.dir); err != nil {
			return err
		}
		name, err := unpack(up.dir, &up.claim, filestream.NewReceiver(w))
		if err == nil && name == "" {
			name, err = missingName(asked), up.grow(entryCost)
		}
		up.staged = filepath.Join(up.dir, name)
		if !filestream.IsBroken(err) {
			_ = filestream.End(w, "", err) // the outcome stands, whether or not the worker hears it
		}
		return err
	})
}

// settle puts an unchanged file in the place of its last copy, since Chrome tells a new choice by its path.
func (up *upload) settle(asked string) (staged string) {
	s, in := up.staging, up.area
	s.mu.Lock()
	last := in.latest[asked]
	delete(in.latest, asked)
	s.mu.Unlock()
	if last != nil && looksSame(up.staged, last.staged) && os.Rename(up.staged, last.staged) == nil {
		s.delete(up.dir)
		last.release()
		up.dir, up.staged = last.dir, last.staged
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	in.uploads[up.staged], in.latest[asked] = asked, up
	return up.staged
}

func looksSame(file, other string) bool {
	a, errA := os.Lstat(file)
	b, errB := os.Lstat(other)
	return errA == nil && errB == nil && a.Mode().IsRegular() && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (up *upload) discard() {
	up.staging.delete(up.dir)
	up.release()
}

// missingName names a file that the worker does not have. Chrome accepts one, and fails when the page reads it.
func missingName(asked string) string {
	name := path.Base(strings.ReplaceAll(asked, `\`, "/"))
	if name == "." || !filepath.IsLocal(name) {
		return "missing"
	}
	return name
}

// origin returns the worker's path for a staged upload, or for something inside one.
func (s *staging) origin(in *area, staged string) (asked string, ok bool) {
	if !strings.HasPrefix(staged, in.path) || filepath.Clean(staged) != staged {
		return "", false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for top := staged; len(top) > len(in.path); top = filepath.Dir(top) {
		if asked, ok := in.uploads[top]; ok {
			return asked + staged[len(top):], true
		}
	}
	return "", false
}
