package fakebrowser

import (
	"strings"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// The scripts that do anything, apart from those of the broker's wipe.
const (
	OpenPopup = "open()"
	// Store is followed by a word, which it writes to the storage of the page's context. It returns the
	// browser's own id of the context in lower case, and all the words that are there.
	Store = "store "
	// Beacon is the same, for a word that is stored at the next Store unless the context's proxy refuses it first.
	Beacon = "beacon "
)

// browserContext is what a wipe has to deal with.
type browserContext struct {
	id, proxy       string
	stored, beacons []string
}

func (b *browser) evaluate(p *page, script string) envelope.Message {
	in := b.context(p.context)
	var value any = "blank"
	switch verb, word, _ := strings.Cut(script, " "); {
	case script == OpenPopup:
		b.openPage(p.context, p.id)
	case in == nil:
	case verb+" " == Beacon:
		in.beacons = append(in.beacons, word)
	case verb+" " == Store:
		in.stored, in.beacons = append(append(in.stored, in.beacons...), word), nil
		value = Store + strings.ToLower(in.id) + " " + strings.Join(in.stored, " ")
	case strings.HasPrefix(script, "survey("):
		if strings.HasPrefix(script, "survey(true") {
			in.stored = []string{"localStorage"}
		}
		value = append([]string{}, in.stored...)
	case strings.Contains(script, "getEventListeners"):
		value = true
	case strings.Contains(script, "outerWidth"):
		value = "800,600,800,600"
	}
	return result(`{"result":{"value":%s}}`, envelope.Marshal(value))
}

// runOnPage has the commands of a page's session.
func (b *browser) runOnPage(p *page, method string, params *envelope.Object) envelope.Message {
	switch in := b.context(p.context); method {
	case "Runtime.evaluate":
		return b.evaluate(p, params.String("expression"))
	case "Browser.getWindowForTarget":
		return result(`{"windowId":1,"bounds":{"width":800,"height":600}}`)
	case "DOM.getDocument":
		return result(`{"root":{"nodeId":1}}`)
	case "Storage.clearDataForOrigin":
		if !b.host.KeepsStorage {
			in.stored = nil
		}
	case "Network.loadNetworkResource": // which one beacon overtakes
		if len(in.beacons) > 0 {
			in.beacons = in.beacons[1:]
			b.host.OnConnect(in.proxy)
		}
		b.host.OnConnect(in.proxy)
	}
	return result(`{}`)
}
