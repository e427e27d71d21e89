package activity

import (
	"cmp"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Why a body is missing.
const (
	tooLarge    = "it is larger than --max-evidence-body"
	noRoom      = "the recording had no room left for bodies"
	notText     = "it is not text, so it cannot be masked"
	notInline   = "it holds a file, or is larger than --max-evidence-body"
	notReturned = "the browser no longer had it"
)

func (n *network) countBody(c *chain, bytes int64) {
	c.bodyBytes += bytes
	n.bodyBytes += bytes
	n.options.Budget.used.Add(bytes)
}

// refuseBody says why a body of that size is not to be kept, if it is not.
func (n *network) refuseBody(size int64) string {
	switch {
	case size > cmp.Or(n.options.MaxBody, learnBytes):
		return tooLarge
	case n.bodyBytes+size > bodyBytes || n.options.Budget.spent():
		return noRoom
	}
	return ""
}

func (n *network) keep(c *chain, body *Body, data string) {
	n.countBody(c, -int64(len(body.Data))) // a document may be fetched before its end, and again after it
	body.Size, body.Data = int64(len(data)), ""
	body.Missing = n.refuseBody(body.Size)
	if body.Missing == "" {
		body.Data = data
		n.countBody(c, body.Size)
	}
}

func (n *network) keepSent(c *chain, h *hop, pieces []struct{ Bytes []byte }) {
	var data strings.Builder
	whole := len(pieces) > 0
	for _, piece := range pieces {
		data.Write(piece.Bytes)
		whole = whole && piece.Bytes != nil
	}
	switch {
	case !whole:
		h.Body = Body{Size: -1, Missing: notInline}
	case !utf8.ValidString(data.String()):
		h.Body = Body{Size: int64(data.Len()), Missing: notText}
	default:
		n.keep(c, &h.Body, data.String())
	}
}

func (n *network) fetchBody(from *source, c *chain, h *hop) {
	body := &h.Response.Body
	if n.options.MaxBody == 0 {
		return
	}
	body.Missing = n.refuseBody(body.Size)
	if body.Missing != "" {
		return
	}
	n.fetching++
	if n.fetching == 1 {
		n.fetched = make(chan struct{})
	}
	if body.Data == "" {
		body.Missing = notReturned
	}
	from.watch.Body(c.id, func(reply envelope.Message) {
		n.inbox.post(len(reply.Result), func() { n.keepReceived(c, body, reply) })
		n.inbox.post(0, func() {
			n.fetching--
			if n.fetching == 0 {
				close(n.fetched)
			}
		})
	})
}

func (n *network) keepReceived(c *chain, body *Body, reply envelope.Message) {
	var result struct {
		Body          string
		Base64Encoded bool
	}
	if reply.Decode(&result) != nil || n.byID[c.id] == nil || n.byID[c.id].item != c {
		return
	}
	if result.Base64Encoded {
		data, _ := base64.StdEncoding.DecodeString(result.Body)
		result.Body = string(data)
	}
	n.keep(c, body, result.Body)
}
