package standin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
)

// preferences is what a client, usually chromedriver, has written into a user data folder for Chrome to read.
type preferences struct {
	downloadFolder string
	others         []string // dotted names, sorted; they need the folder itself
}

// routine names are those that chromedriver sets unasked, and those that say what a lease does anyway.
var routine = []string{
	"alternate_error_pages", "autofill", "browser.check_default_browser", "distribution", "dns_prefetching",
	"profile.content_settings.pattern_pairs", "profile.default_content_setting_values.geolocation",
	"profile.default_content_settings", "profile.password_manager_enabled", "safebrowsing", "search", "translate",
	"credentials_enable_service", "download.directory_upgrade", "download.prompt_for_download",
}

func readPreferences(dataDir string) (p preferences, err error) {
	if dataDir == "" {
		return p, nil
	}
	path := filepath.Join(dataDir, "Default", "Preferences")
	content, err := smallfile.Read(path, smallfile.Preferences)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	var all map[string]any
	if err := cmp.Or(err, json.Unmarshal(content, &all)); err != nil {
		return p, fmt.Errorf("reading the preferences in %s: %w", path, err)
	}
	p.add(nil, all)
	slices.Sort(p.others)
	return p, nil
}

func (p *preferences) add(path []string, value any) {
	name := strings.Join(path, ".")
	if slices.Contains(routine, name) {
		return
	}
	if folder, ok := value.(string); ok && name == "download.default_directory" {
		p.downloadFolder = folder
	} else if group, ok := value.(map[string]any); ok {
		for key, member := range group {
			p.add(append(path, key), member)
		}
	} else {
		p.others = append(p.others, name)
	}
}
