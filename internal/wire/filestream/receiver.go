package filestream

import (
	"io"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// Receiver takes a transfer entry by entry. End answers it.
type Receiver struct {
	wire Wire
	next *pb.FilePart // has been received and not yet taken
}

// NewReceiver begins a transfer.
func NewReceiver(wire Wire) *Receiver { return &Receiver{wire: wire} }

var ack = &pb.FilePart{Kind: &pb.FilePart_Ack{Ack: &pb.FileAck{}}}

// Next returns the next entry, or nil when the sender has ended the transfer in good order.
func (r *Receiver) Next() (*pb.FileEntry, error) {
	if err := r.peek(); err != nil || r.next.GetEnd() != nil {
		return nil, err
	}
	entry := r.next.GetEntry()
	if entry == nil {
		return nil, errOutOfTurn
	}
	return entry, r.take()
}

// Content copies the current entry's data.
func (r *Receiver) Content(to io.Writer) error {
	for {
		if err := r.peek(); err != nil {
			return err
		}
		data, ok := r.next.GetKind().(*pb.FilePart_Data)
		if !ok {
			return nil
		}
		if _, err := to.Write(data.Data); err != nil {
			return err
		}
		if err := r.take(); err != nil {
			return err
		}
	}
}

func (r *Receiver) peek() (err error) {
	if r.next == nil {
		r.next, err = receive(r.wire)
	}
	return err
}

func (r *Receiver) take() error {
	r.next = nil
	return send(r.wire, ack)
}
