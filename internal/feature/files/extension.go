package files

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
)

var errSetsProxy = errors.New(`an extension with the permission "proxy" would take the browser's traffic past the ` +
	"broker's guard: leave it out, and use --proxy-server")

var (
	stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/`)
	escapeOrControl = regexp.MustCompile(`(?s)\\x[0-9a-fA-F]{2}|\\.|[\x00-\x1f]`)
)

// strictJSON rewrites what Chrome takes beyond JSON: comments, more escapes, and raw line breaks.
func strictJSON(data []byte) []byte {
	return stringOrComment.ReplaceAllFunc(data, func(token []byte) []byte {
		if token[0] != '"' {
			return []byte(" ")
		}
		return escapeOrControl.ReplaceAllFunc(token, func(part []byte) []byte {
			switch {
			case len(part) == 1:
				return fmt.Appendf(nil, `\u%04x`, part[0])
			case string(part) == `\v`:
				return []byte(`\u000b`)
			case part[1] == 'x':
				return append([]byte(`\u00`), part[2:]...)
			}
			return part
		})
	})
}

// permissionLists are the keys of a manifest's lists, and of those that a profile keeps of them.
var permissionLists = []string{"permissions", "optional_permissions", "api"}

// asksForProxy reports whether a list of permissions has that one, as a name or as the key of an object.
func asksForProxy(permissions any) bool {
	list, _ := permissions.([]any)
	return slices.ContainsFunc(list, func(permission any) bool {
		_, has := asObject(permission)["proxy"]
		return has || permission == "proxy"
	})
}

// prepareExtension gives a copy the id that the extension has on the worker. Chrome makes an id from the manifest's
// key, or else from the folder's path, so the worker's path becomes the key.
func prepareExtension(dir, workersPath string) error {
	path := filepath.Join(dir, "manifest.json")
	text, err := smallfile.Read(path, smallfile.Settings)
	if errors.Is(err, smallfile.ErrTooLarge) {
		return fmt.Errorf("the manifest.json of the extension %s: %w", workersPath, errors.Unwrap(err))
	} else if err != nil {
		return fmt.Errorf("the extension %s has no manifest.json", workersPath)
	}
	var manifest map[string]json.RawMessage
	if err := json.Unmarshal(strictJSON(text), &manifest); err != nil || manifest == nil {
		err = cmp.Or(err, errors.New("it is null"))
		return fmt.Errorf("the manifest.json of the extension %s is not a JSON object: %w", workersPath, err)
	}
	for _, key := range permissionLists {
		if asksForProxy(envelope.Read[any](manifest[key])) {
			return errSetsProxy
		}
	}
	if manifest["key"] == nil {
		manifest["key"] = envelope.Marshal(base64.StdEncoding.EncodeToString([]byte(workersPath)))
	}
	// Chrome then reads what has been checked.
	return onBroker(os.WriteFile(path, envelope.Marshal(manifest), 0o600))
}

// checkInstalled looks at the extensions that a profile's preferences list. Chrome drops a file that it cannot parse.
func checkInstalled(path string) error {
	text, err := smallfile.Read(path, smallfile.Preferences)
	if errors.Is(err, smallfile.ErrTooLarge) {
		return fmt.Errorf("the profile's %s: %w", filepath.Base(path), errors.Unwrap(err))
	} else if err != nil {
		return err
	}
	preferences := envelope.Read[map[string]json.RawMessage](strictJSON(text))
	if grantsProxy(envelope.Read[any](preferences["extensions"])) {
		return errSetsProxy
	}
	return nil
}

// grantsProxy finds the permission, or a setting that an extension has made with it.
func grantsProxy(settings any) bool {
	for key, value := range asObject(settings) {
		_, setsProxy := asObject(value)["proxy"]
		switch {
		case strings.HasSuffix(key, "preferences") && setsProxy:
			return true
		case slices.Contains(permissionLists, key) && asksForProxy(value), grantsProxy(value):
			return true
		}
	}
	return false
}

func asObject(value any) map[string]any {
	object, _ := value.(map[string]any)
	return object
}
