// Package hostinfo reads what the host has for this process and its children, and what those take.
package hostinfo

// Memory is in bytes. A field is 0 where the system does not tell.
type Memory struct {
	// Limit is the host's memory, or the tightest limit of this process's cgroups if that is lower.
	Limit uint64
	// Available is how much more can be used now, without swapping or passing a limit. It is at least 1 if known.
	Available uint64
}
