package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kardianos/service"
)

// serviceName differs from that of the unit in deploy/, which is for a shared host.
const serviceName = "browserbroker"

// program is the broker that a service starts.
type program struct {
	Path     string
	Args     []string
	Dir      string            // so that relative paths keep their meaning
	Env      map[string]string // those of serviceVariables that are set
	StopTime time.Duration
}

// serviceVariables matches the names of those that the broker, its libraries or its browsers read.
var serviceVariables = regexp.MustCompile(`^((?i:(https?|all|no)_proxy)|PATH|TMPDIR|TZ|LANG|LANGUAGE|LC_[A-Z]+|` +
	`XDG_(STATE|CONFIG|DATA|CACHE)_HOME|SSL_CERT_(FILE|DIR)|FONTCONFIG_(FILE|PATH)|LD_LIBRARY_PATH|LD_PRELOAD|` +
	`CHROME_CONFIG_HOME|PLAYWRIGHT_BROWSERS_PATH|PUPPETEER_CACHE_DIR|GOMAXPROCS|GOMEMLIMIT|GOGC)$`)

func thisProgram(args []string, stopTime time.Duration) (program, error) {
	path, pathErr := os.Executable()
	dir, dirErr := os.Getwd()
	p := program{Path: path, Args: args, Dir: dir, Env: map[string]string{}, StopTime: stopTime}
	texts := slices.Concat(args, []string{path, dir})
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value != "" && serviceVariables.MatchString(name) {
			p.Env[name], texts = value, append(texts, value)
		}
	}
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return p, fmt.Errorf("a service's file cannot hold %q: it has a control character, or is not UTF-8", text)
		}
	}
	return p, errors.Join(pathErr, dirErr)
}

// serviceManager is the part of service.Service that is used.
type serviceManager interface {
	Install() error
	Start() error
	Status() (service.Status, error)
	Stop() error
	Uninstall() error
}

// loginService is the broker's service with the user's own service manager.
type loginService struct {
	serviceManager
	system string
	log    string // where to read it
	// lacksVariables says that the system cannot give it the program's.
	lacksVariables bool
}

// newLoginService needs a program only for Install.
func newLoginService(p program) (s loginService, err error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return s, err
	}
	switch service.Platform() {
	case "linux-systemd":
		s.system, s.log = "systemd", "journalctl --user --unit "+serviceName
		s.serviceManager = systemdUnitFile{p, filepath.Join(home, ".config", "systemd", "user", systemdName)}
	case "darwin-launchd":
		s.system, s.log = "launchd", filepath.Join(home, "Library", "Logs", serviceName+".log")
		s.serviceManager, err = newLaunchAgent(p, home, s.log)
	case "windows-service":
		s.system, s.log, s.serviceManager = "the Task Scheduler", "the broker's window", logonTask{p}
		s.lacksVariables = true
	default:
		err = errors.New("this system does not run systemd, which a service at login needs: " +
			"start the broker from your session's autostart instead")
	}
	return s, err
}

// launchAgent is for macOS.
type launchAgent struct {
	service.Service
	file string
}

// newLaunchAgent hands the library a finished file, since its own does not wait for a drain. The file goes in as a
// value, because a template would read braces in it.
func newLaunchAgent(p program, home, log string) (launchAgent, error) {
	s, err := service.New(nil, &service.Config{
		Name: serviceName, Arguments: []string{launchdAgent(p, log)},
		Option: service.KeyValue{"UserService": true, "LaunchdConfig": "{{range Arguments}}{{.}}{{end}}"},
	})
	return launchAgent{s, filepath.Join(home, "Library", "LaunchAgents", serviceName+".plist")}, err
}

// Install keeps the file private, since a proxy's variable may hold a password.
func (a launchAgent) Install() error { return cmp.Or(a.Service.Install(), os.Chmod(a.file, 0o600)) }

// Stop lets the broker drain first, for which launchd itself may wait only a minute.
func (a launchAgent) Stop() error {
	if exec.Command("launchctl", "kill", "SIGTERM", fmt.Sprintf("gui/%d/%s", os.Getuid(), serviceName)).Run() == nil {
		for status, _ := a.Status(); status == service.StatusRunning; status, _ = a.Status() {
			time.Sleep(250 * time.Millisecond)
		}
	}
	return a.Service.Stop()
}

// logonTask is for Windows, whose services belong to no user, and so would find neither one's Chrome nor one's state.
type logonTask struct{ program program }

func (t logonTask) Install() error {
	who, err := user.Current()
	if err != nil {
		return err
	}
	definition, err := taskDefinition(t.program, who.Username)
	if err != nil {
		return err
	}
	return t.do("Register", `-Xml $env:TASK_XML`, "TASK_XML="+definition)
}

func (t logonTask) Start() error     { return t.do("Start", "") }
func (t logonTask) Stop() error      { return t.do("Stop", "") }
func (t logonTask) Uninstall() error { return t.do("Unregister", "-Confirm:$false") }

func (logonTask) Status() (service.Status, error) {
	state, err := powerShell("(Get-ScheduledTask | Where-Object TaskName -eq " + serviceName + ").State")
	switch {
	case err != nil:
		return service.StatusUnknown, err
	case state == "":
		return service.StatusUnknown, service.ErrNotInstalled
	case state == "Running":
		return service.StatusRunning, nil
	}
	return service.StatusStopped, nil
}

func (logonTask) do(verb, parameters string, env ...string) error {
	_, err := powerShell(fmt.Sprintf("%s-ScheduledTask -TaskName %s %s", verb, serviceName, parameters), env...)
	return err
}

func powerShell(script string, env ...string) (string, error) {
	command := exec.Command("powershell", "-NoProfile", "-NonInteractive", "-Command", script)
	command.Env = append(os.Environ(), env...)
	out, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %.300s", err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
