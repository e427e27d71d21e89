package standin

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// arguments is a Chrome command line, with the parts picked out that concern the worker's machine.
type arguments struct {
	flags []string // for the broker
	pages []string

	pipe, headless, noWindow bool
	port, address            string
	dataDir                  string
	query                    string // --version or --product-version
}

func parseArguments(args []string) (a arguments) {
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
			a.headless = true
		case "--no-startup-window":
			a.noWindow = true
		case "--remote-debugging-pipe":
			a.pipe = true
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

// leaseFlags make a headless browser as like a headed one as can be, if that is what was asked for.
func (a arguments) leaseFlags() []string {
	if a.headless {
		return a.flags
	}
	return append([]string{launchflags.Mouse}, a.flags...)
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
	return !a.noWindow && slices.ContainsFunc(a.pages, func(page string) bool { return page != blankPage && page != "data:," })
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
