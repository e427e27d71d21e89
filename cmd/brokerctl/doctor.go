package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
)

const (
	doctorMaxWait = 10 * time.Second
	stepTimeout   = 30 * time.Second // a busy browser can stall for over 10 s
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := newCommand("doctor [flags]", "Check each step from this machine to a working page")
	cmd.Long = `Check the address, the broker's health and its browsers, then take a real lease and run a
script in a page. Exits with 1 at the first step that fails, and says what to try.`
	leaser := a.newLeaser(cmd)
	leaser.request.MaxWait, leaser.request.Options.Labels["job"] = durationpb.New(doctorMaxWait), "brokerctl doctor"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return (&doctor{app: a, leaser: leaser}).examine(cmd.Context())
	}
	return cmd
}

// doctor holds what each step leaves for the next.
type doctor struct {
	app    *app
	leaser *leaser
	broker *client.Client
	status *v1.GetStatusResponse
	lease  *client.Lease
}

func (d *doctor) examine(ctx context.Context) error {
	defer func() {
		if d.broker != nil {
			_ = d.broker.Close()
		}
	}()
	for _, step := range []struct {
		name  string
		check func(context.Context) (string, error)
	}{
		{"address", d.checkAddress},
		{"health", d.checkHealth},
		{"browsers", d.checkBrowsers},
		{"drivers", d.checkDrivers},
		{"disks", d.checkDisks},
		{"lease", d.checkLease},
		{"page", d.checkPage},
		{"release", d.checkRelease},
	} {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout+d.leaser.request.GetMaxWait().AsDuration())
		finding, err := step.check(ctx)
		cancel()
		if err != nil {
			d.print("FAIL", step.name, err.Error())
			d.print("", "", advice(err))
			return exitCode(1)
		}
		d.print("ok", step.name, finding)
	}
	return nil
}

func (d *doctor) print(verdict, step, text string) {
	if text != "" {
		_, _ = fmt.Fprintf(d.app.stdout, "%-4s  %-8s  %s\n", verdict, step, printable.Line(text))
	}
}

func (d *doctor) checkAddress(context.Context) (finding string, err error) {
	if d.broker, err = client.Dial(d.app.address); err != nil {
		return "", err
	}
	return d.broker.Address(), nil
}

func (d *doctor) checkHealth(ctx context.Context) (finding string, err error) {
	if _, err := d.broker.Ready(ctx); err != nil {
		return "", err
	}
	if d.status, err = d.broker.Admin().GetStatus(ctx, &v1.GetStatusRequest{Drivers: true}); err != nil {
		return "", err
	}
	if d.status.GetDraining() {
		return "", &client.Error{Reason: client.ErrDraining, Message: "the broker is " + brokerState(d.status)}
	}
	if caller := d.status.GetCaller(); caller != nil {
		d.print("ok", "token", callerName(caller))
	}
	for _, missing := range d.status.GetMissingReplicas() {
		d.print("warn", "replica", missingName(missing)+" does not answer: "+missing.GetError())
	}
	return fmt.Sprintf("broker %s answers, with %d of %d leases in use and %d queued",
		d.status.GetVersion(), d.status.GetLeases(), d.status.GetMaxLeases(), d.status.GetQueued()), nil
}

func (d *doctor) checkBrowsers(context.Context) (string, error) {
	browsers, down := d.status.GetBrowsers(), 0
	for _, browser := range browsers {
		name := fmt.Sprintf("%s (%s)", browserName(browser), cmp.Or(browser.GetEndpoint(), browser.GetBackend()))
		if err := builds.CheckAge(browser.GetVersion().GetProduct()); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		if browser.GetConnected() && browser.GetError() == "" {
			d.print("ok", "browser", name+": "+browser.GetVersion().GetProduct())
			d.printConfinement(browser)
			continue
		}
		down++
		d.print("FAIL", "browser", name+": "+browserState(browser))
		d.print("", "", browserAdvice(browser))
	}
	if down > 0 || len(browsers) == 0 {
		return "", fmt.Errorf("%d of %d connected", len(browsers)-down, len(browsers))
	}
	return "all connected", nil
}

func (d *doctor) printConfinement(browser *v1.Browser) {
	verdict := "ok"
	if !browser.GetConfined() || browser.GetConfinement() != "" {
		verdict = "warn"
	}
	if browser.GetLaunched() {
		d.print(verdict, "confined", browserName(browser)+": "+confinement(browser))
	}
}

