// Package version names the build.
package version

import "runtime/debug"

// release is set by the linker in a release build.
var release string

// String is the release, or else the module version that the Go tool recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
