package hostinfo

import "golang.org/x/sys/unix"

// ReadMemory asks the kernel, which gives what is available as a percentage.
func ReadMemory() Memory {
	total, _ := unix.SysctlUint64("hw.memsize")
	percent, _ := unix.SysctlUint32("kern.memorystatus_level")
	return Memory{Limit: total, Available: total / 100 * uint64(percent)}
}
