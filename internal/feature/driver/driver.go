// Package driver serves the clients that do not speak CDP, by running their drivers on the broker's host: chromedriver
// and geckodriver for WebDriver, and Playwright's server for connect().
//
// A session is one lease. That is granted first, and has a driver but no browser. A driver launches Chromium through
// the stand-in, and only then is the lease placed, on the rung that its flags need. Any other browser is the driver's
// own child. A driver is not trusted: it runs in a jail, and reaches the network through its lease's tunnel.Outlet.
package driver

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/feature/files"
	"github.com/browserbroker/browserbroker/internal/feature/inspect"
	"github.com/browserbroker/browserbroker/internal/feature/tunnel"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// Config is the same for all sessions.
type Config struct {
	Packages        *Packages
	IdleTime        time.Duration // of a WebDriver session
	ServerIdleTime  time.Duration // of a Playwright server
	AllowUnconfined bool
	Private         []string       // the broker's own files and folders
	Builds          []builds.Build // none if the broker only attaches

	Network  *tunnel.Hub
	Files    *files.Service
	Evidence *evidence.Recordings
	People   *inspect.Leases
	Log      *slog.Logger
}

// Pool is where Chromium is placed.
type Pool interface {
	sessions.Browsers
	Status() []lease.BrowserStatus
}

// Service is the drivers of a broker. It stands before the pool, as the sessions.Browsers of all leases.
type Service struct {
	Config
	Pool

	programs sync.Map // builds.Build by path, so that each is asked for its version once
	servers  servers
	sessions sync.Map // *session by lease id
}

// Close ends the servers that are idle. It follows the end of all leases.
func (s *Service) Close() { s.servers.close() }

// Prepare refuses a request that no driver here could serve.
func (s *Service) Prepare(spec lease.Spec) (sessions.Plan, error) {
	wanted := spec.Options.Driver
	if wanted == nil {
		return s.Pool.Prepare(spec)
	}
	if len(wanted.Browsers) == 0 || len(wanted.Browsers) > webdriver.MaxChoices {
		return nil, refuse.Invalid.Errorf("a driver's lease must name from 1 to %d browsers", webdriver.MaxChoices)
	}
	var obstacles []string
	for i, browser := range wanted.Browsers {
		p := &plan{service: s, spec: spec, choice: i, browser: strings.ToLower(browser.Name)}
		err := p.match(browser)
		if err == nil {
			return p, p.checkOptions()
		}
		obstacles = append(obstacles, err.Error())
	}
	return nil, refuse.Unsupported.Errorf("%s", strings.Join(slices.Compact(obstacles), "; "))
}

// plan is a request that a driver can serve.
type plan struct {
	service *Service
	spec    lease.Spec
	choice  int    // the index in DriverOptions.Browsers
	browser string // its name
	driver  *driver
	installation
}

func (p *plan) match(wanted lease.DriverBrowser) (err error) {
	i := slices.IndexFunc(drivers, func(d *driver) bool {
		return d.protocol == p.spec.Options.Driver.Protocol && slices.Contains(d.browsers, p.browser)
	})
	if i < 0 {
		return fmt.Errorf("this broker has no driver for the browser %.40q: ask for Chrome or Firefox", wanted.Name)
	}
	platform := cmp.Or(map[string]string{"darwin": "mac"}[runtime.GOOS], runtime.GOOS)
	if !slices.Contains([]string{"", "any", platform}, strings.ToLower(wanted.Platform)) {
		return fmt.Errorf("this broker runs on %s, and not on %.40q", platform, wanted.Platform)
	}
	if slices.Contains([]string{"any", "latest", "stable"}, strings.ToLower(wanted.Version)) {
		wanted.Version = ""
	}
	p.driver = drivers[i]
	p.installation, err = p.service.find(p.driver, cmp.Or(wanted.Version, p.pinned()))
	return err
}

// pinned is the version of the build that the lease's options name, if any.
func (p *plan) pinned() string {
	for _, build := range p.service.Builds {
		if pin := p.spec.Options.Browser; pin != "" && p.isChromium() && build.Pins(pin) {
			return build.Version()
		}
	}
	return ""
}

func (p *plan) isChromium() bool { return p.browser != firefox && p.browser != webKit }

func (p *plan) checkOptions() error {
	options := p.spec.Options
	if options.Driver.Protocol == lease.Playwright {
		if err := checkClientVersion(options.Driver.ClientVersion); err != nil {
			return err
		}
	}
	switch {
	case options.ProfileFolder != "" || len(options.LaunchFlags) > 0:
		return refuse.Invalid.Errorf("a driver launches its lease's browser, so the lease takes no flags and no folder")
	case p.isChromium():
		_, err := p.service.Pool.Prepare(p.spec)
		return err
	case options.Borrow || options.Profile != "" || options.Reuse != "":
		return refuse.Unsupported.Errorf("--borrow, --profile and --reuse need CDP, which %s does not speak", p.browser)
	}
	return nil
}

func (p *plan) Blocked() error { return nil }

// Open starts the driver.
func (p *plan) Open(ctx context.Context, id string, end func(lease.End)) (sessions.Scope, error) {
	s := newSession(*p, id, end)
	return s, p.driver.start(ctx, s)
}

func (s *Service) session(id string) *session {
	found, _ := s.sessions.Load(id)
	running, _ := found.(*session)
	return running
}

// Installed names the drivers that this host has.
func (s *Service) Installed() (names []string) {
	for _, d := range drivers {
		if _, err := s.program(d.program); err == nil {
			names = append(names, d.name)
		}
	}
	return names
}

// Status describes every driver, and what it lacks.
func (s *Service) Status() (all []*pb.Driver) {
	for _, d := range drivers {
		found, err := s.find(d, "")
		described := &pb.Driver{Name: d.name, Version: found.version, BrowserVersion: found.browserVersion}
		if err != nil {
			described.Problem = err.Error()
		} else {
			described.Confinement = confinement()
		}
		all = append(all, described)
	}
	return all
}
