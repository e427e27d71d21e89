//go:build !linux

package hostinfo

import "runtime"

// Cores is how many cores this process may keep busy.
func Cores() float64 { return float64(runtime.NumCPU()) }
