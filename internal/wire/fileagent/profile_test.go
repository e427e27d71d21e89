package fileagent

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

// snapshot has the files and links below some folders, without the locks, and with folders if asked.
func snapshot(t *testing.T, withFolders bool, tops ...string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for i, top := range tops {
		check(t, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			name := fmt.Sprint(i, strings.TrimPrefix(path, top))
			switch {
			case err != nil || strings.HasPrefix(entry.Name(), "Singleton"):
			case entry.Type().IsRegular():
				content, _ := os.ReadFile(path)
				found[name] = string(content)
			case withFolders || !entry.IsDir():
				found[name] = entry.Type().String()
			}
			return err
		}))
	}
	return found
}

func openProfile(t *testing.T, dir string) *Profile {
	t.Helper()
	p, err := OpenProfile(t.Context(), dir, func(string) {})
	check(t, err)
	return p
}

// broker plays the other end of a transfer. It keeps what it is sent, and sends parts until it breaks.
type broker struct {
	files map[string]string
	last  string
	parts []*pb.FilePart
}

func (b *broker) Send(part *pb.FilePart) error {
	if entry := part.GetEntry(); entry != nil && !entry.GetFolder() {
		b.last = strings.TrimPrefix(string(entry.GetPath()), "folder/")
		b.files[b.last] = ""
	} else if part.GetData() != nil {
		b.files[b.last] += string(part.GetData())
	}
	return nil
}

func (b *broker) Recv() (part *pb.FilePart, err error) {
	if b.files != nil {
		return &pb.FilePart{Kind: &pb.FilePart_Ack{Ack: &pb.FileAck{}}}, nil
	} else if len(b.parts) == 0 {
		return nil, errors.New("the link was cut")
	}
	part, b.parts = b.parts[0], b.parts[1:]
	return part, nil
}

func sendProfile(t *testing.T, p *Profile) map[string]string {
	t.Helper()
	b := &broker{files: map[string]string{}}
	check(t, p.send(filestream.NewSender(b)))
	return b.files
}

// edits has the new content of files, or "" for one that is removed.
type edits map[string]string

func (e edits) parts() (parts []*pb.FilePart) {
	for name, content := range e {
		entry := &pb.FileEntry{Path: []byte(name), Removed: content == ""}
		parts = append(parts, &pb.FilePart{Kind: &pb.FilePart_Entry{Entry: entry}},
			&pb.FilePart{Kind: &pb.FilePart_Data{Data: []byte(content)}})
	}
	return append(parts, &pb.FilePart{Kind: &pb.FilePart_End{End: &pb.FileEnd{}}})
}

func (e edits) stream() *filestream.Receiver {
	return filestream.NewReceiver(&broker{parts: e.parts()})
}

// randomFolder has files, folders, and links that lead inside, outside, in a circle and nowhere.
func randomFolder(t *testing.T, seed uint64, otherDisk string) (profile, outside string) {
	random := rand.New(rand.NewPCG(seed, 0))
	profile = t.TempDir()
	outside, err := os.MkdirTemp(otherDisk, "")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(outside) })
	folders := []string{profile}
	for i := range 14 {
		in := folders[random.IntN(len(folders))]
		path, far := filepath.Join(in, fmt.Sprint("n", i)), filepath.Join(outside, fmt.Sprint("far", i))
		switch random.IntN(12) {
		case 0, 1:
			check(t, os.Mkdir(path, 0o700))
			folders = append(folders, path)
		case 2, 3:
			check(t, os.Mkdir(far, 0o700), os.Symlink(far, path))
			folders = append(folders, path)
		case 4:
			check(t, os.Mkdir(path+"-real", 0o700), os.Symlink(filepath.Base(path)+"-real", path))
			folders = append(folders, path)
		case 5:
			put(t, far, "far")
			check(t, os.Symlink(far, path))
		case 6:
			check(t, os.Symlink([]string{".", "missing", profile}[random.IntN(3)], path))
		case 7:
			check(t, syscall.Mkfifo(path, 0o600))
		default:
			put(t, path, fmt.Sprint("old ", i))
		}
	}
	return profile, outside
}

