package inspect

import (
	"context"
	"crypto/rand"

	"github.com/browserbroker/browserbroker/broker/cdp"
)

// maxFrameDepth bounds the way down to the frame that has the focus.
const maxFrameDepth = 16

// Functions of a document, and of the element that has its focus.
const (
	focusedElement = `function () {
		let element = this.activeElement;
		while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
		return element ?? this.documentElement;
	}`
	firePaste = `function (text) {
		const clipboardData = new DataTransfer();
		clipboardData.setData('text/plain', text);
	const init = { clipboardData, bubbles: true, cancelable: true, composed: true };
	return this.dispatchEvent(new ClipboardEvent('paste', init));
	}`
)

// offerPaste fires a paste event at the element that has the focus, and reports whether the page leaves it to the
// browser to insert the text. A real paste would put the text on the clipboard that a browser's leases share.
func (l *Lease) offerPaste(ctx context.Context, page cdp.Session, text string) (insert bool) {
	p := paster{ctx, page, rand.Text()}
	defer page.Post("Runtime.releaseObjectGroup", cdp.Params{"objectGroup": p.group}, nil)
	document := p.ask("Runtime.evaluate", cdp.Params{"expression": "document"}).Result
	for range maxFrameDepth {
		element := p.call(document, focusedElement)
		node := p.ask("DOM.describeNode", cdp.Params{"objectId": element.ObjectID, "pierce": true}).Node
		switch {
		case node.ContentDocument != nil:
			document = p.ask("DOM.resolveNode", cdp.Params{"backendNodeId": node.ContentDocument.BackendNodeID}).Object
		case node.LocalName == "iframe" || node.LocalName == "frame": // of another process, and so a target
			err := l.scope.Visit(ctx, node.FrameID, func(frame cdp.Session) error {
				insert = l.offerPaste(ctx, frame, text)
				return nil
			})
			return insert || err != nil
		default:
			return p.call(element, firePaste, cdp.Params{"value": text}).Value != false
		}
	}
	return true
}

// paster talks to one process of a page. A step that fails gives zero values, and the text is then inserted plainly.
type paster struct {
	ctx     context.Context
	session cdp.Session
	group   string
}

type remoteObject struct {
	ObjectID string
	Value    any
}

type pasterReply struct {
	Result, Object remoteObject
	Node           struct {
		LocalName, FrameID string
		ContentDocument    *struct{ BackendNodeID int }
	}
}

func (p paster) ask(method string, params cdp.Params) (reply pasterReply) {
	params["objectGroup"] = p.group
	_ = p.session.Call(p.ctx, method, params, &reply)
	return reply
}

func (p paster) call(on remoteObject, function string, arguments ...cdp.Params) remoteObject {
	params := cdp.Params{"objectId": on.ObjectID, "functionDeclaration": function, "silent": true}
	params["arguments"] = append([]cdp.Params{}, arguments...)
	return p.ask("Runtime.callFunctionOn", params).Result
}
