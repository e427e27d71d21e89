package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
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
	Env      map[string]string // by which it finds browsers, ffmpeg and its state
	StopTime time.Duration
}

func thisProgram(args []string, stopTime time.Duration) (program, error) {
	path, pathErr := os.Executable()
	dir, dirErr := os.Getwd()
	p := program{Path: path, Args: args, Dir: dir, Env: map[string]string{}, StopTime: stopTime}
	texts := slices.Concat(args, []string{path, dir})
	for _, name := range []string{"PATH", "XDG_STATE_HOME"} {
		if value := os.Getenv(name); value != "" {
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
	file   string // that Install writes, if any
}

// discard follows a failed Install, whose file would be in the way of the next.
func (s loginService) discard() {
	if s.file != "" {
		_ = os.Remove(s.file)
	}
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
		s.file = filepath.Join(home, ".config", "systemd", "user", serviceName+".service")
		s.serviceManager, err = userService("SystemdScript", systemdUnit(p))
	case "darwin-launchd":
		s.system, s.log = "launchd", filepath.Join(home, "Library", "Logs", serviceName+".log")
		s.serviceManager, err = userService("LaunchdConfig", launchdAgent(p, s.log))
	case "windows-service":
		s.system, s.log, s.serviceManager = "the Task Scheduler", "the broker's window", logonTask{p}
	default:
		err = errors.New("this system does not run systemd, which a service at login needs: " +
			"start the broker from your session's autostart instead")
	}
	return s, err
}

// userService hands the library a finished file, since its own neither wait for a drain nor, for systemd, quote
// arguments or start at login. The file goes in as a value, because a template would read braces in it.
func userService(templateOption, file string) (serviceManager, error) {
	return service.New(nil, &service.Config{
		Name: serviceName, Arguments: []string{file},
		Option: service.KeyValue{"UserService": true, templateOption: "{{range Arguments}}{{.}}{{end}}"},
	})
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
