//go:build !linux

package pid1

// Supervise does nothing: only Linux has PID namespaces.
func Supervise() error { return nil }
