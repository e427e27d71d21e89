package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/backlog"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
)

type browserConfig struct {
	endpoints, headers []string
	attach             attach.Options
	launch             attach.LaunchOptions
	pool               pool.Config
	standing           int // negative until it is given
	pixels             int
	backlog, total     int64
}

func (c *browserConfig) feature(flags *pflag.FlagSet) wireFunc {
	flags.StringArrayVar(&c.endpoints, "attach", nil,
		"use a running browser: a port, an http(s):// or ws(s):// `endpoint`, auto or extension (repeatable)")
	flags.Var(oneOf(&c.attach.Type, "auto", "cdp", "playwright"), "attach-type", "the endpoint's kind: cdp or playwright")
	flags.StringArrayVar(&c.headers, "attach-header", nil, "a `header` for the endpoint, as \"Name: value\" (repeatable)")
	flags.StringVar(&c.attach.CAFile, "attach-ca", "", "a PEM `file` of certificates to trust for the endpoint")
	flags.Var(durationAtLeast(&c.pool.Timeout, "30s", time.Second), "browser-timeout",
		"how long a browser may be silent before it counts as lost")

	c.standing = -1
	flags.StringVar(&c.launch.Path, "browser-path", "", "the browser `executable` to launch (default: those installed)")
	flags.StringArrayVar(&c.launch.More, "browser-build", nil, "one more build for launches, as `NAME=PATH` (repeatable)")
	flags.StringArrayVar(&c.launch.Flags, "browser-flag", nil, "a `flag` for every launched browser (repeatable)")
	flags.Var(intAtLeast(&c.standing, "", 0), "browsers",
		"how many launched browsers to keep running (default: 1, or 0 with --attach)")
	flags.Var(intAtLeast(&c.pool.Most, "", 1), "max-browsers",
		"how many browsers to launch in all (default: enough for --max-leases, and 15 more for other tenants and flags)")
	flags.Var(intAtLeast(&c.pool.PerBrowser, "8", 1), "max-browser-leases",
		"how many leases a launched browser takes, unless --max-browsers leaves too few for --max-leases")
	flags.Var(durationAtLeast(&c.pool.IdleTime, "2m", 0), "browser-idle-time",
		"how long a browser that was started on demand outlives its last lease")
	flags.Var(intAtLeast(&c.pool.Warm, "2", 0), "warm-contexts", "how many unused contexts a launched browser keeps ready")
	const replace = "replace a launched browser %s (0: never)"
	retire := &c.pool.Retire
	flags.Var(durationAtLeast(&retire.Age, "6h", 0), "retire-age", fmt.Sprintf(replace, "at this age"))
	flags.Var(intAtLeast(&retire.Contexts, "10000", 0), "retire-contexts", fmt.Sprintf(replace, "after so many contexts"))
	flags.Var(byteSize(&retire.Memory, "2GiB"), "retire-memory", fmt.Sprintf(replace, "that takes this besides its pages"))
	flags.Var(byteSize(&c.pool.Memory.Reserve, ""), "memory-reserve",
		"queue new workers while less memory is available (default: a tenth, from 256MiB to 2GiB)")
	flags.BoolVar(&c.pool.AllowBorrow, "allow-borrow", false, "let leases use the logins of an attached browser's owner")
	flags.BoolVar(&c.pool.AllowFileURLs, "allow-file-urls", false, "let file: URLs read the disk of the browser's host")
	flags.BoolVar(&c.pool.SharedClipboard, "shared-clipboard", false, "let all leases share the browser's own clipboard")
	addGroup(flags, "Limits of a lease", c.addLimitFlags)
	return c.wire
}

func (c *browserConfig) addLimitFlags(flags *pflag.FlagSet) {
	limits := &c.pool.Scope.Limits
	flags.Var(intAtLeast(&limits.Contexts, "4096", 1), "max-contexts", "how many contexts a lease may have in all")
	flags.Var(intAtLeast(&limits.Pages, "1000", 1), "max-pages", "how many pages a lease may have, with popups")
	flags.Var(intAtLeast(&c.pixels, "256000000", 1), "max-screenshot-pixels", "the largest screenshot, viewport or window")
	flags.Var(byteSize(&c.pool.Memory.Page, "4GiB"), "max-page-memory", "end a lease whose page takes more (0: no limit)")
	flags.Var(byteSize(&c.backlog, "128MiB"), "max-backlog", "how much may wait for a lease's clients to read it")
	flags.Var(byteSize(&c.total, "1GiB"), "max-total-backlog", "how much may wait for all clients together")
}

