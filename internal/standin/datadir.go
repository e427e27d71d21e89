package standin

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// clientsOwn matches the folders that a tool makes for one launch, and then removes. Any other may be opened again.
var clientsOwn = regexp.MustCompile(`/(playwright_chromiumdev_profile-\w+|puppeteer_dev_(chrome_)?profile-\w+|` +
	`chromedp-runner\d+|rod/user-data/\w+|[\w.]*scoped_dir[\w.]+|karma-\d+|lighthouse\.\w+|` +
	`testcafe/chrome-profile[\w-]*|ferrum_user_data_dir_[\w-]+)$`)

func isClientsOwn(dir string) bool { return clientsOwn.MatchString(filepath.ToSlash(dir)) }

// isLighthouses tells a launch that measures its browser, which neighbours would disturb.
func isLighthouses(dir string) bool {
	return isClientsOwn(dir) && strings.HasPrefix(filepath.Base(dir), "lighthouse.")
}

// leaveFile writes into a user data folder, which Chrome would have created.
func leaveFile(dir, name, content string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
}
