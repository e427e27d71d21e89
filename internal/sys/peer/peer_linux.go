package peer

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// The structures of linux/inet_diag.h.
type (
	diagSocketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      uint64
	}
	diagRequest struct {
		Header                   unix.NlMsghdr
		Family, Protocol, Ext, _ uint8
		States                   uint32
		ID                       diagSocketID
	}
	diagReply struct {
		Header                                      unix.NlMsghdr
		Family, State, Timer, Retransmits           uint8
		ID                                          diagSocketID
		Expires, ReadQueue, WriteQueue, User, Inode uint32
	}
)

// socketUser asks the kernel who owns the open TCP socket from one address to another. Unlike /proc/net/tcp, this
// costs the same however many sockets there are.
func socketUser(from, to netip.AddrPort) (user int, found bool) {
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0)}
	if from.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	request.Header = unix.NlMsghdr{
		Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST,
	}
	id := &request.ID
	id.Cookie = ^uint64(0) // none
	binary.BigEndian.PutUint16(id.SourcePort[:], from.Port())
	binary.BigEndian.PutUint16(id.DestinationPort[:], to.Port())
	copy(id.Source[:], from.Addr().AsSlice())
	copy(id.Destination[:], to.Addr().AsSlice())

	var reply diagReply
	if err := askKernel(request, &reply); err != nil || reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return 0, false
	}
	// For want of a connection the kernel offers a listener on the port, and a closed socket has no inode.
	return int(reply.User), reply.ID.DestinationPort == id.DestinationPort && reply.Inode != 0
}

func askKernel(request diagRequest, reply *diagReply) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	buffer := make([]byte, 512)
	n, err := binary.Encode(buffer, binary.NativeEndian, request)
	if err != nil {
		return err
	}
	if _, err := unix.Write(fd, buffer[:n]); err != nil {
		return err
	}
	if n, err = unix.Read(fd, buffer); err != nil { // the write has queued the answer
		return err
	}
	_, err = binary.Decode(buffer[:n], binary.NativeEndian, reply)
	return err
}

const tellsUnix = true

func unixUser(fd int) User {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Unknown
	}
	return User(credentials.Uid)
}
