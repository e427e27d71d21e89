package profiles

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
)

// usage follows which context a lease used last, and whose localStorage each may have changed.
type usage struct {
	mu       sync.Mutex // also guards each used
	contexts map[string]*used
	last     *used
	sites    map[*scope.Watch]string // of each page's top document
}

// used is one context.
type used struct {
	id string
	// matters is set once it has shown a web page or had its storage changed. Clients make blank contexts unasked.
	matters bool
	// areas has those that its documents had. The value is a session that was last seen with one, or nil.
	areas map[storagestate.Area]*scope.Watch
}

// Commands by which a client uses a context.
var (
	driving = []string{
		"Page.navigate", "Page.reload", "Page.navigateToHistoryEntry", "Runtime.evaluate", "Runtime.callFunctionOn",
		"Input.dispatchKeyEvent", "Input.dispatchMouseEvent", "Input.dispatchTouchEvent", "Input.insertText",
	}
	changing = []string{
		"Storage.setCookies", "Storage.clearCookies", "Storage.clearDataForOrigin", "Storage.clearDataForStorageKey",
		"Network.setCookie", "Network.setCookies", "Network.deleteCookies", "Network.clearBrowserCookies",
		"Page.deleteCookie",
	}
)

func (u *usage) rules() map[string]scope.Rule {
	rules := map[string]scope.Rule{}
	for _, method := range driving {
		rules[method] = func(c *scope.Command) error {
			u.mu.Lock()
			defer u.mu.Unlock()
			u.use(u.of(c.ContextID))
			return nil
		}
	}
	for _, method := range changing {
		rules[method] = u.change
	}
	return rules
}

func (u *usage) change(c *scope.Command) error {
	area, named := areaOf(c.Params.String("origin") + c.Params.String("storageKey"))
	u.mu.Lock()
	defer u.mu.Unlock()
	in := u.of(c.ContextID)
	in.matters = true
	if named {
		in.areas[area] = nil
	}
	u.use(in)
	return nil
}

// lastUsed forgets the contexts that are closing, and returns the one that was used last, with a copy of its areas.
func (u *usage) lastUsed(closing []string) (*used, map[storagestate.Area]*scope.Watch) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, id := range closing {
		delete(u.contexts, id)
	}
	if u.last == nil {
		return nil, nil
	}
	return u.last, maps.Clone(u.last.areas)
}

func (u *usage) of(contextID string) *used {
	if u.contexts[contextID] == nil {
		u.contexts[contextID] = &used{id: contextID, areas: map[storagestate.Area]*scope.Watch{}}
	}
	return u.contexts[contextID]
}

func (u *usage) use(in *used) {
	if in.matters {
		u.last = in
	}
}

// siteOf is what Chrome partitions storage by. The frame must have a web origin.
func siteOf(f cdp.Frame) string {
	u, _ := url.Parse(f.SecurityOrigin)
	return u.Scheme + "://" + cmp.Or(f.DomainAndRegistry, strings.TrimSuffix(u.Host, ":"+u.Port()))
}

// watch follows the documents of a page or a frame.
func (u *usage) watch(w *scope.Watch) {
	if !w.Target.HasDocument() {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	in := u.of(w.Target.Context)
	w.OnEvent(func(m envelope.Message) {
		var navigated cdp.FrameTree
		if m.Method == "Page.frameNavigated" && json.Unmarshal(m.Params, &navigated) == nil {
			u.see(in, w, navigated)
		}
	})
	w.OnEnd(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.sites, w)
	})
	w.EnablePage()
	w.Post("Page.getFrameTree", nil, func(reply envelope.Message) {
		var result struct{ FrameTree cdp.FrameTree }
		if reply.Decode(&result) == nil {
			u.see(in, w, result.FrameTree)
		}
	})
}

func (u *usage) see(in *used, w *scope.Watch, tree cdp.FrameTree) {
	u.seeFrame(in, w, tree.Frame)
	for _, child := range tree.ChildFrames {
		u.see(in, w, child)
	}
}

func (u *usage) seeFrame(in *used, w *scope.Watch, frame cdp.Frame) {
	own, isWeb := areaOf(frame.SecurityOrigin)
	if !isWeb {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	// Later navigations may be the page's own doing, while the client works elsewhere.
	if !in.matters {
		in.matters, u.last = true, in
	}
	if frame.ParentID == "" {
		in.areas[own], u.sites[w] = w, siteOf(frame)
		return
	}
	topSite := u.sites[w.Top()]
	w.Post("Storage.getStorageKeyForFrame", cdp.Params{"frameId": frame.ID}, func(reply envelope.Message) {
		u.mu.Lock()
		defer u.mu.Unlock()
		area, ok := areaOf(envelope.ParseObject(reply.Result).String("storageKey"))
		if ok && area.Origin == own.Origin {
			in.areas[area] = w
			return
		}
		// The frame has moved on, and nothing tells whether this browser gave it a partition.
		in.areas[own] = w
		if topSite != "" && topSite != siteOf(frame) {
			in.areas[storagestate.Area{Origin: own.Origin, PartitionKey: topSite}] = nil
		}
	})
}

// areaOf reads an origin, or one of Chrome's storage keys: "ORIGIN/", with "^0SITE" after it in a cross-site frame.
// Other kinds of partition end with their page, or cannot be reached again.
func areaOf(key string) (area storagestate.Area, ok bool) {
	origin, partition, partitioned := strings.Cut(key, "^")
	area.Origin = strings.TrimSuffix(origin, "/")
	if partitioned {
		if area.PartitionKey, ok = strings.CutPrefix(partition, "0"); !ok || !isWebOrigin(area.PartitionKey) {
			return area, false
		}
	}
	return area, isWebOrigin(area.Origin)
}

func isWebOrigin(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && text == u.Scheme+"://"+u.Host
}

func storageKey(area storagestate.Area) string {
	if area.PartitionKey == "" {
		return area.Origin + "/"
	}
	return area.Origin + "/^0" + area.PartitionKey
}
