package filestream

import (
	"bytes"
	"errors"
	"io"
	"math"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

const (
	chunkSize = 64 << 10
	maxPieces = 64 // in flight
	// maxQueueing is how long pieces may wait on their way. All of a worker's streams share one socket, so heartbeats
	// and CDP wait as long. gRPC's own window would allow many seconds on a slow link.
	maxQueueing = 100 * time.Millisecond
)

// Sender sends a transfer, no faster than the link and the receiver take it.
type Sender struct {
	wire     Wire
	buffer   []byte
	inFlight []piece
	flying   int           // bytes
	window   float64       // bytes
	fastest  time.Duration // round trip
}

// piece is one that has not been acknowledged.
type piece struct {
	left  time.Time
	size  int
	ahead int // bytes in flight then, with its own
}

// NewSender begins a transfer.
func NewSender(wire Wire) *Sender {
	return &Sender{wire: wire, buffer: make([]byte, chunkSize), window: chunkSize, fastest: math.MaxInt64}
}

// Add sends an entry, and its content unless that is nil.
func (s *Sender) Add(entry *pb.FileEntry, content io.Reader) error {
	err := s.send(&pb.FilePart{Kind: &pb.FilePart_Entry{Entry: entry}})
	for err == nil && content != nil {
		n, readErr := content.Read(s.buffer)
		if n > 0 {
			err = s.send(&pb.FilePart{Kind: &pb.FilePart_Data{Data: bytes.Clone(s.buffer[:n])}})
		}
		if errors.Is(readErr, io.EOF) {
			break
		}
		err = errors.Join(err, readErr)
	}
	return err
}

// Finish waits until the receiver has all in place, and returns the path that it gives.
func (s *Sender) Finish() (path string, err error) {
	var part *pb.FilePart
	for err = End(s.wire, "", nil); err == nil && part.GetEnd() == nil; {
		part, err = receive(s.wire)
	}
	return part.GetEnd().GetPath(), err
}

func (s *Sender) send(part *pb.FilePart) error {
	for len(s.inFlight) >= maxPieces || float64(s.flying) >= s.window {
		if err := s.awaitAck(); err != nil {
			return err
		}
	}
	size := len(part.GetData())
	s.flying += size
	s.inFlight = append(s.inFlight, piece{time.Now(), size, s.flying})
	return send(s.wire, part)
}

func (s *Sender) awaitAck() error {
	part, err := receive(s.wire)
	if err != nil {
		return err
	}
	if part.GetAck() == nil {
		return errOutOfTurn
	}
	acked := s.inFlight[0]
	roundTrip := max(time.Since(acked.left), time.Microsecond)
	s.inFlight, s.flying, s.fastest = s.inFlight[1:], s.flying-acked.size, min(s.fastest, roundTrip)
	// As much as the link, at this pace, carries in a round trip with the longest queue that is allowed.
	s.window = max(float64(acked.ahead)/roundTrip.Seconds()*(s.fastest+maxQueueing).Seconds(), chunkSize)
	return nil
}
