package driver

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
)

// The browsers that are no Chromium.
const firefox, webKit = "firefox", "webkit"

// driver is one row of the table.
type driver struct {
	name     string
	program  string
	protocol lease.DriverProtocol
	browsers []string // as clients name them
	// harmless says that its clients can name no file and no program, once the broker has read their capabilities.
	harmless bool
	// find takes the start of the browser's version, or nothing. Its error says what to install.
	find func(s *Service, version string) (installation, error)
	// start gives the session its handler.
	start func(ctx context.Context, s *session) error
}

var drivers = []*driver{
	{
		name: "chromedriver", program: "chromedriver", protocol: lease.WebDriver, harmless: true,
		browsers: []string{"", "chrome", "chromium", "chrome-headless-shell", "googlechrome"},
		find:     (*Service).findChromedriver, start: startChromedriver,
	},
	{
		name: "geckodriver", program: "geckodriver", protocol: lease.WebDriver, browsers: []string{firefox},
		find: (*Service).findGeckodriver, start: startGeckodriver,
	},
	{
		name: "playwright", program: "node", protocol: lease.Playwright, browsers: []string{"chromium", firefox, webKit},
		find: (*Service).findNode, start: startPlaywright,
	},
}

// installation is a driver on this host, and the browser that goes with it.
type installation struct {
	path, version               string
	browserPath, browserVersion string
}

func (s *Service) find(d *driver, version string) (installation, error) {
	found, err := d.find(s, version)
	if unconfined := confine.Supported(); err == nil && unconfined != nil && !d.harmless && !s.AllowUnconfined {
		err = fmt.Errorf("a client of %s could reach the broker's files, since it cannot be confined here (%w): "+
			"use a broker on Linux, or start this one with --allow-unconfined-drivers", d.name, unconfined)
	}
	return found, err
}

// program takes the first of some names or paths that can be run.
func (s *Service) program(names ...string) (builds.Build, error) {
	for _, name := range names {
		if found, err := builds.At(name, name); err == nil && !scratch.Contains(found.Path) {
			known, _ := s.programs.LoadOrStore(found.Path, found)
			return known.(builds.Build), nil
		}
	}
	return builds.Build{}, fmt.Errorf("the broker's host has no %s on its PATH", names[0])
}

func hasVersion(version, start string) bool {
	return start == "" || version == start || strings.HasPrefix(version, start+".")
}

// chromiums are those that a launch could get, and first the one that a launch of Chrome does.
func (s *Service) chromiums() (all []builds.Build) {
	if len(s.Builds) > 0 {
		return slices.Insert(slices.Clone(s.Builds), 0, s.Builds[builds.Choose(s.Builds, builds.Chrome, "")])
	}
	for _, attached := range s.Pool.Status() {
		_, version, _ := strings.Cut(attached.Version.Product, "/")
		all = append(all, builds.Build{Version: func() string { return version }})
	}
	return all
}

func (s *Service) findChromedriver(version string) (found installation, err error) {
	all := s.chromiums()
	i := slices.IndexFunc(all, func(b builds.Build) bool { return hasVersion(b.Version(), version) })
	if i < 0 {
		return found, fmt.Errorf("this broker has no Chrome %.40s: `brokerctl status` shows its builds", version)
	}
	found.browserVersion = all[i].Version()
	major, names := builds.Major(found.browserVersion), []string{"chromedriver"}
	if path := all[i].Path; path != "" {
		names = append(names, filepath.Join(filepath.Dir(confine.Resolve(path)), "chromedriver"))
	}
	for _, name := range names {
		if program, err := s.program(name); err == nil && (major == 0 || builds.Major(program.Version()) == major) {
			found.path, found.version = program.Path, program.Version()
			return found, nil
		}
	}
	return found, fmt.Errorf("the broker's host has no chromedriver %d for its Chrome, on its PATH or beside the "+
		"browser: install one there (on Debian, `apt-get install chromium-driver`)", major)
}

func (s *Service) findFirefox() (builds.Build, error) {
	browser, err := s.program(firefox, "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox")
	if err != nil {
		return browser, fmt.Errorf("%w: install it there (on Debian, `apt-get install firefox-esr`)", err)
	}
	return browser, nil
}

func (s *Service) findGeckodriver(version string) (found installation, err error) {
	program, err := s.program("geckodriver")
	if err != nil {
		return found, fmt.Errorf("%w: install it there, from Mozilla's releases or from conda-forge", err)
	}
	found.path, found.version = program.Path, program.Version()
	browser, err := s.findFirefox()
	if err != nil {
		return found, err
	}
	found.browserPath, found.browserVersion = browser.Path, browser.Version()
	if !hasVersion(found.browserVersion, version) {
		return found, fmt.Errorf("this broker has Firefox %s, and not %.40s", found.browserVersion, version)
	}
	return found, nil
}

func (s *Service) findNode(string) (found installation, err error) {
	node, err := s.program("node")
	if err != nil {
		return found, fmt.Errorf("%w: install Node.js and npm there, which Playwright's server needs", err)
	}
	return installation{path: node.Path, version: strings.Join(s.Packages.installed(), ", ")}, nil
}