// randomEdits are what a browser might do to the files that it got, by one name for each.
func randomEdits(seed uint64, got map[string]string) edits {
	random, e := rand.New(rand.NewPCG(seed, 1)), edits{"new/deep/file": "new"}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		switch roll := random.IntN(6); {
		case strings.Contains(name, "-real"):
		case roll == 0:
			e[name] = ""
		case roll == 1:
			e[name], e[name+"/inside"] = "", "in what was a file"
		case roll == 2:
			e[name+"-next"] = "beside"
		case roll < 5:
			e[name] = "changed " + name
		}
	}
	return e
}

// edit is what a local browser does.
func (e edits) edit(t *testing.T, profile string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if e[name] == "" {
			check(t, os.Remove(filepath.Join(profile, name)))
		} else {
			put(t, filepath.Join(profile, name), e[name])
		}
	}
}

// failing fails the nth call, either before or after it has had its effect.
func failing(n int, after bool, fail func() error) (d disk, reached *bool) {
	reached = new(bool)
	wrap := func(call func() error) error {
		if n--; n != -1 {
			return call()
		}
		*reached = true
		if after {
			_ = call()
		}
		return fail()
	}
	return disk{
		rename: func(from, to string) error { return wrap(func() error { return osDisk.rename(from, to) }) },
		place:  func(from, to string) error { return wrap(func() error { return osDisk.place(from, to) }) },
		mkdir: func(path string, mode fs.FileMode) error {
			return wrap(func() error { return osDisk.mkdir(path, mode) })
		},
		note: func(path string, line []byte, limit int64) error {
			return wrap(func() error { return osDisk.note(path, line, limit) })
		},
	}, reached
}

func TestARandomFolderComesBackWholeOrNotAtAll(t *testing.T) {
	otherDisk := "/dev/shm"
	if !exists(otherDisk) {
		otherDisk = ""
	}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			profile, outside := randomFolder(t, seed, otherDisk)
			before, p := snapshot(t, true, profile, outside), openProfile(t, profile)
			defer func() { p.Close() }()
			got := sendProfile(t, p)
			for name, content := range got {
				if local, _ := os.ReadFile(filepath.Join(profile, name)); string(local) != content {
					t.Errorf("the browser got %q for %s, which has %q", content, name, local)
				}
			}
			e := randomEdits(seed, got)
			isAsItWas := func(after string) {
				if now := snapshot(t, true, profile, outside); !maps.Equal(now, before) {
					t.Fatalf("after %s, the folder has %v, and had %v", after, now, before)
				}
			}
			if parts := e.parts(); p.receive(filestream.NewReceiver(&broker{parts: parts[:len(parts)/2]})) == nil {
				t.Fatal("half of the changes were taken for all")
			}
			isAsItWas("a cut")
			calls := 0
			for ; ; calls++ {
				full, reached := failing(calls, false, func() error { return syscall.ENOSPC })
				full.rename = func(rename func(string, string) error) func(string, string) error {
					return func(from, to string) error {
						if filepath.Base(to) == committedName {
							return syscall.ENOSPC
						}
						return rename(from, to)
					}
				}(full.rename)
				check(t, p.receiveAside(e.stream()))
				if err := applyReceived(profile, full); !errors.Is(err, syscall.ENOSPC) {
					t.Fatalf("with the call %d failing: %v", calls, err)
				}
				isAsItWas(fmt.Sprint("a failure of the call ", calls))
				if !*reached {
					break
				}
			}

			// Now the process is killed at some call, and the next launch finishes its work.
			check(t, p.receiveAside(e.stream()))
			killed, _ := failing(int(seed)%(calls+2), seed%2 == 0, func() error { panic("killed") })
			func() {
				defer func() { _ = recover() }()
				check(t, applyReceived(profile, killed))
			}()
			p.Close()
			p = openProfile(t, profile)

			local, localOutside := randomFolder(t, seed, otherDisk)
			e.edit(t, local)
			if got, want := snapshot(t, false, profile, outside),
				snapshot(t, false, local, localOutside); !maps.Equal(got, want) {
				t.Errorf("the folder has %v, and after a local browser %v", got, want)
			}
		})
	}
}

