package hostinfo

import (
	"errors"
	"io/fs"
	"path/filepath"
)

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