func (c *browserConfig) wire(w *wiring) error {
	c.fit(w.capacity)
	config, err := c.sources(w)
	if err != nil {
		return err
	}
	if config.AllowBorrow {
		journal, err := ownership.OpenJournal(filepath.Join(w.stateDir, "ledger.db"), w.log)
		if err != nil {
			return err
		}
		config.Scope.Journal = journal
		w.onClose(func() {
			if err := journal.Close(); err != nil {
				w.log.Error("closing the ledger", "error", err)
			}
		})
	}
	config.Scope.Metrics, config.Log = w.metrics, w.log
	config.ReadMemory, config.ReadIdle = hostinfo.ReadMemory, hostinfo.IdleTime
	config.Scope.Limits.Pixels, config.Scope.Backlog = int64(c.pixels), backlog.NewBudget(c.backlog, c.total)
	config.Cores, config.Scope.Limits.Descriptors = hostinfo.Cores(), w.capacity.descriptors
	*w.pool = config
	return nil
}

// fit spreads the host's leases over browsers.
func (c *browserConfig) fit(host capacity) {
	const forOtherKinds = 15
	config := &c.pool
	divide := func(among int) int { return (host.leases + among - 1) / among }
	if host.descriptors > 0 {
		config.PerBrowser = min(config.PerBrowser, scope.LeasesFor(host.descriptors))
	}
	config.Most = cmp.Or(config.Most, max(c.standing, divide(config.PerBrowser))+forOtherKinds)
	config.PerBrowser = max(config.PerBrowser, divide(config.Most))
}

// sources returns the pool's configuration with its ways to reach browsers.
func (c *browserConfig) sources(w *wiring) (pool.Config, error) {
	config, options, log := c.pool, c.attach, w.log
	options.Log, options.Header = log, http.Header{}
	for i, header := range c.headers {
		name, value, ok := strings.Cut(header, ":")
		value = strings.TrimSpace(value)
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return config, fmt.Errorf(`--attach-header number %d is not of the form "Name: value"`, i+1) // it may hold a token
		}
		options.Header.Add(name, value)
	}
	for _, endpoint := range c.endpoints {
		if endpoint == extensionEndpoint {
			continue // wireExtension adds it
		}
		source, err := attach.Parse(endpoint, options)
		if err != nil {
			return config, fmt.Errorf("--attach: %w", err)
		}
		config.Attach = append(config.Attach, source)
	}

	config.Standing = max(c.standing, 0)
	if c.standing < 0 && len(c.endpoints) == 0 {
		config.Standing = 1
	}
	switch {
	case len(config.Attach) == 0 && (len(c.headers) > 0 || c.attach.CAFile != "" || c.attach.Type != "auto"):
		return config, errors.New("--attach-type, --attach-header and --attach-ca need --attach with an endpoint")
	case config.Standing > config.Most:
		return config, fmt.Errorf("--browsers %d is more than --max-browsers %d", config.Standing, config.Most)
	case config.Standing == 0 && len(c.endpoints) == 0:
		return config, errors.New("--browsers 0 leaves the broker without a browser: add --attach")
	case config.Standing == 0:
		return config, nil
	}
	launch := c.launch
	launch.StateDir, launch.StagingDir, launch.Log = w.stateDir, w.stagingDir, log
	launch.Confinement = &attach.Confinement{Private: w.private, ReadAll: config.AllowFileURLs}
	launcher, err := attach.NewLauncher(launch)
	if err != nil {
		return config, err
	}
	w.launcher, w.server.Builds = launcher, launcher.Builds()
	config.Launch = func(spec attach.Spec) attach.Source { return launcher.With(spec) }
	return config, nil
}
