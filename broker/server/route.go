package server

import (
	"context"
	"log/slog"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/fleet"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// router takes a request to the replica that is to serve it.
type router struct {
	*lifetime
	fleet   *fleet.Fleet // nil for a broker on its own
	leases  *sessions.Manager
	relays  relays
	metrics *metrics.Metrics
	log     *slog.Logger
}

// routeCall forwards a call that its rule places on another replica.
func (s *router) routeCall(ctx context.Context, request any, info *callInfo, handle grpc.UnaryHandler) (any, error) {
	member, err := s.destination(ctx, rules[info.FullMethod], request.(proto.Message))
	if err != nil {
		return nil, err
	}
	if member == nil {
		return handle(ctx, request)
	}
	s.metrics.Forwarded.WithLabelValues(metrics.ForwardedLease).Inc()
	response := &emptypb.Empty{} // keeps any message's bytes, as unknown fields
	return response, peerError(*member, member.Conn.Invoke(Onward(ctx), info.FullMethod, request, response))
}

// routeStream is routeCall for a stream, which its first message places.
func (s *router) routeStream(service any, stream grpc.ServerStream, info *streamInfo, handle grpc.StreamHandler) error {
	rule := rules[info.FullMethod]
	if rule.lease == "" && rule.replica == "" {
		return handle(service, stream)
	}
	first, err := newRequest(info.FullMethod)
	if err != nil {
		return err
	}
	peeked := &peekedStream{ServerStream: stream, first: first, err: stream.RecvMsg(first)}
	member, err := s.destination(stream.Context(), rule, first)
	if err != nil {
		return err
	}
	if member == nil {
		return handle(service, peeked)
	}
	s.metrics.Forwarded.WithLabelValues(metrics.ForwardedLease).Inc()
	return s.forwardStream(*member, info.FullMethod, first, stream)
}

func (s *router) destination(ctx context.Context, rule rule, request proto.Message) (*fleet.Member, error) {
	switch {
	case rule.lease != "":
		return s.home(ctx, textAt(request, rule.lease))
	case rule.replica != "":
		return s.named(ctx, textAt(request, rule.replica))
	}
	return nil, nil
}

// newRequest returns an empty message of the type that a method takes.
func newRequest(method string) (proto.Message, error) {
	name := protoreflect.FullName(strings.ReplaceAll(method[1:], "/", "."))
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
	if err != nil {
		return nil, err
	}
	kind, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.(protoreflect.MethodDescriptor).Input().FullName())
	if err != nil {
		return nil, err
	}
	return kind.New().Interface(), nil
}

// textAt follows a path of field names, such as "open.lease.id".
func textAt(message proto.Message, path string) string {
	value := protoreflect.ValueOfMessage(message.ProtoReflect())
	for name := range strings.SplitSeq(path, ".") {
		value = value.Message().Get(value.Message().Descriptor().Fields().ByName(protoreflect.Name(name)))
	}
	return value.String()
}

// peekedStream gives a handler the first message again.
type peekedStream struct {
	grpc.ServerStream
	first proto.Message
	err   error
}

func (p *peekedStream) RecvMsg(message any) error {
	if p.first == nil {
		return p.ServerStream.RecvMsg(message)
	}
	proto.Merge(message.(proto.Message), p.first)
	p.first = nil
	return p.err
}

// home returns the replica that has a lease, or nil if the request is this one's to answer. To a caller with a token,
// another tenant's lease does not exist.
func (s *router) home(ctx context.Context, id string) (*fleet.Member, error) {
	if tenant, known := s.leases.Owner(id); known {
		if caller := auth.From(ctx); caller.Role != "" && !caller.Sees(tenant) {
			return nil, sessions.ErrNoLease
		}
		return nil, nil
	}
	maker := fleet.ID(sessions.PrefixOf(id))
	if !s.mayForward(ctx) || maker == s.fleet.ID() || !fleet.ValidName.MatchString(maker.Name()) {
		return nil, nil
	}
	member, err := s.fleet.Find(ctx, maker)
	return &member, err
}

// named is home for a request that names a replica.
func (s *router) named(ctx context.Context, name string) (*fleet.Member, error) {
	switch {
	case name == "" || name == s.replica():
		return nil, nil
	case !s.mayForward(ctx):
		return nil, refuse.Invalid.Errorf("this broker is not the replica %.80q, and has no such peer", name)
	}
	member, err := s.fleet.Named(ctx, name)
	return &member, err
}

// mayForward keeps every request to one hop.
func (s *router) mayForward(ctx context.Context) bool {
	return s.fleet != nil && !visitOf(ctx).forwarded
}

// replica is empty outside a fleet.
func (s *router) replica() string {
	if s.fleet == nil {
		return ""
	}
	return s.fleet.ID().Name()
}
