// Package hostinfo reads what the host has for this process and its children, and what those take.
package hostinfo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Memory is in bytes. A field is 0 where the system does not tell.
type Memory struct {
	// Limit is the host's memory, or the tightest limit of this process's cgroups if that is lower.
	Limit uint64
	// Available is how much more can be used now, without swapping or passing a limit. It is at least 1 if known.
	Available uint64
}

// IdleTime is how long the host's cores have had nothing to do, all added up. It is 0 where the system does not tell.
func IdleTime() time.Duration {
	uptime, _ := os.ReadFile("/proc/uptime")
	_, idle, _ := strings.Cut(strings.TrimSpace(string(uptime)), " ")
	seconds, _ := strconv.ParseFloat(idle, 64)
	return time.Duration(seconds * float64(time.Second))
}

// DiskFloor is the room below which a disk counts as full.
const DiskFloor = 32 << 20

// DiskAvailable is how many more bytes this user can write in a folder, which need not exist yet.
func DiskAvailable(dir string) (bytes int64, known bool) {
	for {
		bytes, err := diskAvailable(dir)
		if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return bytes, err == nil
		}
		dir = filepath.Dir(dir)
	}
}
