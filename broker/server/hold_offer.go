package server

import (
	"context"
	"time"

	"google.golang.org/grpc/metadata"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/fleet"
)

// holdOffer takes an acquire to other replicas. Until one grants it, this replica answers the worker's heartbeats.
type holdOffer struct {
	hold
	request  *pb.Acquire
	onQueued func(position int)

	// Set at the grant.
	member   fleet.Member
	upstream pb.LeaseService_HoldClient
	granted  *pb.HoldResponse
}

func (o *holdOffer) offer(ctx context.Context, member fleet.Member, wait time.Duration) (err error) {
	lasting, cancel := o.router.onwardStream(o.stream.Context())
	defer context.AfterFunc(ctx, cancel)()
	defer func() {
		if err != nil { // a worker may be offered hundreds of times while it waits
			cancel()
		}
	}()
	upstream, err := pb.NewLeaseServiceClient(member.Conn).Hold(metadata.AppendToOutgoingContext(lasting, waitHeader, wait.String()))
	if err != nil {
		return err
	}
	_ = upstream.Send(&pb.HoldRequest{Message: &pb.HoldRequest_Acquire{Acquire: o.request}}) // Recv has the cause
	for {
		response, err := upstream.Recv()
		if err != nil {
			return err
		}
		if queued := response.GetQueued(); queued != nil {
			o.onQueued(int(queued.GetPosition()))
		} else if response.GetGrant() != nil {
			o.member, o.upstream, o.granted = member, upstream, response
			return nil
		}
	}
}

// relay joins the worker to the replica that has granted its lease.
func (o *holdOffer) relay() error {
	defer o.router.relays.begin(rules[pb.LeaseService_Hold_FullMethodName])()
	if err := o.stream.Send(o.granted); err != nil {
		return err
	}
	return o.router.relayStream(o.member, o.upstream, o.stream, func() (any, error) {
		select {
		case request := <-o.requests:
			return request, nil
		case err := <-o.broken:
			return nil, err
		case <-o.finished:
			return nil, context.Canceled
		}
	})
}
