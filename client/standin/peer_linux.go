package standin

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// fromOwnUser reports whether the other end of a loopback connection is this user's.
func fromOwnUser(conn net.Conn) bool {
	peer, own := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	for range 3 { // the kernel's lists can skip a socket while others come and go
		uid, found := owner("/proc/net/tcp", kernelForm(peer.IP.To4(), peer.Port), kernelForm(own.IP.To4(), own.Port))
		if !found { // Java reaches IPv4 through IPv6 sockets
			uid, found = owner("/proc/net/tcp6", kernelForm(peer.IP.To16(), peer.Port), kernelForm(own.IP.To16(), own.Port))
		}
		if found {
			return uid == strconv.Itoa(os.Geteuid())
		}
	}
	return false
}

// owner looks a socket up by its two ends. One that its process has closed has no inode, and counts as root's, so it
// is passed over.
func owner(list, local, remote string) (uid string, found bool) {
	file, err := os.Open(list)
	if err != nil {
		return "", false
	}
	defer file.Close()
	const uidColumn, inodeColumn = 7, 9
	for lines := bufio.NewScanner(file); lines.Scan(); {
		columns := strings.Fields(lines.Text())
		if len(columns) > inodeColumn && columns[1] == local && columns[2] == remote && columns[inodeColumn] != "0" {
			return columns[uidColumn], true
		}
	}
	return "", false
}

func kernelForm(ip net.IP, port int) string {
	var text []byte
	for i := 0; i < len(ip); i += 4 {
		text = fmt.Appendf(text, "%08X", binary.NativeEndian.Uint32(ip[i:]))
	}
	return fmt.Sprintf("%s:%04X", text, port)
}
