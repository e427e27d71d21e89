package hostinfo

import "os"

// ReadMemory reads a few small files on each call.
func ReadMemory() Memory { return readMemory(os.DirFS("/")) }
