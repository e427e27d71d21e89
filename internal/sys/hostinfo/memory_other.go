//go:build !linux && !darwin

package hostinfo

// ReadMemory knows nothing on this system.
func ReadMemory() Memory { return Memory{} }
