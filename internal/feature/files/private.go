package files

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// HidePrivate keeps file: URLs, where the operator allows them, from the broker's own files and from other browsers'.
// The kernel cannot: it has no way to allow a folder but for a part, and also what is made there later.
func HidePrivate(private []string) pool.Feature {
	hidden := []string{"/proc", "/dev"}
	for _, path := range private {
		hidden = append(hidden, confine.Resolve(path))
	}
	judge := func(session cdp.Session, paused *envelope.Object) {
		params := cdp.Params{"requestId": paused.String("requestId")}
		if isPrivate(paused.Object("request").String("url"), hidden) {
			params["errorReason"] = "AccessDenied"
			session.Post("Fetch.failRequest", params, nil)
		} else {
			session.Post("Fetch.continueRequest", params, nil)
		}
	}
	return pool.Feature{Connected: func(ctx context.Context, browser *pool.Browser) error {
		if !browser.Launched() {
			return nil
		}
		session, err := browser.Listen(ctx, func(session cdp.Session, m envelope.Message) {
			if m.Method == "Fetch.requestPaused" {
				go judge(session, envelope.ParseObject(m.Params)) // it reads the disk
			}
		})
		if err != nil {
			return err
		}
		return session.Call(ctx, "Fetch.enable", filePattern, nil)
	}}
}

func isPrivate(address string, hidden []string) bool {
	_, rest, _ := strings.Cut(strings.TrimPrefix(address, "file://"), "/")
	rest, _, _ = strings.Cut(rest, "?")
	path := "/" + filestream.Unescape(rest)
	resolved := confine.Resolve(path)
	return scratch.Contains(resolved) || slices.ContainsFunc(hidden, func(dir string) bool {
		return confine.Within(filepath.Clean(path), dir) || confine.Within(resolved, dir)
	})
}
