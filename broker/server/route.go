package server

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/browserbroker/browserbroker/broker/fleet"
	"github.com/browserbroker/browserbroker/metrics"
)

// routeCall forwards a call that its rule places on another replica.
func (s *Server) routeCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	member, err := s.destination(ctx, rules[info.FullMethod], request.(proto.Message))
	if err != nil {
		return nil, err
	}
	if member == nil {
		return handle(ctx, request)
	}
	s.metrics.Forwarded(metrics.ForwardedLease)
	response := &emptypb.Empty{} // keeps any message's bytes, as unknown fields
	return response, peerError(*member, member.Conn.Invoke(onward(ctx), info.FullMethod, request, response))
}

// routeStream is routeCall for a stream, which its first message places.
func (s *Server) routeStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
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
	s.metrics.Forwarded(metrics.ForwardedLease)
	return s.forwardStream(*member, info.FullMethod, first, stream)
}

func (s *Server) destination(ctx context.Context, rule rule, request proto.Message) (*fleet.Member, error) {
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
