package activity

import (
	"context"
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

//go:embed passwords.js
var passwordScript string

const (
	passwordBinding = "__browserBrokerPassword"
	// A lease keeps so many passwords, and so much of each.
	maxPasswords, maxPasswordBytes = 256, 1024
)

// passwords has what password fields have held, with how often. Unlike the logs, it forgets nothing to make room.
type passwords struct {
	mu     sync.Mutex
	counts map[string]int
	lost   int
}

// watch installs the script. It is in the page's own world, since chromedp would take any other for that.
func (p *passwords) watch(w *scope.Watch) {
	if !w.Target.HasDocument() {
		return
	}
	w.OnEvent(func(m envelope.Message) {
		if m.Method == "Runtime.bindingCalled" {
			p.note(envelope.Read[[2]string]([]byte(envelope.Read[struct{ Payload string }](m.Params).Payload)))
		}
	})
	w.Post("Runtime.addBinding", cdp.Params{"name": passwordBinding}, nil)
	w.EnablePage()
	w.Post("Page.addScriptToEvaluateOnNewDocument", cdp.Params{"source": passwordScript, "runImmediately": true}, nil)
}

// note takes a field's new value, after the one that was only a step to it.
func (p *passwords) note(change [2]string) {
	cut := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxPasswordBytes)], "") }
	step, value := cut(change[0]), cut(change[1])
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts[step]--
	if p.counts[step] <= 0 {
		delete(p.counts, step)
	}
	switch {
	case value == "":
	case len(p.counts) >= maxPasswords && p.counts[value] == 0:
		p.lost++
	default:
		p.counts[value]++
	}
}

func (p *passwords) all() (values []string, lost int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.counts)), p.lost
}

// passwordsIn returns what a page's password fields hold now, for a lease that nobody has recorded.
func passwordsIn(ctx context.Context, page cdp.Session) []string {
	var found struct{ Result struct{ Value []string } }
	script := `[...document.querySelectorAll('input[type=password]')].map(field => field.value).filter(Boolean)`
	params := cdp.Params{"expression": script, "returnByValue": true, "silent": true}
	_ = page.Call(ctx, "Runtime.evaluate", params, &found) // it may hang
	return last(found.Result.Value, maxPasswords)
}
