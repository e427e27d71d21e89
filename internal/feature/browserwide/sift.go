package browserwide

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// ofTracedPage are the events that the browser's process writes for the page that is traced, and for no other.
var ofTracedPage = strings.Fields(
	"TracingStartedInBrowser FrameCommittedInBrowser ProcessReadyInBrowser FrameDeletedInBrowser Screenshot")

// ownEvents keeps all that the lease's renderers wrote, and what the browser's process wrote of the traced page.
func ownEvents(chunks []json.RawMessage, renderers []int) (own []json.RawMessage) {
	type event struct {
		Name, Cat, Ph string
		PID           int
	}
	var all []json.RawMessage
	for _, chunk := range chunks {
		all = append(all, envelope.Read[struct{ Value []json.RawMessage }](chunk).Value...)
	}
	heads, browser := make([]event, len(all)), 0
	for i, raw := range all {
		heads[i] = envelope.Read[event](raw)
		isChromes := heads[i].Cat == "disabled-by-default-devtools.timeline" // a page's own marks can have any name
		if heads[i].Name == ofTracedPage[0] && isChromes && browser == 0 {
			browser = heads[i].PID
		}
	}
	isAboutPage := func(e event) bool { return e.PID == browser && slices.Contains(ofTracedPage, e.Name) }
	for i, raw := range all {
		if isAboutPage(heads[i]) {
			type process struct{ ProcessID int }
			data := envelope.Read[struct {
				Args struct {
					Data struct {
						process
						Frames []process
					}
				}
			}](raw).Args.Data
			for _, p := range append(data.Frames, data.process) {
				renderers = append(renderers, p.ProcessID)
			}
		}
	}
	own = []json.RawMessage{}
	for i, e := range heads {
		if e.PID != 0 && slices.Contains(renderers, e.PID) || isAboutPage(e) || e.PID == browser && e.Ph == "M" {
			own = append(own, all[i])
		}
	}
	return own
}
