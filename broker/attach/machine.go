package attach

import (
	"os"
	"path/filepath"
	"runtime"
)

// profile is a place where a browser keeps its user data by default.
type profile struct{ browser, dir string }

// products has each browser's folder on each system. One that is empty does not exist there.
var products = []struct{ name, linux, snap, flatpak, darwin, windows string }{
	{"Chrome", "google-chrome", "", "com.google.Chrome", "Google/Chrome", "Google/Chrome"},
	{"Chrome Beta", "google-chrome-beta", "", "", "Google/Chrome Beta", "Google/Chrome Beta"},
	{"Chrome Dev", "google-chrome-unstable", "", "com.google.ChromeDev", "Google/Chrome Dev", "Google/Chrome Dev"},
	{"Chrome Canary", "google-chrome-canary", "", "", "Google/Chrome Canary", "Google/Chrome SxS"},
	{"Chromium", "chromium", "chromium", "org.chromium.Chromium", "Chromium", "Chromium"},
	{"Edge", "microsoft-edge", "", "com.microsoft.Edge", "Microsoft Edge", "Microsoft/Edge"},
	{"Edge Beta", "microsoft-edge-beta", "", "", "Microsoft Edge Beta", "Microsoft/Edge Beta"},
	{"Edge Dev", "microsoft-edge-dev", "", "", "Microsoft Edge Dev", "Microsoft/Edge Dev"},
	{"Brave", brave, "brave", "com.brave.Browser", brave, brave},
}

const brave = "BraveSoftware/Brave-Browser"

func (m machine) profiles() (all []profile) {
	for _, p := range products {
		add := func(suffix string, path ...string) {
			all = append(all, profile{p.name + suffix, filepath.Join(path...)})
		}
		switch m.os {
		case "darwin":
			add("", m.inHome("Library/Application Support"), p.darwin)
		case "windows":
			add("", m.folder("LOCALAPPDATA", "AppData/Local"), p.windows, "User Data")
		default:
			// The browser may have been started without the broker's variables.
			usual, xdg, own := m.inHome(".config"), m.folder("XDG_CONFIG_HOME", ".config"), m.getenv("CHROME_CONFIG_HOME")
			add("", usual, p.linux)
			if xdg != usual {
				add("", xdg, p.linux)
			}
			if own != "" {
				add("", own, p.linux)
			}
			if p.snap != "" {
				add(" (Snap)", m.inHome("snap"), p.snap, "common", p.linux)
				add(" (Snap)", m.inHome("snap"), p.snap, "current/.config", p.linux)
			}
			if p.flatpak != "" {
				add(" (Flatpak)", m.inHome(".var/app"), p.flatpak, "config", p.linux)
			}
		}
	}
	return all
}

// machine is what decides where browsers and their profiles are kept.
type machine struct {
	os     string
	home   string
	getenv func(string) string
}

func thisMachine() machine {
	home, _ := os.UserHomeDir()
	return machine{runtime.GOOS, home, os.Getenv}
}

// folder is the value of a variable, or else its usual value under the home folder.
func (m machine) folder(variable, underHome string) string {
	if value := m.getenv(variable); filepath.IsAbs(value) {
		return value
	}
	return m.inHome(underHome)
}

// inHome never gives a relative path, which would make the working folder a place to look for programs.
func (m machine) inHome(path string) string {
	if m.home == "" {
		return filepath.Join("/", path)
	}
	return filepath.Join(m.home, path)
}
