package standin

import (
	"cmp"
	"context"
	"crypto/rand"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/linefile"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
)

// driverNames are the drivers that have stand-ins.
var driverNames = []string{chromedriverName, geckodriverName, firefoxName}

// firefoxName only tells its version, for Selenium, which asks for no driver before it has found a browser.
const chromedriverName, geckodriverName, firefoxName = "chromedriver", "geckodriver", "firefox-of-the-broker"

// ownProgram finds one of this machine's.
func ownProgram(names ...string) (found builds.Build, ok bool) {
	for _, name := range names {
		if found, err := builds.At(name, name); err == nil && !scratch.Contains(found.Path) {
			return found, true
		}
	}
	return found, false
}

// writeDrivers stands in for chromedriver, and for geckodriver unless this machine can run Firefox itself.
func (h *Host) writeDrivers(socket string) error {
	_, hasChromedriver := ownProgram(chromedriverName)
	_, hasGeckodriver := ownProgram(geckodriverName)
	_, hasFirefox := ownProgram("firefox", "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox")

	// Selenium and WebdriverIO would otherwise download theirs.
	variables := map[string][]string{}
	if hasChromedriver {
		variables[chromedriverName] = nil
	} else if slices.Contains(h.config.Drivers, chromedriverName) {
		variables[chromedriverName] = []string{"SE_CHROMEDRIVER", "CHROMEDRIVER_PATH"}
	}
	if slices.Contains(h.config.Drivers, geckodriverName) && (!hasGeckodriver || !hasFirefox) {
		variables[geckodriverName] = []string{"SE_GECKODRIVER", "GECKODRIVER_PATH"}
		variables[firefoxName] = []string{"SE_FIREFOX_PATH"}
	}
	for name, leading := range variables {
		path, err := writeExecutable(h.bin, name, socket)
		if err != nil {
			return err
		}
		for _, variable := range leading {
			if os.Getenv(variable) == "" {
				h.variables = append(h.variables, variable+"="+path)
			}
		}
	}
	return nil
}

// runDriver plays a driver until its client ends it.
func (b *browser) runDriver(ctx context.Context) error {
	name := b.request.Name
	if own, ok := ownProgram(name); ok && name == chromedriverName && b.fits(ctx, own) {
		b.order(order{Become: b.besideStandIns(own.Path)})
		return nil
	}
	if slices.ContainsFunc(b.request.Args, func(flag string) bool { return flag == "--version" || flag == "-v" }) {
		return b.printDriverVersion(ctx)
	}

	if err := b.startDriverLog(); err != nil {
		return b.report(ctx, fmt.Errorf("%s: %w", name, err))
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:"+b.driverPort())
	if err != nil {
		return b.report(ctx, fmt.Errorf("%s: %w", name, err))
	}
	port := listener.Addr().(*net.TCPAddr).Port
	if name == chromedriverName {
		b.order(order{Stdout: fmt.Sprintf("ChromeDriver was started successfully on port %d.\n", port)})
	} else {
		now := time.Now().UnixMilli()
		b.order(order{Stdout: fmt.Sprintf("%d\tgeckodriver\tINFO\tListening on 127.0.0.1:%d\n", now, port)})
	}
	b.ServeDriver(ctx, ownUserOnly{listener}, b.request.Worker)
	return nil
}

// startDriverLog makes the file that chromedriver would, since suites look for it.
func (b *browser) startDriverLog() error {
	const line = "This driver runs on a Browser Broker. `brokerctl jobs` leads to the evidence of its sessions.\n"
	for _, flag := range b.request.Args {
		if path, isLog := strings.CutPrefix(flag, "--log-path="); isLog {
			return linefile.Append(absolute(path, b.request.Dir), []byte(line), math.MaxInt64)
		}
	}
	return nil
}

func (b *browser) fits(ctx context.Context, own builds.Build) bool {
	if !slices.Contains(b.Drivers, chromedriverName) {
		return true
	}
	version, err := b.Version(ctx, builds.Chrome)
	return err != nil || builds.Major(version) == builds.Major(own.Version())
}

// besideStandIns puts a chromedriver where it finds the stand-in. Given no browser, it looks in its own folder, then in
// the system's, and only then on PATH.
func (b *browser) besideStandIns(path string) string {
	placed, original := filepath.Join(b.Dir, "bin", "own-"+filepath.Base(path)), confine.Resolve(path)
	if exists(placed) || isPlainProgram(original) && copyProgram(original, placed) == nil {
		return placed
	}
	return path
}

// isPlainProgram is false for a script, and for a program that finds its libraries by its own place.
func isPlainProgram(path string) bool {
	program, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer program.Close()
	needed, _ := program.DynString(elf.DT_NEEDED)
	return !slices.ContainsFunc(needed, func(library string) bool {
		dir := filepath.Dir(path)
		return exists(filepath.Join(dir, library)) || dir != "/usr/bin" && exists(filepath.Join(dir, "..", "lib", library))
	})
}

func (b *browser) printDriverVersion(ctx context.Context) error {
	driver, err := b.DescribeDriver(ctx, strings.Replace(b.request.Name, firefoxName, geckodriverName, 1))
	if err != nil {
		return b.report(ctx, err)
	}
	said := map[string]string{
		chromedriverName: "ChromeDriver " + driver.GetVersion(), geckodriverName: "geckodriver " + driver.GetVersion(),
		firefoxName: "Mozilla Firefox " + driver.GetBrowserVersion(),
	}
	b.order(order{Stdout: printable.Line(said[b.request.Name]) + "\n"})
	return nil
}

var portFlag = regexp.MustCompile(`(?:^| )(?:--port[= ]|-p )(\d+)`)

func (b *browser) driverPort() string {
	if match := portFlag.FindStringSubmatch(strings.Join(b.request.Args, " ")); match != nil {
		return match[1]
	} else if b.request.Name == geckodriverName {
		return "4444"
	}
	return "0"
}

// copyProgram makes a link where it can. Several stand-ins may do this at once.
func copyProgram(from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	content, err := os.ReadFile(from)
	aside := to + rand.Text()
	if err := cmp.Or(err, os.WriteFile(aside, content, 0o700)); err != nil {
		return err
	}
	return os.Rename(aside, to)
}