func TestChangesThatNoLongerFitAreDropped(t *testing.T) {
	for cause, meanwhile := range map[string]func(dir string){
		"has written db/log":  func(dir string) { put(t, dir+"/db/log", "another's") },
		"has written db/new":  func(dir string) { put(t, dir+"/db/new", "another's") },
		"has removed db/":     func(dir string) { check(t, os.RemoveAll(dir), os.Mkdir(dir, 0o700)) },
		"has removed db/data": func(dir string) { check(t, os.Remove(dir+"/db/data")) },
		"is not a folder":     func(dir string) { put(t, dir+"/cache", "in the way") },
	} {
		dir := t.TempDir()
		put(t, dir+"/db/log", "old")
		put(t, dir+"/db/data", "old")
		p := openProfile(t, dir)
		sendProfile(t, p)
		meanwhile(dir)
		before := snapshot(t, true, dir)
		err := p.receive(edits{"db/log": "", "db/new": "new", "cache/a": "new"}.stream())
		if now := snapshot(t, true, dir); err == nil || !strings.Contains(err.Error(), cause) || !maps.Equal(now, before) {
			t.Errorf("want %q, got %v and %v", cause, err, now)
		}
		p.Close()
		openProfile(t, dir).Close()
	}
}

func TestWhatCannotBeReadIsNeitherSentNorReplaced(t *testing.T) {
	dir := t.TempDir()
	put(t, dir+"/plain", "old")
	check(t, os.Symlink("loop", dir+"/loop"), os.Symlink("missing", dir+"/cache"))
	p := openProfile(t, dir)
	defer p.Close()
	if got := sendProfile(t, p); len(got) != 1 {
		t.Errorf("the browser got %v", got)
	}
	e := edits{"plain": "new", "loop": "new", "cache/a": "new"}
	check(t, p.receive(e.stream()), p.receive(e.stream())) // the broker repeats what it has not heard the end of
	if got := fmt.Sprint(snapshot(t, false, dir)); got != "map[0/cache:L--------- 0/loop:L--------- 0/plain:new]" {
		t.Error(got)
	}
}

func TestAnInterruptedReturnIsDroppedOrFinished(t *testing.T) {
	for folder, want := range map[string]string{incoming: "map[0/a:old 0/b:old]", received: "map[0/a:new 0/c/d:new]"} {
		dir := t.TempDir()
		for path, content := range map[string]string{
			"a": "old", "b": "old", folder + "/changed/a": "new", folder + "/changed/c/d": "new", folder + "/removed/b": "",
		} {
			put(t, filepath.Join(dir, path), content)
		}
		openProfile(t, dir).Close()
		if got := fmt.Sprint(snapshot(t, false, dir)); got != want {
			t.Errorf("after %s: %s", folder, got)
		}
	}
}

func TestTheNextLaunchWaitsForASlowReturn(t *testing.T) {
	dir := t.TempDir()
	last := openProfile(t, dir)
	defer last.Close()
	put(t, filepath.Join(dir, incoming, "part"), "")
	faketime.Test(t, func(t *testing.T) {
		var said string
		began, next := time.Now(), &Profile{dir: dir, warn: func(text string) { said = text }}
		time.AfterFunc(3*time.Minute, func() { _ = os.RemoveAll(filepath.Join(dir, incoming)) })
		err := next.lock(t.Context())
		if waited := time.Since(began); err == nil || waited < 3*time.Minute || !strings.Contains(said, "to come back") {
			t.Errorf("after %s, and saying %q: %v", waited, said, err)
		}
	})
}

func TestAFolderThatALocalChromeHasIsRefused(t *testing.T) {
	dir := t.TempDir()
	host, _ := os.Hostname()
	check(t, os.Symlink(fmt.Sprint(host, "-", os.Getpid()), dir+"/SingletonLock"))
	if _, err := OpenProfile(t.Context(), dir, nil); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("got %v", err)
	}
	// That of a brokerctl which was killed may name a process that has taken its id.
	check(t, os.Symlink(ownCookie, dir+"/SingletonCookie"))
	openProfile(t, dir).Close()
}
