//go:build unix

package main

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner keeps a file readable for a broker that runs as another user than the one who edits it.
func copyOwner(to *os.File, from fs.FileInfo) error {
	owner := from.Sys().(*syscall.Stat_t)
	return to.Chown(int(owner.Uid), int(owner.Gid))
}
