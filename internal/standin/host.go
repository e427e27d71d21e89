// Package standin lets programs that launch Chrome get a lease instead.
//
// A Host makes an executable that passes for Chrome, and the variables by which clients find it. That stand-in is
// thin: it hands its arguments and its pipes to the Host, prints what it is told, and exits when it is told to. The
// Host holds the lease, so it can release that at once when a client kills the stand-in.
package standin

import (
	"cmp"
	"context"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"

	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
)

// Config describes a Host.
type Config struct {
	// Dir is an empty folder that only this user can enter. Whoever can, gets leases.
	Dir string
	// Acquire takes the lease for one launch. ctx ends if the stand-in does.
	Acquire func(ctx context.Context, launch Launch) (Lease, error)
	// Version is that of the browser that a launch of the kind would get, for --version.
	Version func(ctx context.Context, kind string) (string, error)
	// Borrow says that leases are in the owner's browser, which no profile folder or other browser can stand in for.
	Borrow bool
	// Attended says that a person works in the command's windows.
	Attended bool
	// Notice is told what the user should know, apart from the errors of Acquire and the ends of leases.
	Notice func(text string)
	// Missed is also told of each launch that runs on this machine's own browser.
	Missed func(text string)
	// Disk is set for a driver on the broker's host. Its launches may name no folder outside it, and never run locally.
	Disk string
	// Drivers are the broker's, which stand in for those that this machine lacks. ServeDriver answers their clients.
	Drivers        []string
	DescribeDriver func(ctx context.Context, name string) (*v1.Driver, error)
	ServeDriver    func(ctx context.Context, listener net.Listener, worker string)
}

// Lease is what a stand-in needs of a lease. A client.Lease is one.
type Lease interface {
	Grant() *v1.Grant
	Endpoint() devtools.Endpoint
	Connect(ctx context.Context) (devtools.Conn, error)
	Done() <-chan struct{}
	Err() error
	SaveTime() time.Duration
	Release(ctx context.Context) error
}

// Launch is what a lease needs to know of the stand-in that asks for it.
type Launch struct {
	Flags    []string // those that the stand-in does not deal with itself
	Dir      string   // its working folder
	TimeZone string
	Language string
	// DownloadFolder is that of its preferences, if they have one.
	DownloadFolder string
	Kind           string
	ProfileFolder  string
	Throwaway      bool // the client removes ProfileFolder afterwards
	Exclusive      bool
	Pipe           bool   // its client has one
	Worker         string // the value of WorkerVariable
}

// Host serves the stand-ins of one command.
type Host struct {
	config     Config
	bin        string // the folder that is put on PATH
	listener   *net.UnixListener
	playwright *playwrightFolder
	variables  []string
	asked      atomic.Bool

	cancel  context.CancelFunc
	serving sync.WaitGroup
}

const socketName = "stand-in.sock"

// The stand-in's names, which tell what kind of browser a client means.
const chromeName, shellName, edgeName, puppeteersName = "chrome", "headless_shell", "msedge", "puppeteer-chrome"

var browserNames = []string{chromeName, shellName, edgeName, puppeteersName}

//go:embed preload.js
var preload []byte

// Start fills config.Dir and begins to serve. The stand-in runs this program, whose main function must call Main.
func Start(config Config) (*Host, error) {
	h := &Host{config: config, bin: filepath.Join(config.Dir, "bin")}
	socket := filepath.Join(config.Dir, socketName)
	if err := os.Mkdir(h.bin, 0o700); err != nil {
		return nil, err
	}
	chrome, shell, err := h.writeExecutables(socket)
	if err != nil {
		return nil, fmt.Errorf("making the stand-in for Chrome: %w", err)
	}
	if config.Disk == "" {
		if err := h.leadClients(socket, chrome, shell); err != nil {
			return nil, err
		}
	}
	if h.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: socket}); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	h.cancel = cancel
	h.serving.Go(func() { h.accept(ctx) })
	return h, nil
}

// leadClients makes the ways by which tools find the stand-ins without being told.
func (h *Host) leadClients(socket, chrome, shell string) (err error) {
	if h.playwright, err = newPlaywrightFolder(h.config.Dir, chrome, shell); err != nil {
		return fmt.Errorf("making Playwright's folder of browsers: %w", err)
	}
	h.variables = append(h.variables, h.playwright.variables()...)
	if err := h.writeDrivers(socket); err != nil {
		return fmt.Errorf("making the stand-ins for drivers: %w", err)
	}
	return h.writePreload()
}

// writeExecutables also sets the variables that lead to them.
func (h *Host) writeExecutables(socket string) (chrome, shell string, err error) {
	paths := map[string]string{}
	for _, name := range browserNames {
		if paths[name], err = writeExecutable(h.bin, name, socket); err != nil {
			return "", "", err
		}
	}
	// SE_BROWSER_PATH would give Selenium's Firefox the stand-in too.
	for _, name := range []string{"CHROME_BIN", "CHROMIUM_BIN", "CHROME_PATH", "SE_CHROME_PATH"} {
		h.variables = append(h.variables, name+"="+paths[chromeName])
	}
	h.variables = append(h.variables, "SE_EDGE_PATH="+paths[edgeName], "PUPPETEER_EXECUTABLE_PATH="+paths[puppeteersName],
		"PATH="+h.bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	return paths[chromeName], paths[shellName], nil
}

// writePreload tells the script the variables so far, and adds the one that loads it.
func (h *Host) writePreload() error {
	script := filepath.Join(h.bin, "preload.cjs")
	option := fmt.Sprintf(`--require="%s"`, filepath.ToSlash(script))
	settings, err := json.Marshal(map[string]any{"option": option, "variables": h.variables})
	h.variables = append(h.variables, strings.TrimSpace("NODE_OPTIONS="+option+" "+os.Getenv("NODE_OPTIONS")))
	beside := filepath.Join(h.bin, "preload.json")
	return errors.Join(err, os.WriteFile(script, preload, 0o600), os.WriteFile(beside, settings, 0o600))
}

// Variables are for the command's environment, as NAME=value.
func (h *Host) Variables() []string { return slices.Clone(h.variables) }

// Resolve returns the stand-in if the command's PATH would find it under that name, and otherwise the name.
func (h *Host) Resolve(name string) string {
	if path, err := exec.LookPath(filepath.Join(h.bin, name)); err == nil && name == filepath.Base(name) {
		return path
	}
	return name
}

// Executable is the stand-in for a kind of browser.
func (h *Host) Executable(kind string) string {
	return h.Resolve(cmp.Or(map[string]string{builds.Shell: shellName, builds.Edge: edgeName}[kind], chromeName))
}

// Asked reports whether a stand-in has been launched as a browser.
func (h *Host) Asked() bool { return h.asked.Load() }

// Close releases the leases of the stand-ins that still run, which then exit. It leaves Dir to the caller.
func (h *Host) Close() {
	h.cancel()
	_ = h.listener.Close()
	h.serving.Wait()
	if err := h.playwright.keepInstalled(); err != nil {
		h.config.Notice(fmt.Sprintf("cannot keep a browser that Playwright installed during this run: %v", err))
	}
}

func (h *Host) accept(ctx context.Context) {
	defer h.listener.Close() // so that stand-ins fail rather than hang
	for {
		conn, err := h.listener.AcceptUnix()
		if err != nil {
			if ctx.Err() == nil {
				h.config.Notice(fmt.Sprintf("no more browsers can be launched: %v", err))
			}
			return
		}
		h.serving.Go(func() { h.serve(ctx, conn) })
	}
}
