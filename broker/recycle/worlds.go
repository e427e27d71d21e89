package recycle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// A page never loses an isolated world: Chrome gives each of its later documents a script context in it. Playwright
// names one anew for each page, so a page that is kept would pile them up. Its next client gets the old ones under the
// names that it asks for, and hears of none before.

// maxWorlds bounds what each document of a kept page pays for.
const maxWorlds = 4

const (
	// WorldCreated is the event that ShowWorld takes.
	WorldCreated = "Runtime.executionContextCreated"
	opaqueOrigin = "://"
)

// Client is one session of a client. It can be compared.
type Client interface {
	Emit(method string, params json.RawMessage)
}

// unseenWorld is the key of an event that waits until a client asks for a world.
type unseenWorld struct {
	client Client
	world  string
}

// World returns Chrome's name for the isolated world that a client's command names.
func (t *Target) World(name string) string {
	if !t.IsPlain() || name == "" {
		return name
	}
	for chromes, shown := range t.worldNames {
		if shown == name {
			return chromes
		}
	}
	chromes := t.freeWorld(name)
	if t.worldNames == nil {
		t.worldNames = map[string]string{}
	}
	t.worldNames[chromes] = name
	for key, params := range t.unseenWorlds {
		if key.world == chromes {
			delete(t.unseenWorlds, key)
			// The world still had the origin of its last client's document.
			params = setInWorld(params, "origin", cmp.Or(t.origin, opaqueOrigin))
			t.ShowWorld(key.client, params)
		}
	}
	return chromes
}

// freeWorld returns a world that no client has asked for in this use. A new one is called as wanted, if it can be.
func (t *Target) freeWorld(wanted string) string {
	if i := slices.IndexFunc(t.worlds, func(old string) bool { return t.worldNames[old] == "" }); i >= 0 {
		return t.worlds[i]
	}
	if t.worldNames[wanted] != "" {
		wanted = fmt.Sprint(wanted, "#", len(t.worlds))
	}
	t.worlds = append(t.worlds, wanted)
	if len(t.worlds) > maxWorlds {
		t.context.ruleOut(Command, "too many isolated worlds")
	}
	return wanted
}

// NewWorld is the Effect of making an isolated world. One without a name can never be found again.
func NewWorld(c command) {
	if c.target.plain && envelope.ParseObject(c.params).String("worldName") == "" {
		c.context.ruleOut(Command, "an isolated world without a name")
	}
}

// ShowWorld passes a WorldCreated event on to a client, now or when a client asks for that world.
func (t *Target) ShowWorld(to Client, params json.RawMessage) {
	if t == nil || len(t.worlds) == 0 {
		to.Emit(WorldCreated, params)
		return
	}
	chromes := envelope.ParseObject(params).Object("context").String("name")
	switch shown := t.worldNames[chromes]; {
	case shown != "":
		to.Emit(WorldCreated, setInWorld(params, "name", shown))
	case !slices.Contains(t.worlds, chromes):
		to.Emit(WorldCreated, params)
	default:
		if t.unseenWorlds == nil {
			t.unseenWorlds = map[unseenWorld]json.RawMessage{}
		}
		t.unseenWorlds[unseenWorld{to, chromes}] = params
	}
}

func setInWorld(params json.RawMessage, key, value string) json.RawMessage {
	event := envelope.ParseObject(params)
	world := event.Object("context")
	world.Set(key, value)
	event.Set("context", world)
	return event.Bytes()
}
