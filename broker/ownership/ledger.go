// Package ownership is the ledger of who owns which context, target and CDP session. It does no browser I/O.
// What it does not list is the browser's owner's.
package ownership

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Info is the part of CDP's TargetInfo that decides ownership.
type Info struct {
	ID          string `json:"targetId"`
	Type        string `json:"type"`
	Subtype     string `json:"subtype"`
	URL         string `json:"url"`
	Context     string `json:"browserContextId"`
	Opener      string `json:"openerId"`
	Parent      string `json:"parentId"`
	ParentFrame string `json:"parentFrameId"`
}

// IsPage reports whether the target is a top-level document. Full Chrome calls a hidden one "other".
func (i Info) IsPage() bool { return (i.Type == "page" || i.Type == "other") && i.Subtype == "" }

// HasDocument reports whether the target is a page, or a frame in a process of its own.
func (i Info) HasDocument() bool { return i.IsPage() || i.Type == "iframe" }

// IsSharedWorker reports whether the target serves a whole context rather than one page.
func (i Info) IsSharedWorker() bool { return i.Type == "service_worker" || i.Type == "shared_worker" }

// isBrowsers reports whether the target is part of the browser, such as the pages that full Chrome builds its own
// windows from. They live in a lease's context, but their scripts have the browser's powers.
func (i Info) isBrowsers() bool {
	scheme, _, _ := strings.Cut(i.URL, ":")
	return i.Type == "browser" || i.Type == "browser_ui" || i.Type == "background_page" ||
		scheme == "chrome" || scheme == "chrome-untrusted" || scheme == "devtools"
}

// Ledger records the owners of contexts and targets. The zero O is nobody. It is not safe for concurrent use.
type Ledger[O comparable] struct {
	contexts holdings[O]
	targets  holdings[O]
	known    map[string]*entry
	openTab  *entry // the newest target, if that is a tab
}

type entry struct {
	Info
	twin *entry // a tab's page, or a page's tab
}

// NewLedger makes an empty ledger.
func NewLedger[O comparable]() *Ledger[O] {
	return &Ledger[O]{contexts: newHoldings[O](), targets: newHoldings[O](), known: map[string]*entry{}}
}

// SetContext gives a context to an owner, or to nobody. The targets that are in it stay whose they are.
func (l *Ledger[O]) SetContext(id string, owner O) { l.contexts.set(id, owner) }

// ContextOwner is who has a context.
func (l *Ledger[O]) ContextOwner(id string) O { return l.contexts.owners[id] }

// Contexts lists an owner's contexts, oldest first.
func (l *Ledger[O]) Contexts(owner O) []string { return l.contexts.of(owner) }

// TargetOwner is who has a target.
func (l *Ledger[O]) TargetOwner(id string) O { return l.targets.owners[id] }

// Targets lists an owner's targets, oldest first.
func (l *Ledger[O]) Targets(owner O) []string { return l.targets.of(owner) }

// Twin is a tab's page or a page's tab, if it has one.
func (l *Ledger[O]) Twin(id string) string {
	if e := l.known[id]; e != nil && e.twin != nil {
		return e.twin.ID
	}
	return ""
}

// Observe records a new target, and returns its owner if that follows from its context, its opener or its parent.
// The caller then claims it. A tab has no owner yet: it goes with its page.
func (l *Ledger[O]) Observe(info Info) (owner O) {
	e := &entry{Info: info}
	l.known[info.ID] = e
	// CDP does not say which page is a tab's, but Chrome makes the two in one step, the tab first.
	if tab := l.openTab; tab != nil && tab.Context == info.Context && info.Type != "tab" {
		tab.twin, e.twin = e, tab
	}
	l.openTab = nil
	if info.Type == "tab" {
		l.openTab = e
		return owner
	}
	if info.isBrowsers() {
		return owner
	}
	if found, ok := l.contexts.owners[info.Context]; ok {
		return found
	}
	if info.IsSharedWorker() {
		return owner
	}
	for _, relative := range []string{info.Opener, info.Parent, info.ParentFrame} {
		if found, ok := l.targets.owners[relative]; ok {
			return found
		}
	}
	return owner
}

// Claim gives a target and its twin to an owner, and returns those that it did not have yet, the tab first.
// Nobody gets a part of the browser.
func (l *Ledger[O]) Claim(id string, owner O) (claimed []string) {
	page := l.known[id]
	if page != nil && page.Type == "tab" {
		page = page.twin
	}
	if page == nil || page.isBrowsers() {
		return nil
	}
	for _, e := range []*entry{page.twin, page} {
		if e != nil && l.targets.owners[e.ID] != owner {
			l.targets.set(e.ID, owner)
			claimed = append(claimed, e.ID)
		}
	}
	return claimed
}

// Disown gives a target back to the browser's owner.
func (l *Ledger[O]) Disown(id string) {
	var nobody O
	l.targets.set(id, nobody)
}

// Rename gives a target that nobody has another id, or another id of its context.
func (l *Ledger[O]) Rename(old string, info Info) {
	e := l.known[old]
	delete(l.known, old)
	e.Info, l.known[info.ID] = info, e
}

// Forget drops a target that no longer exists.
func (l *Ledger[O]) Forget(id string) {
	l.Disown(id)
	if e := l.known[id]; e != nil && e.twin != nil {
		e.twin.twin = nil
	}
	if l.openTab == l.known[id] {
		l.openTab = nil
	}
	delete(l.known, id)
}

// holdings maps ids to owners and back, so that no lease's cost depends on how much the others have.
type holdings[O comparable] struct {
	owners map[string]O
	owned  map[O]map[string]uint64 // with the order of arrival
	serial uint64
}

func newHoldings[O comparable]() holdings[O] {
	return holdings[O]{owners: map[string]O{}, owned: map[O]map[string]uint64{}}
}

func (h *holdings[O]) set(id string, owner O) {
	if old, ok := h.owners[id]; ok {
		delete(h.owners, id)
		delete(h.owned[old], id)
		if len(h.owned[old]) == 0 {
			delete(h.owned, old)
		}
	}
	var nobody O
	if owner == nobody {
		return
	}
	if h.owned[owner] == nil {
		h.owned[owner] = map[string]uint64{}
	}
	h.serial++
	h.owners[id], h.owned[owner][id] = owner, h.serial
}

func (h *holdings[O]) of(owner O) []string {
	owned := h.owned[owner]
	return slices.SortedFunc(maps.Keys(owned), func(a, b string) int { return cmp.Compare(owned[a], owned[b]) })
}
