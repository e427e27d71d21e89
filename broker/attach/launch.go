package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
	"github.com/browserbroker/browserbroker/internal/sys/procgroup"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

const launchLimit = time.Minute

// LaunchOptions configure a Launcher.
type LaunchOptions struct {
	Path        string       // the executable; empty to use those that are installed
	More        []string     // further builds, as NAME=PATH
	StateDir    string       // where profiles are kept, which brokers may share; empty for the system's temporary folder
	Flags       []string     // the operator's own, which every browser gets last
	StagingDir  string       // where each gets a folder for uploads and downloads; by default StateDir
	Confinement *Confinement // nil confines nothing; otherwise main must call confine.Main
	Log         *slog.Logger
}

// Spec says what to launch. The zero value is the first build, with launchflags.Default.
type Spec struct {
	Build int      // its index in Builds
	Flags []string // in place of the default set; order counts
	// Language, if set, replaces that of the broker's environment.
	Language string
	// Allowed are the operator's patterns for Flags. The browser may open what they name.
	Allowed []string
	// MustConfine fails the launch where it would not be confined.
	MustConfine bool
	// Home, if set, is a folder that the browser may use, and whose Profile is its user data folder.
	Home string
	// Exclusive says that it serves one lease, which may measure it.
	Exclusive bool
	// Last are the broker's own flags for this browser, which win over all others.
	Last []string
	// ProxyPorts are those of the proxy that Last names.
	ProxyPorts []uint16
}

// Profile is the user data folder in Home.
func (s Spec) Profile() string { return filepath.Join(s.Home, "profile") }

// IsDefault reports whether a browser that is kept running will do.
func (s Spec) IsDefault() bool { return s.Build == 0 && s.Flags == nil && s.Language == "" }

// Launcher is a Source that starts a new browser on each Open. It is safe for concurrent use.
type Launcher struct {
	builds     []builds.Build
	confiners  []func() *confiner // of each build
	profiles   string
	staging    string
	extraFlags []string
	spec       Spec
}

// NewLauncher finds the browser and checks the flags. It starts nothing.
func NewLauncher(options LaunchOptions) (*Launcher, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("the broker cannot launch a browser on Windows: " +
			"start one with --remote-debugging-port=9222 and use --attach 9222")
	}
	if err := checkFlags(options.Flags); err != nil {
		return nil, err
	}
	found, err := findBuilds(options)
	if err != nil {
		return nil, err
	}
	l := &Launcher{builds: found, profiles: os.TempDir(), extraFlags: slices.Clone(options.Flags)}
	for _, build := range found {
		l.confiners = append(l.confiners, sync.OnceValue(func() *confiner { return newConfiner(build.Path, options) }))
	}
	if options.StateDir != "" {
		l.profiles = filepath.Join(options.StateDir, "browsers")
	}
	l.staging = cmp.Or(options.StagingDir, options.StateDir, os.TempDir())
	if os.Geteuid() == 0 {
		l.extraFlags = append(l.extraFlags, "--no-sandbox")
		orDiscard(options.Log).Warn("running as root, so browsers get --no-sandbox; " +
			"run the broker as another user to keep pages in the sandbox")
	}
	return l, nil
}

func findBuilds(options LaunchOptions) (found []builds.Build, err error) {
	found = make([]builds.Build, 1)
	if options.Path == "" {
		found = builds.Installed()
	} else if found[0], err = builds.At("", options.Path); err != nil {
		return nil, fmt.Errorf("--browser-path: %w", err)
	}
	for _, named := range options.More {
		name, path, ok := strings.Cut(named, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("--browser-build %q is not NAME=PATH", named)
		}
		build, err := builds.At(name, path)
		if err != nil {
			return nil, fmt.Errorf("--browser-build: %w", err)
		}
		found = append(found, build)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no browser found: install one (on Debian, `apt-get install chromium-headless-shell`; "+
			"anywhere, `npx playwright install chromium-headless-shell`), name one with --browser-path, "+
			"or use a running one with --attach. Looked for: %s", strings.Join(builds.Places(runtime.GOOS), ", "))
	}
	return found, nil
}

// Builds are those that it can launch.
func (l *Launcher) Builds() []builds.Build { return l.builds }

// Confines reports whether a build's browsers are confined, as far as is known before its first launch.
func (l *Launcher) Confines(build int) bool { return !l.confiners[build]().off.Load() }

