package scope

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/chrome/wipe"
)

// A page never loses an isolated world: Chrome gives each of its later documents a script context in it. Playwright names one
// anew for each page, so a page that is kept would pile them up. Its next client gets the old ones under the names that it asks
// for, and hears of none before.

// maxWorlds bounds what each document of a kept page pays for.
const maxWorlds = 4

// inWorld is the rule for a command that may name a world by that key.
func inWorld(key string) Rule {
	return func(c *Command) error {
		if !c.scope.recycles {
			return nil
		}
		name, page := c.Params.String(key), c.session.target
		return c.locked(func() error {
			if name != "" {
				c.Params.Set(key, page.world(name))
			}
			if len(page.worlds) > maxWorlds || name == "" && c.Method == "Page.createIsolatedWorld" {
				c.scope.browser.contexts[page.Context].spoil(wipe.Command)
			}
			return nil
		})
	}
}

// world is Chrome's name for the world that clients call so.
func (t *target) world(name string) string {
	for upstream, shown := range t.worldNames {
		if shown == name {
			return upstream
		}
	}
	if t.worldNames == nil {
		t.worldNames = map[string]string{}
	}
	i := slices.IndexFunc(t.worlds, func(old string) bool { return t.worldNames[old] == "" })
	if i < 0 {
		i, t.worlds = len(t.worlds), append(t.worlds, name)
		if t.worldNames[name] != "" {
			t.worlds[i] = fmt.Sprint(name, "#", i)
		}
	}
	upstream := t.worlds[i]
	t.worldNames[upstream] = name
	for key, params := range t.unseenWorlds {
		if key.world == upstream {
			delete(t.unseenWorlds, key)
			event := envelope.ParseObject(params)
			created := event.Object("context")
			created.Set("origin", cmp.Or(t.visits.Origin, opaqueOrigin)) // the world still had that of its last client's document
			event.Set("context", created)
			key.session.event(envelope.Message{Method: contextCreated, Params: event.Bytes()})
		}
	}
	return upstream
}

const (
	contextCreated = "Runtime.executionContextCreated"
	opaqueOrigin   = "://"
)

// unseenWorld is the key of an event that waits until a client asks for a world.
type unseenWorld struct {
	session *session
	world   string
}

// showWorld returns the parameters of a contextCreated for the client, or nil if they must wait.
func (s *session) showWorld(params json.RawMessage) json.RawMessage {
	t := s.target
	if t == nil || len(t.worlds) == 0 {
		return params
	}
	event := envelope.ParseObject(params)
	created := event.Object("context")
	upstream := created.String("name")
	if shown := t.worldNames[upstream]; shown != "" {
		created.Set("name", shown)
		event.Set("context", created)
		return event.Bytes()
	}
	if !slices.Contains(t.worlds, upstream) {
		return params
	}
	if t.unseenWorlds == nil {
		t.unseenWorlds = map[unseenWorld]json.RawMessage{}
	}
	t.unseenWorlds[unseenWorld{s, upstream}] = params
	return nil
}
