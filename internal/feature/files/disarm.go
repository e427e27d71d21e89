package files

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

var errSetsProxy = errors.New(`an extension with the permission "proxy" would take the browser's traffic past the broker's guard: ` +
	"leave it out, and use --proxy-server")

// checkInstalled looks at the extensions that a profile's preferences list.
func checkInstalled(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var preferences struct{ Extensions json.RawMessage }
	if json.Unmarshal(data, &preferences) == nil {
		data = preferences.Extensions
	}
	if mentionsProxy(data) {
		return errSetsProxy
	}
	return nil
}

var (
	jsonEscape = regexp.MustCompile(`\\(u00|x)[0-9a-fA-F]{2}`)
	hasKey     = regexp.MustCompile(`"key"\s*:`)
	firstBrace = regexp.MustCompile(`^(\x{feff}|\s|//.*|/\*(?s:.*?)\*/)*\{`)
)

// mentionsProxy reads text, since Chrome takes more than JSON.
func mentionsProxy(data []byte) bool {
	return bytes.Contains(jsonEscape.ReplaceAllFunc(data, func(escape []byte) []byte {
		plain, _ := hex.DecodeString(string(escape[len(escape)-2:]))
		return plain
	}), []byte(`"proxy"`))
}

// prepareExtension gives a copy the id that the extension has on the worker. Chrome makes an id from the manifest's key, or
// else from the folder's path, so the worker's path becomes the key.
func prepareExtension(dir, workersPath string) error {
	path := filepath.Join(dir, "manifest.json")
	manifest, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("the extension %s has no manifest.json", workersPath)
	}
	if mentionsProxy(manifest) {
		return errSetsProxy
	}
	start := firstBrace.Find(manifest)
	if start == nil || hasKey.Match(manifest) {
		return nil
	}
	key := `"key": "` + base64.StdEncoding.EncodeToString([]byte(workersPath)) + `",`
	return onBroker(os.WriteFile(path, slices.Concat(start, []byte(key), manifest[len(start):]), 0o600))
}
