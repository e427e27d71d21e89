package driver

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/caveat"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

func startChromedriver(ctx context.Context, s *session) error {
	w, err := newWebDriver(s, 1)
	if err != nil {
		return err
	}
	w.adapt = s.adaptForChrome
	cmd := exec.Command(s.path, fmt.Sprint("--port=", s.process.ports[0]), "--disable-build-check", "--log-level=SEVERE")
	if err := w.start(ctx, cmd); err != nil {
		return err
	}
	s.open(w, nil)
	return nil
}

var (
	// chromeOptions name no file, program or address.
	chromeOptions = []string{
		"args", "prefs", "localState", "extensions", "mobileEmulation", "excludeSwitches", "perfLoggingPrefs", "w3c",
		"windowTypes", "useAutomationExtension", "devToolsEventsToLog", "networkEmulationEnabled", "enableExtensionTargets",
	}
	// ownFlags are the broker's to set. Each session has a new profile, and its driver a pipe.
	ownFlags = regexp.MustCompile(`^--(user-data-dir|remote-debugging-(port|pipe|address))$`)
)

func (s *session) adaptForChrome(asked webdriver.Object) error {
	options := asked.Object(webdriver.ChromeOptions)
	kind := builds.Chrome
	if s.browser == "chrome-headless-shell" || strings.Contains(path.Base(options.Text("binary")), "headless") {
		kind, asked["browserName"] = builds.Shell, "chrome-headless-shell"
	}
	if err := s.keepOnly(options, webdriver.ChromeOptions, chromeOptions); err != nil {
		return err
	}
	flags := []string{"--remote-debugging-pipe"}
	for _, flag := range options.Texts("args") {
		name, _ := launchflags.Split("--" + strings.TrimLeft(flag, "- ")) // chromedriver needs no dashes
		if !ownFlags.MatchString(name) {
			flags = append(flags, flag)
		} else if name == "--user-data-dir" {
			s.warnings.Add(caveat.LeftOut("a remote session starts with a new profile, so these flags", name))
		}
	}
	// The lease's own download folder needs no profile, and so no browser of its own.
	preferences := options.Object("prefs")
	delete(preferences, "download.default_directory")
	delete(preferences.Object("download"), "default_directory")

	options["args"], options["binary"] = flags, s.chromium.host.Executable(kind)
	asked[webdriver.ChromeOptions] = options
	return nil
}

// keepOnly removes a vendor's other options. It refuses those that ask for somebody else's browser.
func (s *session) keepOnly(options webdriver.Object, vendor string, kept []string) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		switch {
		case slices.Contains(kept, name):
			continue
		case name == "debuggerAddress" || strings.HasPrefix(name, "android"):
			return refuse.NotAllowed.Errorf("%.40s in %s asks for a browser that is not the broker's: leave it out",
				name, vendor)
		case name != "binary" && name != "detach":
			s.leaveOut("of "+vendor, name)
		}
		delete(options, name)
	}
	return nil
}

// leaveOut tells the worker of a setting that might reach the broker's host.
func (s *session) leaveOut(kind, name string) {
	s.warnings.Add(caveat.LeftOut("they might reach the broker's host, so these "+kind, fmt.Sprintf("%.40s", name)))
}
