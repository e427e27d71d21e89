package harness

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// UnixSocket is an address for BrokerOptions.Listen that an isolated command can reach.
func UnixSocket(t testing.TB) string {
	t.Helper()
	return "unix://" + filepath.Join(TempDir(t), "broker.sock")
}

// isolate takes folders, "--" and a command.
const isolate = `set -e
PATH=$PATH:/usr/sbin:/sbin ip link set lo up
while [ "$1" != -- ]; do mount -t tmpfs disk "$1"; shift; done
shift
exec "$@"`

// Isolated is the command as if on another host. It has a network of its own, with nothing but loopback, and each of
// the disks, which are existing folders, is for it an empty one that nobody else sees. The process id stays the
// command's, so the test can reach its files under /proc/PID/root.
func (c Command) Isolated(disks ...string) Command {
	namespaces := []string{"--net", "--mount"}
	if os.Geteuid() != 0 {
		namespaces = append(namespaces, "--map-root-user")
	}
	c.Args = slices.Concat(namespaces, []string{"sh", "-c", isolate, "sh"}, disks, []string{"--", c.Path}, c.Args)
	c.Path = "unshare"
	return c
}
