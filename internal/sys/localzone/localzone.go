// Package localzone names this machine's time zone, which Go's time package only calls "Local".
package localzone

import (
	"os"
	"path/filepath"
	"strings"
	"time"
	_ "time/tzdata" // a container may set TZ and have no zone files
)

// Name returns the IANA name that a browser started here would use, or "" if there is none to be found.
func Name() string {
	name, set := os.LookupEnv("TZ")
	if !set {
		name = systemZone()
	}
	name = strings.TrimPrefix(name, ":")
	if filepath.IsAbs(name) {
		if link, err := os.Readlink(name); err == nil {
			name = link
		}
		_, name, _ = strings.Cut(name, "zoneinfo/")
	}
	name = strings.TrimPrefix(strings.TrimPrefix(name, "posix/"), "right/")
	if _, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" {
		return strings.Replace(name, "Etc/UTC", "UTC", 1)
	}
	if zone, offset := time.Now().Zone(); zone == "UTC" && offset == 0 {
		return "UTC"
	}
	return ""
}
