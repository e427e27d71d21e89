package fakebrowser

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

type page struct{ id, context, opener string }

func (p *page) info() string {
	if p == nil {
		return `{"targetId":"browser","type":"browser"}`
	}
	const info = `{"targetId":%q,"type":"page","url":"about:blank","browserContextId":%q,"openerId":%q}`
	return fmt.Sprintf(info, p.id, p.context, p.opener)
}

type session struct {
	id     string
	parent *session
	page   *page // nil for a browser session

	discovers, autoAttaches bool
	unasked, waiting        bool
}

func refusal(text string) json.RawMessage {
	return envelope.Marshal(envelope.Errorf(envelope.CodeServer, "%s", text))
}

func result(format string, args ...any) envelope.Message {
	return envelope.Message{Result: fmt.Appendf(nil, format, args...)}
}

func find[T any](all []*T, is func(*T) bool) *T {
	if i := slices.IndexFunc(all, is); i >= 0 {
		return all[i]
	}
	return nil
}

func (b *browser) context(id string) *browserContext {
	return find(b.contexts, func(c *browserContext) bool { return c.id == id })
}

func (b *browser) page(id string) *page {
	return find(b.pages, func(p *page) bool { return p.id == id })
}

func (b *browser) emit(to *session, method, format string, args ...any) {
	b.send(envelope.Message{Method: method, SessionID: to.id, Params: fmt.Appendf(nil, format, args...)})
}

func (b *browser) run(command envelope.Command, params *envelope.Object) envelope.Message {
	on := find(b.sessions, func(s *session) bool { return s.id == command.SessionID })
	if on == nil {
		return envelope.Message{Error: envelope.Marshal(cdp.NoSession)}
	}
	contextID, targetID := params.String("browserContextId"), params.String("targetId")
	named := b.page(targetID)
	if contextID != "" && b.context(contextID) == nil || targetID != "" && named == nil {
		return envelope.Message{Error: refusal("no such context or target")}
	}
	switch command.Method {
	case "Browser.getVersion":
		return result(`{"product":"HeadlessChrome/999.0.0.0"}`)
	case "Target.getTargetInfo":
		return result(`{"targetInfo":%s}`, named.info())
	case "Target.getTargets":
		infos := []json.RawMessage{}
		for _, p := range b.pages {
			infos = append(infos, json.RawMessage(p.info()))
		}
		return result(`{"targetInfos":%s}`, envelope.Marshal(infos))
	case "Target.getBrowserContexts":
		ids := []string{}
		for _, c := range b.contexts {
			ids = append(ids, c.id)
		}
		return result(`{"browserContextIds":%s}`, envelope.Marshal(ids))
	case "Target.createBrowserContext":
		id := b.host.newID()
		b.contexts = append(b.contexts, &browserContext{id: id, proxy: params.String("proxyServer")})
		return result(`{"browserContextId":%q}`, id)
	case "Target.disposeBrowserContext":
		b.contexts = slices.DeleteFunc(b.contexts, func(c *browserContext) bool { return c.id == contextID })
		b.closePages(func(p *page) bool { return p.context == contextID })
	case "Target.createTarget":
		return result(`{"targetId":%q}`, b.openPage(cmp.Or(contextID, OwnersContext), "").id)
	case "Target.closeTarget":
		b.closePages(func(p *page) bool { return p == named })
	case "Target.attachToTarget", "Target.attachToBrowserTarget":
		return result(`{"sessionId":%q}`, b.attach(&session{parent: on, page: named}).id)
	case "Target.detachFromTarget":
		id := params.String("sessionId")
		b.detach(func(s *session) bool { return s.parent == on && s.id == id })
	case "Target.setDiscoverTargets":
		on.discovers = true
		for _, p := range b.pages {
			b.emit(on, "Target.targetCreated", `{"targetInfo":%s}`, p.info())
		}
	case "Target.setAutoAttach":
		b.setAutoAttach(on, params)
	case "Runtime.runIfWaitingForDebugger":
		on.waiting = false
	default:
		if on.page != nil {
			return b.runOnPage(on.page, command.Method, params)
		}
	}
	return result(`{}`)
}

func (b *browser) setAutoAttach(on *session, params *envelope.Object) {
	coversPages := slices.ContainsFunc(params.Objects("filter"), func(o *envelope.Object) bool { return !o.Has("type") })
	was := on.autoAttaches
	on.autoAttaches = on.page == nil && params.Bool("autoAttach") && coversPages
	if !on.autoAttaches {
		b.detach(func(s *session) bool { return s.parent == on && s.unasked })
	}
	if on.autoAttaches && !was {
		for _, p := range b.pages {
			b.attach(&session{parent: on, page: p, unasked: true})
		}
	}
}

func (b *browser) openPage(contextID, opener string) *page {
	p := &page{b.host.newID(), contextID, opener}
	b.pages = append(b.pages, p)
	for _, s := range slices.Clone(b.sessions) {
		if s.discovers {
			b.emit(s, "Target.targetCreated", `{"targetInfo":%s}`, p.info())
		}
		if s.autoAttaches {
			b.attach(&session{parent: s, page: p, unasked: true, waiting: true})
		}
	}
	return p
}

func (b *browser) closePages(which func(*page) bool) {
	for _, p := range b.pages {
		if which(p) {
			b.detach(func(s *session) bool { return s.page == p })
			b.emit(b.sessions[0], "Target.targetDestroyed", `{"targetId":%q}`, p.id)
		}
	}
	b.pages = slices.DeleteFunc(b.pages, which)
}

func (b *browser) attach(s *session) *session {
	s.id = "session-" + b.host.newID()
	b.sessions = append(b.sessions, s)
	b.emit(s.parent, "Target.attachedToTarget", `{"sessionId":%q,"targetInfo":%s,"waitingForDebugger":%t}`,
		s.id, s.page.info(), s.waiting)
	return s
}

// detach ends sessions, and in silence those below them.
func (b *browser) detach(which func(*session) bool) {
	for _, s := range b.sessions {
		if which(s) {
			b.emit(s.parent, "Target.detachedFromTarget", `{"sessionId":%q}`, s.id)
		}
	}
	b.sessions = slices.DeleteFunc(b.sessions, func(s *session) bool {
		for ; s != nil; s = s.parent {
			if which(s) {
				return true
			}
		}
		return false
	})
}
