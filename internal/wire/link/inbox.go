package link

import (
	"fmt"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// inbox puts frames together and keeps the messages until they are read. While a window of them is unread it holds
// back its acknowledgement. That stops the sender, yet leaves the stream open for the other direction's
// acknowledgements. Offsets run told <= ack <= received.
type inbox struct {
	window     uint64
	limit      int   // the largest message, or 0
	parts      Parts // of a message that has not ended
	messages   [][]byte
	unread     int  // bytes in messages
	discarding bool // nobody will read any more

	received uint64
	ack      uint64 // what the sender may know
	told     uint64 // what it has been sent
}

func (in *inbox) push(frame *v1.Frame) error {
	data, offset := frame.GetData(), frame.GetOffset()
	switch {
	case len(data) == 0:
		return nil
	case len(data) > maxFrameBytes:
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrProtocol, len(data), maxFrameBytes)
	case offset > in.received:
		return fmt.Errorf("%w: its offset is %d, but %d bytes came before", ErrProtocol, offset, in.received)
	case in.received-offset >= uint64(len(data)):
		return nil // sent again after a cut
	}
	data = data[in.received-offset:]
	if in.limit > 0 && in.parts.Len()+len(data) > in.limit {
		return fmt.Errorf("%w: its message is over the limit of %d bytes", ErrProtocol, in.limit)
	}
	in.received += uint64(len(data))
	if !in.discarding {
		in.assemble(data, frame.GetMore())
	}
	in.advance()
	return nil
}

func (in *inbox) assemble(data []byte, more bool) {
	if more || in.parts.Len() > 0 {
		in.parts.Add(data)
		if more {
			return
		}
		data = in.parts.takeAll()
	}
	in.queue(data)
}

func (in *inbox) queue(message []byte) {
	in.messages = append(in.messages, message)
	in.unread += len(message)
}

// pop returns the oldest message, or nil.
func (in *inbox) pop() []byte {
	if len(in.messages) == 0 {
		return nil
	}
	message := in.messages[0]
	in.messages[0] = nil
	in.messages = in.messages[1:]
	in.unread -= len(message)
	in.advance()
	return message
}

func (in *inbox) discard() {
	in.parts, in.messages, in.unread, in.discarding = Parts{}, nil, 0, true
	in.advance()
}

func (in *inbox) advance() {
	if uint64(in.unread) < in.window {
		in.ack = in.received
	}
}

func (in *inbox) ackDue() bool { return in.ack-in.told >= ackEvery }

// overrun reports that the sender ignores the window, so that only not reading its stream will stop it.
func (in *inbox) overrun() bool { return in.received-in.ack > in.window+maxFrameBytes }
