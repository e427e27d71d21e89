package scope

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// These rules keep a lease away from the browser's host: its files, its own pages and its clipboard.

var (
	// Chrome skips more before a URL than this does, so what passes is read alike by both.
	webURL    = regexp.MustCompile(`^(?i)[ \t\r\n]*((view-source:)?https?:|data:|blob:|about:(blank|srcdoc)($|[?#]))`)
	fileURL   = regexp.MustCompile(`^(?i)[ \t\r\n]*file:`)
	urlScheme = regexp.MustCompile(`^[ \t\r\n]*[a-zA-Z][a-zA-Z0-9+.-]{0,40}:`)
	// These act on the page's own renderer, and load nothing.
	debugURL = regexp.MustCompile(`^(chrome://(crash|kill|hang|shorthang|badcastcrash)/?$|javascript:)`)
	// A script in one of Chrome's pages can go on to any other, so even these need a browser of the lease's own.
	ownURL = regexp.MustCompile(`^(chrome-extension://|chrome://(terms|credits|dino|blank|newtab|new-tab-page|gpu|` +
		`settings|history|downloads|extensions|bookmarks|histograms|tracing|` +
		`(webrtc|media|serviceworker|process)-internals)($|[/?#]))`)
)

// toWeb is the rule for a command with a url to fetch.
func toWeb(c *Command) error { return c.checkURL(c.Params.String("url")) }

// toPage is the rule for a command with a url to show.
func toPage(c *Command) error {
	switch url := c.Params.String("url"); {
	case debugURL.MatchString(url):
		return sparesOwner(c) // a borrowed tab may share its process with the owner's
	case ownURL.MatchString(url) && c.scope.options.Exclusive:
		return c.openFiles(nil) // to which those pages can link
	case ownURL.MatchString(url):
		return fmt.Errorf("%.100s would show what other leases do (net::ERR_ABORTED): take a lease with --exclusive", url)
	case fileURL.MatchString(url):
		return c.openFiles(errFileURL)
	}
	return toWeb(c)
}

var errFileURL = errors.New("file: URLs open the worker's disk, which this lease does not reach: " +
	"connect through brokerctl or the SDK, without --borrow, or serve the file over HTTP")

// openFiles makes file: URLs safe for the lease. It returns unable if no feature can.
func (c *Command) openFiles(unable error) error {
	if c.scope.options.Capabilities.FileURLs {
		return nil
	}
	for _, h := range c.scope.hooks {
		if h.OpenFiles != nil {
			c.scope.withLock(func() { c.scope.openedFiles = true }) // on the shelf, nobody would answer for the worker
			return h.OpenFiles(c.Context())
		}
	}
	return unable
}

func (c *Command) checkURL(url string) error {
	switch {
	case url == "" || webURL.MatchString(url) || fileURL.MatchString(url) && c.scope.options.Capabilities.FileURLs:
		return nil
	case urlScheme.MatchString(url):
		// With the error that Chrome gives for a scheme that it cannot load, which clients look for.
		return fmt.Errorf("%s URLs are refused here (net::ERR_ABORTED): they could reach the browser's host",
			strings.TrimSpace(urlScheme.FindString(url)))
	}
	return refusal("Cannot navigate to invalid URL")
}

var errNoFiles = errors.New("this lease cannot upload by path, since the browser does not see the worker's disk: " +
	"connect through brokerctl or the SDK to a browser on the broker's host, or send the file's contents")

func noUpload(c *Command) error {
	if len(c.Params.Strings("files")) > 0 || len(c.Params.Object("data").Strings("files")) > 0 {
		return errNoFiles
	}
	return nil
}

var errClipboard = errors.New("an attached browser's clipboard is its owner's, so a lease may not read it: " +
	"use a launched browser, or start the broker with --shared-clipboard")

func (c *Command) unlessClipboard(reads bool) error {
	if reads && !c.scope.options.Capabilities.Clipboard {
		return errClipboard
	}
	return nil
}

func grantPermissions(c *Command) error {
	return c.unlessClipboard(slices.Contains(c.Params.Strings("permissions"), "clipboardReadWrite"))
}

func setPermission(c *Command) error {
	permission := c.Params.Object("permission")
	name := permission.String("name")
	reads := name == "clipboard-read" || name == "clipboard-write" && permission.Bool("allowWithoutSanitization")
	return c.unlessClipboard(reads && c.Params.String("setting") == "granted")
}

// The modifier bits and Windows key codes of Input.dispatchKeyEvent.
const (
	modifierAlt, modifierCtrl, modifierMeta, modifierShift = 1, 2, 4, 8
	keyInsert, keyV                                        = 45, 86
)

// pageKeysOnly drops the native key code. With one, full Chrome takes a key for its own shortcuts, which open windows
// in the owner's profile, switch tabs or quit. Pages never see it.
func pageKeysOnly(c *Command) error {
	c.Params.Delete("nativeVirtualKeyCode")
	return nil
}

func noPaste(c *Command) error {
	pastes := slices.ContainsFunc(c.Params.Strings("commands"), func(command string) bool {
		return strings.HasPrefix(strings.ToLower(command), "paste")
	})
	if c.Params.String("type") != "keyUp" {
		modifiers, code := int(c.Params.Number("modifiers")), c.Params.Number("windowsVirtualKeyCode")
		pastes = pastes || c.Params.String("key") == "Paste" ||
			code == keyV && modifiers&(modifierCtrl|modifierMeta) != 0 && modifiers&modifierAlt == 0 ||
			code == keyInsert && modifiers&modifierShift != 0
	}
	return c.unlessClipboard(pastes)
}

const linkList = "text/uri-list"

// inertLink is a line that Chrome cannot take for a place on its host.
var inertLink = regexp.MustCompile(`^(?i)(mailto:|tel:|[^:/\\]*$)`)

// safeDrop is the rule for a drag event. What is dropped and not taken by the page, Chrome opens in a new tab: its
// link, or else its files. From a file: page the client could go on to the rest of the host's disk.
func safeDrop(c *Command) error {
	if c.Params.String("type") != "drop" {
		return nil
	}
	data := c.Params.Object("data")
	items := data.Objects("items")
	isLinks := func(item *envelope.Object) bool { return item.String("mimeType") == linkList }
	if len(data.Strings("files")) > 0 && c.openFiles(errFileURL) != nil {
		blank := envelope.ParseObject([]byte(`{"mimeType":"` + linkList + `","data":"` + blankURL + `"}`))
		data.Set("items", append(slices.DeleteFunc(items, isLinks), blank))
		c.Params.Set("data", data)
		return nil
	}
	for _, item := range items {
		if !isLinks(item) {
			continue
		}
		for link := range strings.FieldsFuncSeq(item.String("data"), func(r rune) bool { return r == '\r' || r == '\n' }) {
			err := c.checkURL(link)
			if fileURL.MatchString(link) {
				err = c.openFiles(errFileURL)
			}
			if err != nil && !inertLink.MatchString(link) {
				return err
			}
		}
	}
	return nil
}
