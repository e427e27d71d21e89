package filestream_test

import (
	"bytes"
	"testing"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// link has a bandwidth, a round trip and a buffer without end. It acknowledges each piece as it arrives.
type link struct {
	bytesPerSecond int
	roundTrip      time.Duration
	busyUntil      time.Time
	acks           []time.Time
	longestQueue   time.Duration // which a heartbeat would have met
}

func (l *link) Send(part *pb.FilePart) error {
	queue := max(time.Until(l.busyUntil), 0) +
		time.Duration(len(part.GetData()))*time.Second/time.Duration(l.bytesPerSecond)
	l.busyUntil, l.longestQueue = time.Now().Add(queue), max(l.longestQueue, queue)
	l.acks = append(l.acks, l.busyUntil.Add(l.roundTrip))
	return nil
}

func (l *link) Recv() (*pb.FilePart, error) {
	time.Sleep(time.Until(l.acks[0]))
	l.acks = l.acks[1:]
	return &pb.FilePart{Kind: &pb.FilePart_Ack{Ack: &pb.FileAck{}}}, nil
}

func TestSenderFillsALinkAndNotItsQueue(t *testing.T) {
	const size = 64 << 20
	for _, l := range []*link{
		{bytesPerSecond: 128 << 10, roundTrip: 20 * time.Millisecond},
		{bytesPerSecond: 1 << 20, roundTrip: 300 * time.Millisecond},
		{bytesPerSecond: 30 << 20, roundTrip: 40 * time.Millisecond},
	} {
		faketime.Test(t, func(t *testing.T) {
			began := time.Now()
			if err := filestream.NewSender(l).Add(&pb.FileEntry{}, bytes.NewReader(make([]byte, size))); err != nil {
				t.Fatal(err)
			}
			used := size / l.busyUntil.Sub(began).Seconds() / float64(l.bytesPerSecond)
			if used < 0.7 || l.longestQueue > time.Second {
				t.Errorf("at %d bytes a second it used %.2f of the link, and queued for %s", l.bytesPerSecond, used, l.longestQueue)
			}
		})
	}
}
