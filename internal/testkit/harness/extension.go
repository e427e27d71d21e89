package harness

import (
	"path/filepath"
	"testing"

	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// The backends that go through the extension. Their brokers share one state folder, and so run one at a time.
var (
	Extension       = Backend{"extension", func(t testing.TB) Upstream { return LoadExtension(t, false).Upstream }}
	HeadedExtension = Backend{"extension-headed", func(t testing.TB) Upstream { return LoadExtension(t, true).Upstream }}
)

// LoadedExtension is a Chromium that has loaded the extension.
type LoadedExtension struct {
	Upstream
	Chrome *testbrowser.Server
	Dir    string // of the extension
}

// LoadExtension has a broker write the extension, and starts a Chromium with it. No broker is left running.
// The browser's debugging port is only for the test, to watch as its owner.
func LoadExtension(t testing.TB, headed bool) LoadedExtension {
	t.Helper()
	state := TempDir(t)
	dir := filepath.Join(state, "extension")
	flags := []string{"--attach", "extension", "--allow-borrow", "--state-dir", state}
	writer := BrokerOptions{Flags: flags}.Spawn(t)
	writer.AwaitStderr("Load unpacked")
	writer.Stop()
	chrome := testbrowser.StartChrome(t, testbrowser.Options{
		Binary: testbrowser.Chromium(t), Headed: headed, Args: []string{"--load-extension=" + dir},
	})
	return LoadedExtension{Upstream{Flags: flags, OwnerURL: chrome.URL, ResumesEarly: true}, chrome, dir}
}