// With returns a launcher of other browsers. The broker's and the operator's own flags stay.
func (l *Launcher) With(spec Spec) *Launcher {
	with := *l
	with.spec = spec
	return &with
}

// String is the executable's path.
func (l *Launcher) String() string { return l.builds[l.spec.Build].Path }

// Open starts a browser, and returns when it answers.
func (l *Launcher) Open(ctx context.Context) (*Browser, error) {
	if err := checkFlags(l.spec.Flags); err != nil {
		return nil, hopeless{err}
	}
	return l.confiners[l.spec.Build]().launch(ctx, l.launch, l.With(Spec{Build: l.spec.Build}).launch)
}

func (l *Launcher) launch(ctx context.Context, policy *confine.Policy) (*Browser, error) {
	if policy == nil && l.spec.MustConfine {
		return nil, hopeless{fmt.Errorf("the launch needs a confined browser, and %s cannot be", l)}
	}
	ctx, cancel := context.WithTimeout(ctx, launchLimit)
	defer cancel()
	b := &launched{}
	b.close = sync.OnceValue(b.release)
	if err := l.start(b, policy); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start %s: %w", l.String(), err), b.Close())
	}
	if err := within(ctx, b, b.greet); err != nil {
		_ = b.Close()
		return nil, l.explain(err, b.group.Output())
	}
	return &Browser{
		Transport: b, Backend: BackendLaunch, Name: l.String(), PID: b.group.PID(), Staging: b.staging, ProxyPort: b.port(),
	}, nil
}

func (l *Launcher) start(b *launched, policy *confine.Policy) (err error) {
	profile, err := b.makeFolder(l.profiles)
	if err != nil {
		return err
	}
	temp, err := b.makeFolder(scratch.ShortParent())
	if err != nil {
		return err
	}
	if b.staging, err = b.makeFolder(l.staging); err != nil {
		return err
	}
	if policy != nil && (l.spec.Flags != nil || l.spec.Home != "") && slices.Contains(confine.Guards(), confine.TCP) {
		if b.proxyPort, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
	}
	cmd := exec.Command(l.String(), l.commandLine(profile)...)
	cmd.Env = append(withoutDesktop(os.Environ()),
		"TMPDIR="+temp, "MAC_CHROMIUM_TMPDIR="+temp, "BREAKPAD_DUMP_LOCATION="+filepath.Join(temp, "crashes"))
	if language := l.spec.Language; language != "" {
		cmd.Env = append(cmd.Env, "LANG="+language+".UTF-8", "LANGUAGE=", "LC_ALL=", "LC_MESSAGES=")
	}
	if b.pipe, cmd.ExtraFiles, err = newPipe(); err != nil {
		return err
	}
	own := []string{profile, temp, b.staging}
	if l.spec.Home != "" {
		own = append(own, l.spec.Home)
	}
	if policy != nil {
		confined, named := *policy, namedBy(l.spec.Allowed)
		confined.Read, confined.Write = slices.Concat(policy.Read, named.Read), slices.Concat(policy.Write, named.Write, own)
		if b.proxyPort != nil {
			confined.Ports = append(slices.Clone(l.spec.ProxyPorts), b.port())
		}
		confined.Apply(cmd)
	}
	b.group, err = procgroup.Start(cmd, own...)
	closeFiles(cmd.ExtraFiles...)
	return err
}

func (l *Launcher) commandLine(profile string) []string {
	base, flags := baseFlags, l.spec.Flags
	if flags == nil {
		flags = launchflags.Default
	}
	if l.builds[l.spec.Build].Shell && !l.spec.Exclusive {
		base = slices.Concat(base, forSharing(hostinfo.DescriptorLimit()))
	}
	if l.spec.Home != "" {
		profile = l.spec.Profile()
	}
	if l.spec.Home != "" && l.spec.MustConfine { // an extension may read files
		base = slices.DeleteFunc(slices.Clone(base), func(flag string) bool { return flag == "--disable-extensions" })
	}
	flags = mergeFlags(slices.Concat(base, flags, l.extraFlags, l.spec.Last, []string{"--user-data-dir=" + profile}))
	if l.showsInfoBar() {
		return append(slices.DeleteFunc(flags, func(flag string) bool { return flag == launchflags.NoWindow }), firstPage)
	}
	return flags
}

