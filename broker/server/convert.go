package server

import (
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

func (s *Server) leaseToProto(info sessions.Info) *pb.Lease {
	out := &pb.Lease{
		Id:          info.Spec.ID,
		Tenant:      info.Spec.Tenant,
		Replica:     s.router.replica(),
		State:       pb.LeaseState_LEASE_STATE_ACTIVE,
		Options:     optionsToProto(info.Spec.Options),
		BrowserId:   info.BrowserID,
		Rung:        int32(info.Rung),
		CreateTime:  timestamppb.New(info.Created),
		Contexts:    int32(info.Usage.Contexts),
		Pages:       int32(info.Usage.Pages),
		Connections: int32(info.Usage.Connections),
	}
	if info.Usage.CPU > 0 {
		out.CpuTime = durationpb.New(info.Usage.CPU)
	}
	if !info.Expires.IsZero() {
		out.ExpireTime = timestamppb.New(info.Expires)
	}
	if info.End != nil {
		out.State, out.End = pb.LeaseState_LEASE_STATE_ENDING, EndToProto(*info.End)
	}
	for _, api := range s.apis {
		if api.Describe != nil {
			api.Describe(out)
		}
	}
	return out
}

// EndToProto converts how a lease ended.
func EndToProto(end lease.End) *pb.LeaseEnd {
	reason := pb.EndReason_value["END_REASON_"+strings.ToUpper(string(end.Reason))]
	return &pb.LeaseEnd{Reason: pb.EndReason(reason), Message: ValidText(end.Message), Warning: ValidText(end.Warning)}
}

func browserToProto(b lease.BrowserStatus) *pb.Browser {
	out := &pb.Browser{
		Id: b.ID, Backend: b.Backend, Endpoint: ValidText(b.Endpoint), Launched: b.Launched, Connected: b.Connected,
		Error: ValidText(b.Error), Capabilities: capabilitiesToProto(b.Capabilities), Leases: int32(b.Leases),
		Confined: b.Confined, Confinement: ValidText(b.Confinement), Guards: b.Guards,
	}
	if b.Version != (devtools.Version{}) {
		out.Version = versionToProto(b.Version)
	}
	return out
}

func versionToProto(v devtools.Version) *pb.BrowserVersion {
	return &pb.BrowserVersion{
		Product: v.Product, ProtocolVersion: v.ProtocolVersion, Revision: v.Revision, UserAgent: v.UserAgent,
		JsVersion: v.JSVersion,
	}
}

func capabilitiesToProto(c lease.Capabilities) *pb.Capabilities {
	return &pb.Capabilities{
		Contexts: c.Contexts, Borrow: c.Borrow, Exclusive: c.Exclusive, Tunnel: c.Tunnel, Files: c.Files,
		Clipboard: c.Clipboard, FileUrls: c.FileURLs, SharedTabs: c.SharedTabs, PageTracing: c.PageTracing, Cdp: c.CDP,
	}
}

// ValidText is for text that may quote a browser's stderr or a path. Protobuf fails a whole message on invalid UTF-8.
func ValidText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
