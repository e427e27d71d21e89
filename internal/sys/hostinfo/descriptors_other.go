//go:build !unix

package hostinfo

// DescriptorLimit is 0: this system has no such limit.
func DescriptorLimit() uint64 { return 0 }
