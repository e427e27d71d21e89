// Package localzone names this machine's time zone, which Go's time package only calls "Local", and its language.
package localzone

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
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

var language = regexp.MustCompile(`^[a-z]{2,3}(_[A-Z]{2})?`)

// Language is the one that a browser started here would take from its environment, such as "de_CH". Only Linux's does.
func Language() string {
	if runtime.GOOS != "linux" {
		return ""
	}
	return LanguageIn(cmp.Or(os.Getenv("LANGUAGE"), os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"), os.Getenv("LANG")))
}

// LanguageIn reads a value of LANG.
func LanguageIn(value string) string { return cmp.Or(language.FindString(value), "en_US") }
