package attach

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
)

const (
	portFile = "DevToolsActivePort"
	// probeLimit keeps whatever now has a stale file's port from holding up the search.
	probeLimit = 5 * time.Second
)

// auto is the Source that looks for a running browser of this user's.
type auto struct {
	profiles []profile
	log      *slog.Logger
}

func (a *auto) String() string { return "auto" }

func (a *auto) Open(ctx context.Context) (*Browser, error) {
	var looked strings.Builder
	for _, p := range a.latestFirst() {
		browser, err := a.open(ctx, p)
		switch {
		case err == nil:
			a.log.Info("found a running browser", "browser", p.browser, "profile", p.dir)
			return browser, nil
		case errors.Is(err, errDenied) || ctx.Err() != nil:
			return nil, fmt.Errorf("cannot attach to %s in %s: %w", p.browser, p.dir, err)
		case errors.Is(err, fs.ErrNotExist):
			fmt.Fprintf(&looked, "\n  %s", p.dir)
		default:
			a.log.Debug("skipped a stale "+portFile, "profile", p.dir, "error", err)
			fmt.Fprintf(&looked, "\n  %s (stale: %v)", p.dir, err)
		}
	}
	return nil, fmt.Errorf("found no running browser with remote debugging on. Switch it on at "+
		"chrome://inspect/#remote-debugging (Chrome 144 or later), or start a browser with --remote-debugging-port=9222 "+
		"and a --user-data-dir, and use --attach 9222. Looked for %s in:%s", portFile, &looked)
}

// latestFirst orders the profiles by when their browsers started. Of files that name one port, only the latest can be
// true.
func (a *auto) latestFirst() []profile {
	started := map[profile]time.Time{}
	for _, p := range a.profiles {
		if info, err := os.Stat(filepath.Join(p.dir, portFile)); err == nil {
			started[p] = info.ModTime()
		}
	}
	return slices.SortedStableFunc(slices.Values(a.profiles), func(p, q profile) int {
		return started[q].Compare(started[p])
	})
}

func (a *auto) open(ctx context.Context, p profile) (*Browser, error) {
	recorded, err := readPortFile(filepath.Join(p.dir, portFile))
	if err != nil {
		return nil, err
	}
	e := &endpoint{url: &url.URL{Scheme: "http", Host: recorded.Host}, log: a.log}
	probe, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	found, err := e.web.discover(probe, e.url)
	if err != nil {
		return nil, err
	}
	sockets := []*url.URL{recorded}
	if found.absent {
		sockets = append(sockets, under(withScheme(e.url, "ws"), browserPath))
	} else if found.advertised == nil || found.advertised.Path != recorded.Path {
		return nil, fmt.Errorf("another program or browser now has port %s", recorded.Port())
	}
	s, err := e.openFirst(ctx, found.absent, sockets...)
	if err != nil {
		return nil, err
	}
	browser, err := greet(ctx, s, BackendCDP)
	if err != nil {
		return nil, err
	}
	browser.Name = fmt.Sprintf("%s at %s", p.browser, recorded.Host)
	return browser, nil
}

// readPortFile returns the WebSocket that a browser recorded when it started.
func readPortFile(path string) (*url.URL, error) {
	data, err := smallfile.Read(path, smallfile.Settings)
	if err != nil {
		return nil, err
	}
	lines := strings.Fields(string(data))
	if len(lines) == 2 && strings.HasPrefix(lines[1], browserPath) {
		if port, err := strconv.ParseUint(lines[0], 10, 16); err == nil && port != 0 {
			return &url.URL{Scheme: "ws", Host: "127.0.0.1:" + lines[0], Path: lines[1]}, nil
		}
	}
	return nil, errors.New("the file does not hold a port and a path")
}
