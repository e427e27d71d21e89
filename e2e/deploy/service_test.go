//go:build deploy

package deploy

import (
	"os"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// session is a user's on a machine that seems to run systemd. Its manager is testdata/systemctl.
type session struct {
	t    *testing.T
	home string
}

func (s session) run(env []string, command ...string) *h.Process {
	const boot = `mount -t tmpfs run /run && mkdir -p /run/systemd/system && exec "$@"`
	return h.Command{
		Path: "unshare", Args: append([]string{"--mount", "sh", "-c", boot, "sh"}, command...), Dir: s.home,
		Env: append([]string{
			"HOME=" + s.home, "XDG_STATE_HOME=", "XDG_RUNTIME_DIR=" + s.home, "PATH=" + h.Path(s.t, "e2e/deploy/testdata") + ":" + os.Getenv("PATH"),
		}, env...),
	}.Start(s.t)
}

func (s session) service(args ...string) *h.Process {
	return s.run(nil, append([]string{h.Binary(s.t, "broker"), "service"}, args...)...)
}

func (s session) units() []string { return h.Entries(s.home + "/.config/systemd/user") }

func TestServiceAtLogin(t *testing.T) {
	t.Parallel()
	s, addr := session{t, h.TempDir(t)}, h.Loopback(h.FreePort(t))
	install := []string{"install", "--listen", addr, "--http-listen", h.Loopback(h.FreePort(t))}
	s.service("status").Fails("not installed")
	s.run([]string{"NO_BUS=1"}, append([]string{h.Binary(t, "broker"), "service"}, install...)...).Fails("cannot install")
	h.Equal(t, "the units after a failure", len(s.units()), 0)

	h.Check(t, os.WriteFile(s.home+"/my broker.yaml", []byte("max-leases: 3"), 0o600))
	installing := s.service(append(install, "--config", "my broker.yaml")...)
	t.Cleanup(func() { s.service("uninstall").Wait() })
	h.Contains(t, "what install says", installing.Succeeds(), addr)
	h.Contains(t, "the status", s.service("status").Succeeds(), "running")
	h.Contains(t, "the broker's status", start(t, h.Binary(t, "brokerctl"), "--addr", addr, "status", "-o", "json").Succeeds(), `"maxLeases": 3`)
	s.service(install...).Fails("installed already")
	s.service("uninstall").Succeeds()
	h.Equal(t, "the units after uninstall", len(s.units()), 0)
	h.Contains(t, "the broker's log", read(t, s.home, "log"), "msg=stopping")
	s.service("uninstall").Fails("not installed")

	// This broker cannot start, which install must tell. systemd itself says how it reads the flags.
	s.service(append(install, "--browser-path", `/no such/100%h "{{Name}}" \n $HOME`)...).Fails("does not answer", "journalctl")
	s.service("status").Fails("not running")
	h.Contains(t, "the unit", read(t, s.units()[0]), "WantedBy=default.target")
	verify := []string{"systemd-analyze", "--user", "verify", "--recursive-errors=no", s.units()[0]}
	quiet := s.run(nil, verify...)
	h.Equal(t, "systemd's complaints", quiet.Succeeds()+quiet.Stderr(), "")
	h.Contains(t, "the unit as systemd reads it", s.run([]string{"SYSTEMD_LOG_LEVEL=debug"}, verify...).Succeeds(),
		`--browser-path "/no such/100%h \"{{Name}}\" \\n \$\$HOME"`, "TimeoutStopSec: 5min 30s")
}
