// Package profiles carries logins from one lease to the next. A Store keeps each tenant's profiles as files, and
// Feature starts a lease's contexts with one and saves the last of them. No error or log line has their contents.
package profiles

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/server"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	// maxFiles bounds a tenant's profiles and drafts.
	maxFiles = 1000
	// leftoverAge is when a draft counts as abandoned.
	leftoverAge = 24 * time.Hour
)

// Store is a folder of profiles, which several brokers may share. Of two saves, the later one wins.
type Store struct {
	dir     string
	decoded decoded
	savers  savers
}

// NewStore keeps profiles in dir, which is made with the first one. It removes what a killed broker was writing there.
func NewStore(dir string) *Store {
	tenants, _ := os.ReadDir(dir)
	for _, tenant := range tenants {
		privatefile.Sweep(filepath.Join(dir, tenant.Name()))
	}
	return &Store{dir: dir, savers: savers{of: map[ID][]*saver{}}}
}

// Load returns a draft if there is one, and else its profile. The state is shared, and must not be changed.
// A lease that has been released and is still being saved is waited for.
func (s *Store) Load(id ID) (*storagestate.State, error) {
	if err := s.find(id); err != nil {
		return nil, err
	}
	state, err := s.read(id)
	if errors.Is(err, refuse.NoProfile) && id.Draft != "" {
		return s.read(id.profile())
	}
	return state, err
}

// find refuses an id for which Load would find no file.
func (s *Store) find(id ID) error {
	if err := id.Check(); err != nil {
		return err
	}
	s.savers.await(id.profile())
	for _, candidate := range []ID{id, id.profile()} {
		if _, err := os.Stat(s.path(candidate)); !errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	return notFound(id)
}

func (s *Store) read(id ID) (*storagestate.State, error) {
	data, err := smallfile.Read(s.path(id), storagestate.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notFound(id)
	}
	var state *storagestate.State
	if err == nil {
		state, err = s.decoded.of(data)
	}
	if err != nil {
		return nil, refuse.ProfileUnreadable.Errorf("the profile %q cannot be used or replaced: %v", id.Name, err)
	}
	return state, nil
}

func notFound(id ID) error {
	const advice = "make it with --save-profile or `brokerctl profile import`"
	return refuse.NoProfile.Errorf("there is no profile %q: %s", id.Name, advice)
}

// Save creates or replaces a profile or a draft.
func (s *Store) Save(id ID, state *storagestate.State) (*pb.Profile, error) {
	if err := id.Check(); err != nil {
		return nil, err
	}
	data, err := encode(state)
	if err != nil {
		return nil, refuse.Limit.Errorf("%v", err)
	}
	files := s.sweep(id.Tenant)
	switch _, err := s.read(id); {
	case errors.Is(err, refuse.ProfileUnreadable):
		return nil, err
	case err != nil && len(files) >= maxFiles:
		return nil, refuse.Limit.Errorf("a tenant may have %d profiles: delete some", maxFiles)
	}
	if err = os.MkdirAll(s.folder(id.Tenant), 0o700); err == nil {
		err = privatefile.Write(s.path(id), data)
	}
	if err != nil {
		return nil, fmt.Errorf("writing under --data-dir: %w", err)
	}
	return &pb.Profile{
		Name: id.Name, UpdateTime: timestamppb.Now(), SizeBytes: int32(len(data)),
		Cookies: int32(len(state.Cookies)), Origins: int32(len(state.Origins)),
	}, nil
}

// Finish makes a draft its profile, or drops it. It reports whether there was one.
func (s *Store) Finish(id ID, keep bool) (found bool, err error) {
	if err := id.Check(); err != nil {
		return false, err
	}
	if id.Draft == "" {
		return false, refuse.Invalid.Errorf("the draft to finish is not named")
	}
	s.savers.await(id.profile())
	if !keep {
		err = os.Remove(s.path(id))
	} else if _, err = s.read(id.profile()); !errors.Is(err, refuse.ProfileUnreadable) {
		err = privatefile.Rename(s.path(id), s.path(id.profile()))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Delete removes a profile and its drafts.
func (s *Store) Delete(id ID) error {
	if err := id.Check(); err != nil {
		return err
	}
	s.savers.await(id)
	var drafts error
	for _, name := range s.sweep(id.Tenant) {
		if strings.HasPrefix(name, draftPrefix(id)) {
			drafts = errors.Join(drafts, os.RemoveAll(filepath.Join(s.folder(id.Tenant), name)))
		}
	}
	err := os.Remove(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		err = refuse.NoProfile.Errorf("there is no profile %q", id.Name)
	}
	return errors.Join(err, drafts)
}

// List describes a tenant's profiles, by name.
func (s *Store) List(tenant string) ([]*pb.Profile, error) {
	s.sweep(tenant)
	entries, err := os.ReadDir(s.folder(tenant))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var list []*pb.Profile
	for _, entry := range entries {
		name, _ := url.PathUnescape(strings.TrimSuffix(entry.Name(), profileSuffix))
		id := ID{Tenant: tenant, Name: name}
		stat, err := entry.Info()
		if err != nil || id.Check() != nil || filepath.Base(s.path(id)) != entry.Name() {
			continue // just deleted, or not a profile
		}
		info := &pb.Profile{Name: name, UpdateTime: timestamppb.New(stat.ModTime()), SizeBytes: int32(stat.Size())}
		if state, err := s.read(id); err == nil {
			info.Cookies, info.Origins = int32(len(state.Cookies)), int32(len(state.Origins))
		} else if errors.Is(err, refuse.NoProfile) {
			continue
		} else {
			info.Error = server.ValidText(err.Error())
		}
		list = append(list, info)
	}
	slices.SortFunc(list, func(a, b *pb.Profile) int { return strings.Compare(a.Name, b.Name) })
	return list, nil
}

// sweep removes what killed workers and brokers have left in a tenant's folder, and names the files that remain.
func (s *Store) sweep(tenant string) (names []string) {
	privatefile.Sweep(s.folder(tenant))
	entries, _ := os.ReadDir(s.folder(tenant)) // the caller's own use of the folder reports any fault
	for _, entry := range entries {
		name := entry.Name()
		if filepath.Ext(name) == draftSuffix {
			stat, err := entry.Info()
			leftOver := err == nil && time.Since(stat.ModTime()) > leftoverAge
			if leftOver && os.Remove(filepath.Join(s.folder(tenant), name)) == nil {
				continue
			}
		}
		names = append(names, name)
	}
	return names
}
