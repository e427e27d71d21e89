package hostinfo

import (
	"errors"
	"syscall"
)

// Halt and Continue do nothing on this system.
const Halt, Continue = syscall.Signal(0), syscall.Signal(0)

// ReadMemory knows nothing on this system.
func ReadMemory() Memory { return Memory{} }

// DescriptorLimit is 0: this system has no such limit.
func DescriptorLimit() uint64 { return 0 }

func diskAvailable(string) (int64, error) { return 0, errors.ErrUnsupported }
