package devtools

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

const (
	maxMemberBytes = 1024 // an id or a sessionId is far shorter
	maxMembers     = 16   // a command has four
)

// oversized stands for a command over MaxCommandBytes. It is written to as the command streams past, and keeps only
// the short top-level members, since a reply needs id and sessionId and they may come last.
type oversized struct {
	size    int64
	members map[string]json.RawMessage

	depth             int
	inString, escaped bool
	member            []byte // the top-level member being read, cut off after maxMemberBytes
	seen              int
}

func (o *oversized) Error() string {
	return fmt.Sprintf("The command has %d bytes, which is over the limit of %d MiB. Send the data in smaller pieces.",
		o.size, MaxCommandBytes>>20)
}

func (o *oversized) Write(data []byte) (int, error) {
	o.size += int64(len(data))
	for _, b := range data {
		if o.step(b) && len(o.member) <= maxMemberBytes {
			o.member = append(o.member, b)
		}
	}
	return len(data), nil
}

// step reports whether b is part of a member.
func (o *oversized) step(b byte) bool {
	switch {
	case o.escaped:
		o.escaped = false
	case o.inString:
		o.escaped, o.inString = b == '\\', b != '"'
	case b == '"':
		o.inString = true
	case b == '{' || b == '[':
		o.depth++
		return o.depth > 1
	case o.depth == 1 && (b == ',' || b == '}'):
		o.endMember()
		return false
	case b == '}' || b == ']':
		o.depth--
	case b <= ' ':
		return false
	}
	return true
}

func (o *oversized) endMember() {
	o.seen++
	if o.seen <= maxMembers && len(o.member) <= maxMemberBytes {
		_ = json.Unmarshal(slices.Concat([]byte("{"), o.member, []byte("}")), &o.members) // a bad one is left out
	}
	o.member = o.member[:0]
}

func (o *oversized) reply() []byte {
	return envelope.Marshal(struct {
		ID        json.RawMessage `json:"id,omitempty"`
		Error     *envelope.Error `json:"error"`
		SessionID json.RawMessage `json:"sessionId,omitempty"`
	}{o.members["id"], envelope.Errorf(envelope.CodeInvalidRequest, "%v", o), o.members["sessionId"]})
}

// OversizedReply returns the CDP error that answers a command over MaxCommandBytes.
func OversizedReply(command []byte) []byte {
	var big oversized
	_, _ = big.Write(command)
	return big.reply()
}

// collector gathers one command from its pieces, and turns to scanning it when it passes the limit.
type collector struct {
	data []byte
	big  *oversized
}

func (c *collector) Expect(n int64) error {
	if c.big == nil && n > int64(MaxCommandBytes-len(c.data)) {
		c.big = &oversized{}
		_, _ = c.big.Write(c.data)
		c.data = nil
	}
	if c.big == nil {
		c.data = slices.Grow(c.data, int(n))
	}
	return nil
}

func (c *collector) Add(piece []byte) {
	_ = c.Expect(int64(len(piece))) // it refuses nothing
	if c.big != nil {
		_, _ = c.big.Write(piece)
	} else {
		c.data = append(c.data, piece...)
	}
}

func (c *collector) command() ([]byte, error) {
	if c.big != nil {
		return nil, c.big
	}
	return c.data, nil
}