// firstPage opens the window that the bar needs. It is closed before any lease comes.
const firstPage = "data:,first"

func (l *Launcher) showsInfoBar() bool {
	return !l.builds[l.spec.Build].Shell && slices.Contains(l.spec.Flags, launchflags.InfoBar)
}

// explain says why a browser did not start.
func (l *Launcher) explain(err error, output string) error {
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it did not answer on --remote-debugging-pipe in time (%w)", err)
	}
	advice := ""
	for _, sign := range []string{"No usable sandbox", "SUID sandbox", "Failed to move to new namespace", "--no-sandbox"} {
		if strings.Contains(output, sign) {
			advice = ". Its sandbox cannot start here: allow unprivileged user namespaces (in a container, by its " +
				"seccomp profile; on Ubuntu, by an AppArmor profile) or install the setuid helper (chromium-sandbox). " +
				"If you trust every page, pass --browser-flag=--no-sandbox"
		}
	}
	last := cmp.Or(lastLines(output), "(none)")
	return fmt.Errorf("cannot start %s: %w%s. Its last output:\n%s", l.String(), err, advice, last)
}

// lastLines leaves out stack frames and registers, which would push the cause of a crash out of sight.
func lastLines(output string) string {
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return line == "" || line[0] == '#' || line[0] == ' '
	})
	return strings.Join(lines[max(0, len(lines)-12):], "\n")
}

// launched is the transport to a browser that it owns.
type launched struct {
	*pipe
	group   *procgroup.Group
	folders []*scratch.Dir
	staging string
	// proxyPort only holds a port. The kernel must be told of that at the launch, and contexts get their proxies later.
	proxyPort net.Listener
	close     func() error
}

func (b *launched) port() uint16 {
	if b.proxyPort == nil {
		return 0
	}
	return b.proxyPort.Addr().(*net.TCPAddr).AddrPort().Port()
}

func (b *launched) makeFolder(parent string) (string, error) {
	folder, err := scratch.Open(parent)
	if err != nil {
		return "", err
	}
	b.folders = append(b.folders, folder)
	return folder.Path(), nil
}

// greet returns when the browser answers, and has no firstPage.
func (b *launched) greet() error {
	type page struct{ TargetID, URL string }
	for {
		var open struct{ TargetInfos []page }
		err := b.call("Target.getTargets", cdp.Params{}, &open)
		i := slices.IndexFunc(open.TargetInfos, func(p page) bool { return p.URL == firstPage })
		if i < 0 {
			return err
		}
		_ = b.call("Target.closeTarget", cdp.Params{"targetId": open.TargetInfos[i].TargetID}, nil) // it may have gone
		time.Sleep(5 * time.Millisecond)
	}
}

func (b *launched) call(method string, params cdp.Params, result any) error {
	if err := b.Write(envelope.Command{ID: 1, Method: method, Params: envelope.Marshal(params)}.Bytes()); err != nil {
		return err
	}
	reply, err := b.Read()
	message, _ := envelope.ParseMessage(reply) // whatever answers is greeted, and the pool asks what it is
	return cmp.Or(err, message.Decode(result))
}

func (b *launched) Read() ([]byte, error) {
	message, err := b.pipe.Read()
	return message, b.lost(err)
}

func (b *launched) Write(message []byte) error { return b.lost(b.pipe.Write(message)) }

// lost turns a broken pipe into its cause. The browser's output stays out of it: workers are told this error, and
// the output may hold the console messages of anyone's page.
func (b *launched) lost(err error) error {
	if err == nil || errors.Is(err, os.ErrClosed) || errors.Is(err, errNUL) {
		return err
	}
	if wait.AtMost(3*time.Second, b.group.Done()) {
		return fmt.Errorf("the browser exited (%s)", b.group.Status())
	}
	return fmt.Errorf("the browser closed its pipe: %w", err)
}

func (b *launched) Close() error { return b.close() }

func (b *launched) release() (err error) {
	if b.pipe != nil {
		_ = b.pipe.Close()
	}
	if b.group != nil {
		b.group.Kill()
	}
	if b.proxyPort != nil {
		_ = b.proxyPort.Close()
	}
	for _, folder := range b.folders {
		err = errors.Join(err, folder.Close())
	}
	return err
}
