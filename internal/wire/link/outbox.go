package link

import (
	"fmt"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// outbox is the replay buffer: the messages that the other side has not acknowledged. It holds a window and one
// message at most, and copies nothing. Offsets run acked <= next <= total.
type outbox struct {
	window   uint64
	messages []outgoing
	current  int    // the index of the message that next is in
	acked    uint64 // the other side has all before this
	next     uint64 // where the present stream sends on from
	total    uint64
}

type outgoing struct {
	offset uint64
	data   []byte
}

func (m outgoing) end() uint64 { return m.offset + uint64(len(m.data)) }

func (o *outbox) hasRoom() bool { return o.total-o.acked < o.window }

func (o *outbox) drained() bool { return o.next == o.total }

func (o *outbox) push(message []byte) {
	o.messages = append(o.messages, outgoing{o.total, message})
	o.total += uint64(len(message))
}

// frame returns the next chunk, or nil if there is none or the window is shut.
func (o *outbox) frame() *v1.Frame {
	if o.drained() || o.next-o.acked >= o.window {
		return nil
	}
	message := o.messages[o.current]
	rest := message.data[o.next-message.offset:]
	frame := &v1.Frame{Offset: o.next, Data: rest[:min(len(rest), chunkBytes)], More: len(rest) > chunkBytes}
	o.next += uint64(len(frame.Data))
	if !frame.More {
		o.current++
	}
	return frame
}

// acknowledge forgets what lies before offset. After a resume, that may be more than this stream has sent.
func (o *outbox) acknowledge(offset uint64) error {
	if offset > o.total {
		return fmt.Errorf("%w: it acknowledges %d bytes, but only %d were sent", ErrProtocol, offset, o.total)
	}
	o.acked = max(o.acked, offset)
	o.next = max(o.next, offset)
	for len(o.messages) > 0 && o.messages[0].end() <= offset {
		o.messages[0] = outgoing{}
		o.messages = o.messages[1:]
		o.current = max(o.current-1, 0)
	}
	return nil
}

// rewind makes a new stream start at the first byte that may not have arrived.
func (o *outbox) rewind() { o.next, o.current = o.acked, 0 }

func (o *outbox) discard() {
	*o = outbox{window: o.window, acked: o.total, next: o.total, total: o.total}
}
