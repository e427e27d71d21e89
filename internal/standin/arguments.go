package standin

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// arguments is a Chrome command line, with the parts picked out that concern the worker's machine.
type arguments struct {
	flags []string // for the broker
	pages []string

	pipe, headless, noWindow bool
	port, address            string
	dataDir                  string
	handles                  string            // of the pipes, on Windows
	query                    string            // --version or --product-version
	headlessMode             string            // the value of --headless
	forPerson                bool              // it opens a window that is of use only if someone sees it
	commands                 map[string]string // --dump-dom and its like, with their values
}

// playwrightsWindow is the page with which Playwright opens its UI mode, its Inspector and its trace viewer.
const playwrightsWindow = "data:text/html,"

func parseArguments(args []string) (a arguments) {
	a.commands = map[string]string{}
	for i, arg := range args {
		switch name, value := launchflags.Split(arg); name {
		case "":
			if arg == "--" {
				a.pages = append(a.pages, args[i+1:]...)
				return a
			}
			if strings.TrimSpace(arg) != "" {
				a.pages = append(a.pages, arg)
			}
		case "--headless":
			a.headless, a.headlessMode = true, value
		case "--app":
			a.pages, a.forPerson = append(a.pages, value), a.forPerson || value == playwrightsWindow
		case "--auto-open-devtools-for-tabs":
			a.forPerson = true
		case dumpDOM, screenshot, printToPDF, timeLimit, virtualTime, noHeader, oldNoHeader, noTags:
			a.commands[name] = value
		case launchflags.NoWindow:
			a.noWindow, a.flags = true, append(a.flags, name)
		case "--remote-debugging-pipe":
			a.pipe = true
		case "--remote-debugging-io-pipes":
			a.handles = value
		case "--remote-debugging-port":
			a.port = value
		case "--remote-debugging-address":
			a.address = value
		case "--user-data-dir":
			a.dataDir = value
		case "--version", "--product-version":
			a.query = name
		default:
			a.flags = append(a.flags, launchflags.Join(name, value))
		}
	}
	return a
}

// leaseFlags make a headless browser as like a headed one as can be, if that is what was asked for. Paths become what
// Chrome would make of them in dir.
func (a arguments) leaseFlags(dir string) (flags []string) {
	if !a.headless {
		flags = append(flags, launchflags.Mouse)
	}
	if a.hasCommand() {
		flags = append(flags, "--mute-audio") // with no flag of its own, it would get a browser that hides scrollbars
	}
	for _, flag := range a.flags {
		for _, named := range launchflags.FileFlags([]string{flag}) {
			for i, path := range named.Paths {
				named.Paths[i] = confine.Resolve(absolute(path, dir))
			}
			flag = named.String()
		}
		flags = append(flags, flag)
	}
	return flags
}

// choosesProxy reports whether Chrome would go by its flags, and not by its environment.
func (a arguments) choosesProxy() bool {
	return slices.ContainsFunc(a.flags, func(flag string) bool {
		name, _ := launchflags.Split(flag)
		return slices.Contains(strings.Fields("--proxy-server --no-proxy-server --proxy-pac-url --proxy-auto-detect"), name)
	})
}

// kind is the browser that a client means by launching the stand-in of that name.
func (a arguments) kind(name string) string {
	switch {
	case name == shellName, a.headlessMode == "old":
		return builds.Shell
	case name == puppeteersName && a.headless && a.headlessMode == "": // for full Chrome it passes --headless=new
		return builds.Shell
	case name == edgeName:
		return builds.Edge
	}
	return builds.Chrome
}

const blankPage = "about:blank"

// startPages are the URLs that Chrome would open. Files are looked for in dir.
func (a arguments) startPages(dir string) (urls []string) {
	if a.noWindow {
		return nil
	}
	if len(a.pages) == 0 {
		return []string{blankPage}
	}
	for _, page := range a.pages {
		urls = append(urls, pageURL(page, dir))
	}
	return urls
}

// opensSite reports whether the launch is of use to a client that never connects.
func (a arguments) opensSite() bool {
	isSite := func(page string) bool { return page != blankPage && page != "data:," }
	return !a.noWindow && slices.ContainsFunc(a.pages, isSite)
}

var (
	hasScheme   = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+:`)
	hostAndPort = regexp.MustCompile(`^[^:/]+:[0-9]+($|[/?#])`)
)

func pageURL(page, dir string) string {
	if hasScheme.MatchString(page) && !hostAndPort.MatchString(page) {
		return page
	}
	path := absolute(page, dir)
	if exists(path) || filepath.IsAbs(page) {
		return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
	}
	return "http://" + page
}

func absolute(path, dir string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
