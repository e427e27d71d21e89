package driver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/backoff"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
	"github.com/browserbroker/browserbroker/internal/sys/jail"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// startLimit bounds the wait for a driver to listen.
const startLimit = 30 * time.Second

// A client of Firefox can open whatever its process can, so these leave out the host's settings, such as /etc/passwd.
var (
	systemPaths = []string{
		"/bin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store",
		"/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share", "/usr/local/lib", "/usr/local/share",
		"/etc/ld.so.cache", "/etc/localtime", "/etc/fonts", "/etc/mime.types", "/etc/ssl/certs", "/etc/ssl/openssl.cnf",
		"/etc/firefox", "/etc/firefox-esr", "/etc/gtk-3.0", "/var/cache/fontconfig", "/sys/devices/system/cpu",
	}
	devicePaths = []string{"/proc", "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}
	fontFolders = sync.OnceValue(confine.FontFolders)

	// inherited matches the only variables of the broker's that a driver gets.
	inherited = regexp.MustCompile(`^(PATH|LANG|LANGUAGE|LC_\w+|TZ|LD_LIBRARY_PATH|FONTCONFIG_\w+|NODE_EXTRA_CA_CERTS)=`)
)

func confinement() string {
	switch {
	case confine.Supported() != nil:
		return "off: " + confine.Supported().Error()
	case jail.PrivateNetwork():
		return "on (Landlock), in a network of its own"
	}
	return "on (Landlock), but other users of the host can reach its ports, since the system allows no user namespaces"
}

// folders are those of a driver, or of one of its sessions.
type folders struct {
	given string // it may read this, and connect to the sockets in it
	disk  string // it may also write here
}

func (f folders) make() error { return errors.Join(os.Mkdir(f.given, 0o700), os.Mkdir(f.disk, 0o700)) }

// process is one run of a driver.
type process struct {
	*jail.Jail // nil until it is started
	folders
	ports []uint16

	service *Service
	scratch *scratch.Dir
	unguard func()
}

// newProcess makes the folders and finds the ports. close must follow.
func (s *Service) newProcess(ports int) (p *process, err error) {
	p = &process{service: s, unguard: func() {}}
	if p.ports, err = jail.FreePorts(ports); err != nil {
		return nil, err
	}
	if p.scratch, err = scratch.Open(scratch.ShortParent()); err != nil {
		return nil, err
	}
	root := confine.Resolve(p.scratch.Path())
	p.folders = folders{given: filepath.Join(root, "given"), disk: filepath.Join(root, "disk")}
	if err := p.make(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// start runs the driver. It may also read the further paths.
func (p *process) start(cmd *exec.Cmd, further ...string) (err error) {
	variables := slices.DeleteFunc(os.Environ(), func(pair string) bool { return !inherited.MatchString(pair) })
	cmd.Dir, cmd.Env = p.disk, slices.Concat(variables, []string{"HOME=" + p.disk, "TMPDIR=" + p.disk}, cmd.Env)
	var policy *confine.Policy
	if confine.Supported() == nil {
		self, _ := os.Executable() // which plays the stand-in
		further = append(further, self, p.given)
		policy = &confine.Policy{
			Read:  slices.Concat(systemPaths, needsOf(cmd.Path), further),
			Write: append(slices.Clone(devicePaths), p.disk), Private: p.service.Private,
			Sockets: []string{p.given}, Ports: p.ports, NoLinks: true,
		}
	}
	if p.Jail, err = jail.Start(cmd, policy, p.scratch.Path()); err == nil && !p.Private() {
		p.unguard = p.service.Network.Guard(p.ports)
	}
	return err
}

// needsOf lists a program, and the libraries of one that lies in PREFIX/bin.
func needsOf(program string) []string {
	paths := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH") + ":" + os.Getenv("NODE_EXTRA_CA_CERTS"))
	program = confine.Resolve(program)
	if at := strings.LastIndex(program, "/bin/"); at >= 0 {
		paths = append(paths, program[:at]+"/lib")
	}
	return append(slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) }), program)
}

// needsOfBrowser is needsOf for a browser, which has a folder of its own.
func needsOfBrowser(program string) []string {
	return slices.Concat(needsOf(program), confine.FoldersOf(program), fontFolders())
}

// await returns once dial succeeds.
func (p *process) await(ctx context.Context, dial func(context.Context) (net.Conn, error)) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for retry := (backoff.Backoff{First: 4 * time.Millisecond, Most: 25 * time.Millisecond}); retry.Wait(ctx); {
		if conn, err := dial(ctx); err == nil {
			return conn.Close()
		}
		if wait.IsOver(p.Done()) {
			return refuse.Unsupported.Errorf("the driver did not start (%s): %.500s", p.Status(), p.Output())
		}
	}
	return fmt.Errorf("waiting for the driver to start: %w", context.Cause(ctx))
}

// cpu is what its processes have taken so far.
func (p *process) cpu() (sum time.Duration) {
	for _, member := range new(hostinfo.Census).Of(p.PID())[p.PID()] {
		sum += member.CPU + member.Reaped
	}
	return sum
}

func (p *process) close() {
	if p.Jail != nil {
		p.Kill()
	}
	p.unguard()
	_ = p.scratch.Close() // the next one sweeps what is left
}
