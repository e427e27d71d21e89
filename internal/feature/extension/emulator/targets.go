package emulator

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// target is the browser, a tab, a page, a frame or a worker. Each lies below the one before.
type target struct {
	browser  *Browser
	id, kind string
	info     *envelope.Object
	address  string // of its real session; the browser and tabs have none
	parent   *target
	children []*target
	sessions []*session
	paused   bool // Chrome holds it until it is resumed
	window   int  // of a page, once a session has asked

	settings      map[string][]*hold // oldest first
	shelves       map[string]*shelf
	requests      map[string]*request
	screencast    int // the number that Chrome gave the running one
	unackedFrames int // which Chrome waits to have acknowledged
}

func newID() string {
	id := make([]byte, 16)
	_, _ = rand.Read(id)
	return fmt.Sprintf("%X", id)
}

func madeUpInfo(kind string) *envelope.Object {
	return envelope.ParseObject(envelope.Marshal(cdp.Params{
		"targetId": newID(), "type": kind, "title": "", "url": "", "attached": true, "canAccessOpener": false,
	}))
}

func (b *Browser) addTarget(parent *target, address string, info *envelope.Object) *target {
	t := &target{
		browser: b, id: info.String("targetId"), kind: info.String("type"), info: info, address: address, parent: parent,
		settings: map[string][]*hold{}, shelves: map[string]*shelf{}, requests: map[string]*request{},
	}
	b.targets[t.id] = t
	if parent != nil {
		parent.children = append(parent.children, t)
		b.announce("Target.targetCreated", t.described())
	}
	if address != "" {
		b.addresses[address] = t
		// Always on, so that a session that asks later finds the frames and workers known.
		t.post("Target.setAutoAttach", cdp.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}, nil)
	}
	return t
}

func (t *target) post(method string, params any, done cdp.Handler) {
	t.browser.link.Post(t.address, method, params, done)
}

func (t *target) described() cdp.Params { return cdp.Params{"targetInfo": t.info} }

func (b *Browser) announce(method string, params any) {
	if b.discover {
		b.sessions[""].emit(method, envelope.Marshal(params))
	}
}

// page is the page that a target belongs to. The browser has none.
func (t *target) page() *target {
	if t.kind == "tab" {
		return t.children[0]
	}
	for t.parent != nil && t.parent.kind != "tab" {
		t = t.parent
	}
	if t.parent == nil {
		return nil
	}
	return t
}

// below lists what lies below a target, parents first.
func (t *target) below() (all []*target) {
	for _, child := range t.children {
		all = append(append(all, child), child.below()...)
	}
	return all
}

func (t *target) destroy() {
	b := t.browser
	for _, child := range slices.Clone(t.children) {
		child.destroy()
	}
	clear(t.settings) // there is nothing left to undo
	for _, s := range slices.Clone(t.sessions) {
		clear(s.possessions)
		s.detach()
	}
	t.parent.children = remove(t.parent.children, t)
	delete(b.targets, t.id)
	if t.address != "" {
		delete(b.addresses, t.address)
		b.link.Abandon(t.address)
	}
	b.announce("Target.targetDestroyed", cdp.Params{"targetId": t.id})
}

func remove[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

// attachment is the parameters of Target.attachedToTarget and detachedFromTarget.
type attachment struct {
	SessionID          string
	TargetInfo         json.RawMessage
	WaitingForDebugger bool
}

func (t *target) event(m envelope.Message) {
	switch m.Method {
	case "Target.attachedToTarget":
		t.addChild(envelope.Read[attachment](m.Params))
	case "Target.detachedFromTarget":
		if child := t.browser.addresses[t.childAddress(envelope.Read[attachment](m.Params))]; child != nil {
			child.destroy()
		}
	case "Inspector.targetCrashed":
		t.distribute(m)
		t.browser.announce("Target.targetCrashed", cdp.Params{"targetId": t.id, "status": "crashed", "errorCode": 0})
	case "Page.frameNavigated":
		t.refresh(nil)
		t.distribute(m)
	case "Page.screencastFrame":
		t.screencastFrame(m.Params)
	case "Fetch.requestPaused", "Fetch.authRequired":
		t.requestPaused(m)
	default:
		t.distribute(m)
	}
}

func (t *target) childAddress(a attachment) string { return t.page().address + "/" + a.SessionID }

func (t *target) addChild(a attachment) {
	info := envelope.ParseObject(a.TargetInfo)
	if old := t.browser.targets[info.String("targetId")]; old != nil {
		old.destroy() // a frame that has changed its process
	}
	info.Set("browserContextId", t.info.String("browserContextId"))
	child := t.browser.addTarget(t, t.childAddress(a), info)
	child.paused = a.WaitingForDebugger
	for _, s := range t.sessions {
		s.autoAttachTo(child)
	}
	child.startIfReady()
}

// refresh asks for a document's title and URL, of whose changes Chrome does not tell an extension's session.
func (t *target) refresh(done func()) {
	t.post("Target.getTargetInfo", nil, func(m envelope.Message) {
		if m.Error == nil {
			fresh := envelope.ParseObject(m.Result).Object("targetInfo")
			t.update(fresh)
			if t.parent.kind == "tab" {
				t.parent.update(fresh)
			}
		}
		if done != nil {
			done()
		}
	})
}

func (t *target) update(fresh *envelope.Object) {
	before := t.info.Bytes()
	t.info.Set("title", fresh.String("title"))
	t.info.Set("url", fresh.String("url"))
	if !bytes.Equal(before, t.info.Bytes()) {
		t.browser.announce("Target.targetInfoChanged", t.described())
	}
}

// refreshAll calls done when the documents among the targets are up to date.
func refreshAll(targets []*target, done func()) {
	left := 1
	finish := func() {
		left--
		if left == 0 {
			done()
		}
	}
	for _, t := range targets {
		if t.kind == "page" || t.kind == "iframe" {
			left++
			t.refresh(finish)
		}
	}
	finish()
}

var errNoTarget = envelope.Errorf(envelope.CodeInvalidParams, "No target with given id found")

// named is the target that a command's targetId names, by default its session's.
func (c *command) named() (*target, error) {
	if !c.params.Has("targetId") {
		return c.target, nil
	}
	if t := c.browser.targets[c.params.String("targetId")]; t != nil {
		return t, nil
	}
	return nil, errNoTarget
}

func getTargetInfo(c *command) error {
	t, err := c.named()
	if err == nil {
		refreshAll([]*target{t}, func() { _ = c.answer(t.described()) })
	}
	return err
}

func getTargets(c *command) error {
	wanted := cdp.ReadFilter(c.params)
	refreshAll(c.browser.self.below(), func() {
		infos := []*envelope.Object{}
		for _, t := range c.browser.self.below() {
			if wanted.Allows(t.kind) {
				infos = append(infos, t.info)
			}
		}
		_ = c.answer(cdp.Params{"targetInfos": infos})
	})
	return nil
}

// setDiscoverTargets tells of every kind of target. The broker asks so once, and emulates the rest for its clients.
func setDiscoverTargets(c *command) error {
	b := c.browser
	if c.session.parent != nil || b.discover {
		return unavailable(c)
	}
	b.discover = true
	for _, t := range b.self.below() {
		b.announce("Target.targetCreated", t.described())
	}
	return c.answer(nil)
}
