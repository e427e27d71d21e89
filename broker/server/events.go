package server

import (
	"context"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/fleet"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// eventBacklog is how many events may wait for one reader.
const eventBacklog = 4096

// watch is one WatchEvents stream. Nobody waits for its reader.
type watch struct {
	events chan *pb.WatchEventsResponse
	end    context.CancelCauseFunc
}

func (w watch) add(event *pb.WatchEventsResponse) {
	select {
	case w.events <- event:
	default:
		w.end(refuse.Limit.Errorf("the reader fell more than %d events behind", eventBacklog))
	}
}

func (s adminService) WatchEvents(_ *pb.WatchEventsRequest, stream pb.AdminService_WatchEventsServer) error {
	var followers sync.WaitGroup
	defer followers.Wait()
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	w, caller := watch{make(chan *pb.WatchEventsResponse, eventBacklog), end}, auth.From(ctx)
	defer s.events.Subscribe(func(event sessions.Event) {
		if caller.Sees(event.Lease.Spec.Tenant) {
			w.add(s.eventToProto(event))
		}
	})()
	if s.router.mayForward(ctx) {
		followers.Go(func() { w.followFleet(ctx, s.router.fleet) })
	}

	next := &pb.WatchEventsResponse{Kind: pb.EventKind_EVENT_KIND_FOLLOWING, Time: timestamppb.Now(), Replica: s.Replica()}
	for {
		if err := stream.Send(next); err != nil {
			return err
		}
		select {
		case next = <-w.events:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.life.Done():
			if len(w.events) == 0 {
				return errStopping
			}
			next = <-w.events
		}
	}
}

// followFleet keeps one stream to each peer, as peers come and go, and tells once of each that is missing.
func (w watch) followFleet(ctx context.Context, peers *fleet.Fleet) {
	var followers sync.WaitGroup
	defer followers.Wait()
	var following, missed sync.Map // by *fleet.Peer
	for ctx.Err() == nil {
		for _, member := range peers.Members() {
			if _, busy := following.LoadOrStore(member.Peer, true); busy {
				continue
			}
			followers.Go(func() {
				defer following.Delete(member.Peer)
				heard, err := w.follow(ctx, member)
				if _, told := missed.Swap(member.Peer, true); heard || !told {
					missing := missingReplica(member, err)
					w.add(&pb.WatchEventsResponse{
						Kind: pb.EventKind_EVENT_KIND_REPLICA_MISSING, Time: timestamppb.Now(), Replica: missing.GetName(),
						Message: missing.GetAddress() + ": " + missing.GetError(),
					})
				}
			})
		}
		wait.For(ctx, 250*time.Millisecond)
	}
}

func (w watch) follow(ctx context.Context, member fleet.Member) (heard bool, err error) {
	if member.Err != nil {
		return false, member.Err
	}
	stream, err := pb.NewAdminServiceClient(member.Conn).WatchEvents(Onward(ctx), &pb.WatchEventsRequest{})
	for err == nil {
		var event *pb.WatchEventsResponse
		if event, err = stream.Recv(); err == nil {
			heard = true
			w.add(event)
		}
	}
	return heard, err
}

func (s *Server) eventToProto(event sessions.Event) *pb.WatchEventsResponse {
	out := &pb.WatchEventsResponse{
		Kind: pb.EventKind(pb.EventKind_value["EVENT_KIND_"+strings.ToUpper(string(event.Kind))]),
		Time: timestamppb.New(event.Time), Replica: s.router.replica(),
	}
	if spec := event.Lease.Spec; event.Refusal != nil {
		out.Lease = &pb.Lease{Tenant: spec.Tenant, Options: &pb.LeaseOptions{Labels: spec.Options.Labels}}
		out.Message = string(refuse.CauseOf(event.Refusal)) // its text may quote a launch flag
	} else {
		out.Lease = s.leaseToProto(event.Lease)
	}
	return out
}
