package fileagent

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/scratch"
)

// Chrome keeps a second Chrome out of a folder by three links in it. The lock names a process, as HOST-PID. The second
// Chrome hands its command line to the socket and exits, if the cookie is the same beside that. When nobody answers
// there, it takes the folder, so a lock does not outlive a process that is killed.
const singletonLock, singletonSocket, singletonCookie = "SingletonLock", "SingletonSocket", "SingletonCookie"

const ownCookie = "brokerctl"

type singleton struct {
	profile  string
	dir      *scratch.Dir
	listener net.Listener
}

// lockForChrome follows the folder's own lock. It returns nil where the folder or the system cannot hold such links.
func lockForChrome(profile string) (io.Closer, error) {
	host, _ := os.Hostname() // Chrome does without as well
	if err := checkUnused(profile, host); err != nil {
		return nil, err
	}
	s := &singleton{profile: profile}
	var err error
	for _, parent := range []string{os.TempDir(), "/tmp"} { // the first may be too deep for a socket
		if err = s.listen(parent); err == nil {
			break
		}
	}
	if err != nil {
		return nil, nil
	}
	s.removeLinks()
	err = errors.Join(
		os.Symlink(ownCookie, filepath.Join(s.dir.Path(), singletonCookie)),
		os.Symlink(ownCookie, filepath.Join(profile, singletonCookie)),
		os.Symlink(s.listener.Addr().String(), filepath.Join(profile, singletonSocket)),
		os.Symlink(fmt.Sprint(host, "-", os.Getpid()), filepath.Join(profile, singletonLock)))
	if err != nil {
		_ = s.Close()
		return nil, nil
	}
	go s.answer()
	return s, nil
}

// checkUnused knows that a lock of this program's own is stale, since the caller has the folder.
func checkUnused(profile, host string) error {
	holder, _ := os.Readlink(filepath.Join(profile, singletonLock))
	cookie, _ := os.Readlink(filepath.Join(profile, singletonCookie))
	pid, err := strconv.Atoi(strings.TrimPrefix(holder, host+"-"))
	if err != nil || cookie == ownCookie {
		return nil
	}
	if process, err := os.FindProcess(pid); err == nil && process.Signal(syscall.Signal(0)) == nil {
		return fmt.Errorf("it is in use by the process %d", pid)
	}
	return nil
}

func (s *singleton) listen(parent string) (err error) {
	if s.dir, err = scratch.Open(parent); err != nil {
		return err
	}
	if s.listener, err = net.Listen("unix", filepath.Join(s.dir.Path(), singletonSocket)); err != nil {
		_ = s.dir.Close()
	}
	return err
}

func (s *singleton) answer() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
		_, _ = io.Copy(io.Discard, conn)
		_, _ = io.WriteString(conn, "ACK")
		_ = conn.Close()
	}
}

func (s *singleton) removeLinks() {
	for _, name := range []string{singletonLock, singletonSocket, singletonCookie} {
		_ = os.Remove(filepath.Join(s.profile, name))
	}
}

func (s *singleton) Close() error {
	// The folder may have been replaced by one that is another's.
	if socket, _ := os.Readlink(filepath.Join(s.profile, singletonSocket)); socket == s.listener.Addr().String() {
		s.removeLinks()
	}
	return errors.Join(s.listener.Close(), s.dir.Close())
}
