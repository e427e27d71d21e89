package files

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeIn(t *testing.T, name, content string) (dir, path string) {
	t.Helper()
	dir = t.TempDir()
	path = filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir, path
}

func TestAManifestIsParsed(t *testing.T) {
	fromPath := base64.StdEncoding.EncodeToString([]byte("/ext"))
	for manifest, want := range map[string]string{
		`{}`: fromPath,
		`{"commands": {"a": {"key": "b"}}, "short_name": "proxy"}`:         fromPath,
		"\ufeff/* \"key\": */ {\"name\": \"a\nb // c\\x21\"} // \"proxy\"": fromPath,
		`{"k\u0065y": "own"}`:                           "own",
		`{"permissions": ["tabs", "pro\x78y"]}`:         `permission "proxy"`,
		`{"optional_permissions": [{"proxy": null}]}`:   `permission "proxy"`,
		`{"permissions": [], "permissions": ["proxy"]}`: `permission "proxy"`,
		`{"name": }`: "is not a JSON object",
		`null`:       "is not a JSON object",
	} {
		dir, path := writeIn(t, "manifest.json", manifest)
		var got struct{ Key string }
		if err := prepareExtension(dir, "/ext"); err != nil {
			got.Key = err.Error()
		} else if text, _ := os.ReadFile(path); json.Unmarshal(text, &got) != nil {
			t.Errorf("%s has become %s", manifest, text)
		}
		if !strings.Contains(got.Key, want) {
			t.Errorf("%s gives %q, want %q", manifest, got.Key, want)
		}
	}
}

func TestInstalledExtensionsAreParsed(t *testing.T) {
	for extension, refused := range map[string]bool{
		`{"manifest": {"short_name": "proxy", "permissions": ["tabs"]}}`: false,
		`{"manifest": {"permissions": ["proxy"]}}`:                       true,
		`{"active_permissions": {"api": ["proxy"]}} /* as typed */`:      true,
		`{"regular_only_preferences": {"proxy": {"mode": "direct"}}}`:    true,
	} {
		_, path := writeIn(t, "Preferences", `{"proxy": {}, "extensions": {"settings": {"id": `+extension+`}}}`)
		if err := checkInstalled(path); errors.Is(err, errSetsProxy) != refused {
			t.Errorf("%s gives %v", extension, err)
		}
	}
}

func TestHugeSettingsAreRefusedUnread(t *testing.T) {
	dir, path := writeIn(t, "manifest.json", "")
	if err := os.Truncate(path, 3<<30); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{prepareExtension(dir, "/ext"), checkInstalled(path)} {
		if err == nil || !strings.Contains(err.Error(), "over the limit") || strings.Contains(err.Error(), dir) {
			t.Errorf("got %v", err)
		}
	}
}
