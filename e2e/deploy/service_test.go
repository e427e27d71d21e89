//go:build deploy

package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// session is a user's, with a real systemd for that user alone.
type session struct {
	t    *testing.T
	home string
}

// boot makes the machine seem to run systemd, to one command.
const boot = `mount -t tmpfs run /run && mkdir -p /run/systemd/system && exec "$@"`

func login(t *testing.T) session {
	s := session{t, h.TempDir(t)}
	// It gets a control group of its own, which it then takes for the root.
	const inGroup = `mkdir -p /run/all && mount -t cgroup2 all /run/all && group=/run/all$(sed -n "s/^0:://p" ` +
		`/proc/self/cgroup)/$0 && mkdir $group &&
		trap 'find $group -depth -type d -exec rmdir {} +' EXIT &&
		sh -c 'echo $$ >$0/cgroup.procs && exec unshare --cgroup --mount \
		sh -c "mount -t cgroup2 own /sys/fs/cgroup && exec /lib/systemd/systemd --user"' $group`
	manager := s.run(nil, "sh", "-c", inGroup, filepath.Base(s.home))
	t.Cleanup(func() {
		s.run(nil, "systemctl", "--user", "exit").Wait()
		manager.Wait()
	})
	h.Until(t, "the user's systemd",
		func() bool { return s.run(nil, "systemctl", "--user", "show-environment").Wait() == 0 })
	return s
}

func (s session) run(env []string, command ...string) *h.Process {
	return h.Command{
		Path: "unshare", Args: append([]string{"--mount", "sh", "-c", boot, "sh"}, command...), Dir: s.home,
		Env: append([]string{"HOME=" + s.home, "XDG_STATE_HOME=", "XDG_CONFIG_HOME=" + s.home + "/.config",
			"XDG_RUNTIME_DIR=" + s.home}, env...),
	}.Start(s.t)
}

func (s session) service(env []string, args ...string) *h.Process {
	return s.run(env, append([]string{h.Binary(s.t, "broker"), "service"}, args...)...)
}

func (s session) units() []string {
	units, _ := filepath.Glob(s.home + "/.config/systemd/user/*.service")
	return units
}

func (s session) property(name string) string {
	return s.run(nil, "systemctl", "--user", "show", "--value", "--property", name, "browserbroker").Succeeds()
}

func TestServiceAtLogin(t *testing.T) {
	t.Parallel()
	s, addr := login(t), h.Loopback(h.FreePort(t))
	install := []string{"install", "--listen", addr, "--http-listen", h.Loopback(h.FreePort(t))}
	noBus := []string{"XDG_RUNTIME_DIR=" + h.TempDir(t)}
	s.service(nil, "status").Fails("not installed")
	s.service(noBus, install...).Fails("cannot install", "logged in")
	h.Equal(t, "the units after a failure", len(s.units()), 0)

	// This broker cannot start, which install must tell. systemd itself says how it reads the flags.
	s.service(nil, append(install, "--browser-path", `/no such/100%h "{{Name}}" \n $HOME`)...).Fails("does not answer",
		"journalctl")
	s.service(nil, "status").Fails("not running")
	verify := []string{"systemd-analyze", "--user", "verify", "--recursive-errors=no", s.units()[0]}
	quiet := s.run(noBus, verify...)
	h.Equal(t, "systemd's complaints", quiet.Succeeds()+quiet.Stderr(), "")
	h.Contains(t, "the unit as systemd reads it", s.run(append(noBus, "SYSTEMD_LOG_LEVEL=debug"), verify...).Succeeds(),
		`--browser-path "/no such/100%h \"{{Name}}\" \\n \$\$HOME"`, "TimeoutStopSec: 5min 30s")
	h.Equal(t, "the state after all its starts", s.property("ActiveState"), "failed")
	s.service(nil, "uninstall").Succeeds()
	s.service(nil, "uninstall").Fails("not installed")

	h.Check(t, os.WriteFile(s.home+"/my broker.yaml", []byte("max-leases: 3"), 0o600))
	const proxy = "https_proxy=http://ann:50%25$off@127.0.0.1:9"
	installing := s.service([]string{proxy, "TZ=Asia/Tokyo"}, append(install, "--config", "my broker.yaml")...)
	h.Contains(t, "what install says", installing.Succeeds(), addr)
	h.Contains(t, "the status", s.service(nil, "status").Succeeds(), "running")
	h.Contains(t, "the broker's status",
		start(t, h.Binary(t, "brokerctl"), "--addr", addr, "status", "-o", "json").Succeeds(), `"maxLeases": 3`)
	h.Equal(t, "at login", s.property("UnitFileState"), "enabled")
	variables := strings.Split(read(t, fmt.Sprintf("/proc/%s/environ", s.property("MainPID"))), "\x00")
	h.Contains(t, "the broker's variables", strings.Join(variables, " "), proxy, "TZ=Asia/Tokyo")
	info, err := os.Stat(s.units()[0])
	h.Check(t, err)
	h.Equal(t, "the unit's mode", info.Mode().String(), "-rw-------")

	s.service(nil, install...).Fails("installed already")
	s.service(noBus, "install", "--listen", h.Loopback(h.FreePort(t)), "--http-listen",
		h.Loopback(h.FreePort(t))).Fails("cannot install")
	s.service(noBus, "uninstall").Fails("cannot remove")
	h.Contains(t, "the status after those", s.service(nil, "status").Succeeds(), "running")
	s.service(nil, "uninstall").Succeeds()
	h.Equal(t, "the units after uninstall", len(s.units()), 0)
	h.Equal(t, "the state after uninstall", s.property("ActiveState"), "inactive")
}
