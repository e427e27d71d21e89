// Package paging reads the API's lists. They all page alike, and have their items in the first field.
package paging

import (
	"cmp"
	"context"
	"math"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// Read asks for pages until it has limit items, or all of them with a limit of 0. It returns them as one response,
// whose next_page_token is set if there are more.
func Read[Request, Response proto.Message](
	ctx context.Context, ask func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request, limit int,
) (all Response, err error) {
	request, all = proto.CloneOf(request), all.ProtoReflect().New().Interface().(Response)
	asked, got := request.ProtoReflect(), all.ProtoReflect()
	items, limit := got.Mutable(got.Descriptor().Fields().ByNumber(1)).List(), cmp.Or(limit, math.MaxInt32)
	for token := protoreflect.ValueOfString(""); ; token = got.Get(field(got, "next_page_token")) {
		asked.Set(field(asked, "page_token"), token)
		if size := field(asked, "page_size"); size != nil { // the broker cuts it down
			asked.Set(size, protoreflect.ValueOfInt32(int32(min(limit-items.Len(), math.MaxInt32))))
		}
		page, err := ask(ctx, request)
		if err != nil {
			return all, err
		}
		got.Clear(field(got, "next_page_token"))
		proto.Merge(all, page)
		if !got.Has(field(got, "next_page_token")) || items.Len() >= limit {
			nameReplicasOnce(got)
			return all, nil
		}
	}
}

func field(m protoreflect.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName(name)
}

// nameReplicasOnce is needed because each page names those that it lacks.
func nameReplicasOnce(response protoreflect.Message) {
	of, has := response.Interface().(interface{ GetMissingReplicas() []*pb.MissingReplica })
	if !has {
		return
	}
	missing := of.GetMissingReplicas()
	slices.SortFunc(missing, func(a, b *pb.MissingReplica) int { return cmp.Compare(a.GetAddress(), b.GetAddress()) })
	missing = slices.CompactFunc(missing, func(a, b *pb.MissingReplica) bool { return a.GetAddress() == b.GetAddress() })
	response.Mutable(field(response, "missing_replicas")).List().Truncate(len(missing))
}
