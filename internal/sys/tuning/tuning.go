// Package tuning sets Go's runtime up for a program that relays small messages beside much busier processes.
package tuning

import (
	"os"
	"runtime"
)

// coresPerThread follows from the programs' share of a busy host, which is well under a tenth.
const coresPerThread = 4

// ballast is never touched, so it takes no memory. It keeps a small heap from being collected after every few scripts.
var ballast []byte

// ForRelay uses few threads, since a message that is handed to another thread costs more than it does to relay.
// GOMAXPROCS overrides that.
func ForRelay() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS((runtime.GOMAXPROCS(0) + coresPerThread - 1) / coresPerThread)
	}
	ballast = make([]byte, 4<<20)
	runtime.KeepAlive(ballast)
}
