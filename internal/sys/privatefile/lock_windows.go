package privatefile

import "io"

// lock has nothing to do, since Windows refuses to remove a file that is open.
func lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }
