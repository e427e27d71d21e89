package inspect

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
)

// How many ends of each kind are remembered for a tenant, and how many a list has.
const keptEnds, listedEnds = 200, 20

// endKind keeps a busy suite's releases from pushing out a failure, or one tenant's ends another's.
type endKind struct {
	tenant   string
	released bool
}

type endedLeases struct {
	mu     sync.Mutex
	byKind map[endKind][]*pb.EndedLease // oldest first
}

func wasReleased(l *pb.EndedLease) bool {
	return l.GetEnd().GetReason() == pb.EndReason_END_REASON_RELEASED
}

// Hear is for sessions.Events.
func (all *Leases) Hear(event sessions.Event) {
	if event.Kind != sessions.Ended {
		return
	}
	spec := event.Lease.Spec
	ended := &pb.EndedLease{
		Id: spec.ID, Tenant: spec.Tenant, Labels: spec.Options.Labels, BrowserId: event.Lease.BrowserID,
		StartTime: timestamppb.New(event.Lease.Created), EndTime: timestamppb.New(event.Time),
		End: server.EndToProto(*event.Lease.End), Recorded: spec.Options.Evidence.Mode != "",
	}
	e, kind := &all.ended, endKind{spec.Tenant, wasReleased(ended)}
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := e.byKind[kind]
	e.byKind[kind] = append(kept[max(0, len(kept)+1-keptEnds):], ended)
}

// find takes an empty id for any.
func (e *endedLeases) find(caller auth.Caller, id string) (found []*pb.EndedLease) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for kind, leases := range e.byKind {
		for _, l := range leases {
			if caller.Sees(kind.tenant) && (id == "" || id == l.GetId()) {
				found = append(found, l)
			}
		}
	}
	return found
}

// ListEndedLeases implements the RPC. GetStatus tells of replicas that do not answer.
func (s Service) ListEndedLeases(
	ctx context.Context, request *pb.ListEndedLeasesRequest,
) (*pb.ListEndedLeasesResponse, error) {
	leases := s.all.ended.find(auth.From(ctx), request.GetId())
	for i, l := range leases {
		leases[i] = proto.CloneOf(l)
		leases[i].Replica = s.host.Replica()
	}
	others, _ := server.AskPeers(ctx, s.host, func(ctx context.Context, peer server.Peer) ([]*pb.EndedLease, error) {
		list, err := pb.NewInspectServiceClient(peer).ListEndedLeases(ctx, request)
		return list.GetLeases(), err
	})
	leases = slices.Concat(append(others, leases)...)
	slices.SortFunc(leases, func(a, b *pb.EndedLease) int { return b.EndTime.AsTime().Compare(a.EndTime.AsTime()) })
	response, listed := &pb.ListEndedLeasesResponse{}, map[bool]int{}
	for _, l := range leases {
		if listed[wasReleased(l)] < listedEnds {
			listed[wasReleased(l)]++
			response.Leases = append(response.Leases, l)
		}
	}
	return response, nil
}
