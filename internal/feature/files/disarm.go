package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A profile or an extension can ask more of Chrome than any flag may. These take that away from the broker's copy.

// hostFolders in a profile name programs to run, or extensions to install from anywhere.
var hostFolders = []string{"NativeMessagingHosts", "External Extensions"}

var nativeCode = regexp.MustCompile(`(?i)\.(so(\.\d+)*|dylib|dll)$`)

// disarmProfile makes the folder if it is missing.
func disarmProfile(profile string) error {
	if err := os.MkdirAll(profile, 0o700); err != nil {
		return err
	}
	for _, name := range hostFolders { // a file keeps a download from making the folder
		path := filepath.Join(profile, name)
		if err := errors.Join(os.RemoveAll(path), os.WriteFile(path, nil, 0o400)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(profile, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case nativeCode.MatchString(path): // such as Widevine, which Chrome would load
			return os.Remove(path)
		case strings.HasSuffix(path, "Preferences"):
			return checkInstalled(path)
		}
		return nil
	})
}
