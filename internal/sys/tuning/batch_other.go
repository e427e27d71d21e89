//go:build !linux

package tuning

// ForThroughput has nothing to set on this system.
func ForThroughput() {}