// checkDrivers only warns, since all else works without them.
func (d *doctor) checkDrivers(context.Context) (string, error) {
	for _, driver := range d.status.GetDrivers() {
		verdict := "ok"
		if driver.GetProblem() != "" {
			verdict = "warn"
		}
		d.print(verdict, "driver", driverState(driver))
	}
	return "", nil
}

// lowDisk is the room below which an ordinary download or video may not fit.
const lowDisk = 1 << 30

var errDiskFull = errors.New("a disk is full")

func (d *doctor) checkDisks(context.Context) (finding string, err error) {
	least := int64(math.MaxInt64)
	for _, replica := range d.status.GetReplicas() {
		for _, disk := range replica.GetDisks() {
			if disk.GetFull() {
				return "", fmt.Errorf("%w: %s", errDiskFull, diskState(replica, disk))
			}
			if disk.GetAvailableBytes() < least {
				least, finding = disk.GetAvailableBytes(), diskState(replica, disk)
			}
		}
	}
	if least < lowDisk {
		d.print("warn", "disks", "only "+finding)
		return "", nil
	}
	return finding, nil
}

func (d *doctor) checkLease(ctx context.Context) (finding string, err error) {
	began := time.Now()
	if d.lease, err = d.broker.Acquire(ctx, d.leaser.leaseOptions()); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s granted in %s, with: %s", d.lease.ID(), since(began),
		cmp.Or(capabilityNames(d.lease.Grant().GetCapabilities()), "no capabilities")), nil
}

func (d *doctor) checkPage(ctx context.Context) (string, error) {
	began := time.Now()
	tab, cancel := d.lease.Chromedp(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	defer cancel()
	answer, err := chromedp.Run(tab, chromedp.Evaluate[int]("6 * 7"))
	if err != nil {
		return "", fmt.Errorf("opening a page and running a script: %w", cmp.Or(d.lease.Err(), err))
	}
	if answer != 42 {
		return "", fmt.Errorf("the page says that 6 * 7 is %d", answer)
	}
	return fmt.Sprintf("opened a page and ran a script in %s", since(began)), nil
}

func (d *doctor) checkRelease(ctx context.Context) (string, error) {
	return "the broker confirmed it", d.lease.Release(ctx)
}

func since(t time.Time) time.Duration { return time.Since(t).Round(time.Millisecond) }

func advice(err error) string {
	switch {
	case errors.Is(err, client.ErrUnreachable):
		return "Is a broker running? --addr or " + client.AddressVariable + " must match its --listen, not its --http-listen."
	case errors.Is(err, client.ErrUnauthenticated):
		return "Set " + client.TokenVariable + " to a token from the broker's operator. Mutual TLS also takes " +
			client.CertificateVariable + " and " + client.KeyVariable + "."
	case errors.Is(err, errDiskFull):
		return "Downloads, uploads, profiles and evidence fail until there is room. Free some, or move the folder."
	case errors.Is(err, client.ErrDraining):
		return "Wait for it to be restarted, or use another broker."
	case errors.Is(err, client.ErrWaitLimit), errors.Is(err, client.ErrQueueFull):
		return "The broker is full. `brokerctl leases` shows who holds its leases, and its --max-leases sets how many it has."
	case errors.Is(err, client.ErrBrowserLost):
		return "The broker's log tells why its browser went. Too little memory is the usual cause."
	}
	return ""
}

// browserAdvice adds to the broker's own error, which names the cause.
func browserAdvice(browser *v1.Browser) string {
	switch {
	case browser.GetConnected():
		return "It is frozen or overloaded. The broker gives it up after --browser-timeout."
	case browser.GetError() == "":
		return "The broker is still connecting. If Chrome asks whether to allow remote debugging, accept."
	case browser.GetLaunched():
		return "The broker cannot start this browser. Run it by hand on its host, or name another with --browser-path."
	case browser.GetBackend() == "playwright":
		return "The Playwright server must be running, and --attach must be the whole ws:// URL that it printed."
	}
	return "The broker keeps trying. The browser must be reachable from the broker's host, with remote debugging on " +
		"(--remote-debugging-port with --user-data-dir, or chrome://inspect/#remote-debugging)."
}
