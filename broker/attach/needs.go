package attach

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
)

// This file finds what a browser needs of the disk, besides its own folders.

var (
	systemPaths = []string{
		"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/opt", "/etc", "/sys", "/nix/store", "/gnu/store",
		"/var/cache/fontconfig", "/etc/resolv.conf", "/etc/localtime", "/etc/machine-id", // these three may be links
	}
	// Not all of /dev, where root could read the disks.
	devicePaths = strings.Fields(
		"/proc /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/shm /dev/dri /dev/dxg")
)

// needs is what every browser of an executable may open.
func needs(executable string, flags []string, m machine) confine.Policy {
	graphics, _ := filepath.Glob("/dev/nvidia*")
	policy := confine.Policy{
		Read:    slices.Concat(systemPaths, usersPaths(m), confine.FontFolders(), []string{executable}),
		Write:   slices.Concat(devicePaths, graphics),
		Sockets: []string{"/run/nvidia-persistenced"},
	}
	if script, isScript := readScript(executable); isScript {
		for _, match := range redirection.FindAllStringSubmatch(script, -1) {
			policy.Write = append(policy.Write, logFile(match[1]))
		}
	} else {
		policy.Read = append(policy.Read, confine.FoldersOf(executable)...)
	}
	named := namedBy(flags)
	policy.Read, policy.Write = append(policy.Read, named.Read...), append(policy.Write, named.Write...)
	policy.Sockets = append(policy.Sockets, named.Read...)
	return policy
}

// namedBy is what an operator's flags name.
func namedBy(flags []string) (policy confine.Policy) {
	for _, flag := range flags {
		name, values, _ := strings.Cut(flag, "=")
		for _, path := range absolute(strings.Split(values, ",")) {
			switch {
			case strings.HasSuffix(name, "-dir"):
				_ = os.MkdirAll(path, 0o700) // Chrome says if it cannot use it
				policy.Write = append(policy.Write, path)
			case strings.Contains(name, "-log"):
				policy.Write = append(policy.Write, logFile(path))
			default:
				policy.Read = append(policy.Read, path)
			}
		}
	}
	return policy
}

// usersPaths are the user's fonts, trusted certificates and libraries.
func usersPaths(m machine) []string {
	data, config := m.folder("XDG_DATA_HOME", ".local/share"), m.folder("XDG_CONFIG_HOME", ".config")
	paths := []string{
		m.inHome(".fonts"), m.inHome(".fonts.conf"), m.inHome(".fonts.conf.d"), m.inHome(".fontconfig"), m.inHome(".pki"),
		filepath.Join(data, "fonts"), filepath.Join(data, "pki"), filepath.Join(config, "fontconfig"),
		filepath.Join(config, "chromium-flags.conf"), filepath.Join(config, "chrome-flags.conf"),
		filepath.Join(m.folder("XDG_CACHE_HOME", ".cache"), "fontconfig"),
	}
	for _, name := range []string{"FONTCONFIG_FILE", "FONTCONFIG_PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"} {
		paths = append(paths, filepath.SplitList(m.getenv(name))...)
	}
	return absolute(paths)
}

// codeFolders are those from which a running browser has its programs and libraries.
func codeFolders(group int, executable string) []string {
	files := []string{executable}
	for _, process := range new(hostinfo.Census).Of(group)[group] {
		files = append(files, process.Code()...)
	}
	return confine.FoldersOf(files...)
}

// redirection finds the files to which a wrapper script writes.
var redirection = regexp.MustCompile(`>[ \t]*["']?(/[\w./+@-]+)(?:["'\s;)]|$)`)

func readScript(path string) (text string, isScript bool) {
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10)) // what cannot be read cannot be run either
	return string(head), bytes.HasPrefix(head, []byte("#!"))
}

// logFile makes a file that is missing, since only one that exists can be allowed.
func logFile(path string) string {
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	}
	return path
}

func absolute(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}
