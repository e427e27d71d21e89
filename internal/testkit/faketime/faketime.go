// Package faketime runs tests on the time of package synctest.
package faketime

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
)

// Test is synctest.Test. Go's race detector crashes when two threads fire one bubble's timers at once
// (go.dev/issue/78156), so under it there is only one.
func Test(t *testing.T, f func(*testing.T)) {
	t.Helper()
	build, _ := debug.ReadBuildInfo()
	if slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		runtime.GOMAXPROCS(1)
	}
	synctest.Test(t, f)
}
