package jail

import (
	"cmp"
	"errors"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// socketSource gets sockets from the keeper. A socket belongs to the network in which it was made, whoever uses it.
type socketSource struct {
	inTurn sync.Mutex
	keeper *net.UnixConn
}

func (s *socketSource) close() {
	if s != nil {
		_ = s.keeper.Close()
	}
}

func (s *socketSource) next() (*os.File, error) {
	s.inTurn.Lock()
	defer s.inTurn.Unlock()
	if _, err := s.keeper.Write([]byte{0}); err != nil {
		return nil, err
	}
	rights := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := s.keeper.ReadMsgUnix(make([]byte, 1), rights)
	messages, _ := unix.ParseSocketControlMessage(rights[:n])
	if len(messages) == 0 {
		return nil, cmp.Or(err, errors.New("no socket came: a process may be out of file descriptors"))
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "socket"), nil
}

func addressOf(port uint16) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)}
}

// dial blocks only while the listener's backlog is full, and the timeout bounds that.
func (s *socketSource) dial(port uint16) (net.Conn, error) {
	socket, err := s.next()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	fd := int(socket.Fd())
	err = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 10})
	if err := cmp.Or(err, unix.Connect(fd, addressOf(port))); err != nil && !errors.Is(err, unix.EINTR) {
		return nil, err
	}
	return net.FileConn(socket)
}

func (s *socketSource) listen(port uint16) (net.Listener, error) {
	socket, err := s.next()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	fd := int(socket.Fd())
	if err := cmp.Or(unix.Bind(fd, addressOf(port)), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}
