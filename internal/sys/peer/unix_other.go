//go:build !linux && !darwin

package peer

const tellsUnix = false

func unixUser(int) User { return Unknown }
