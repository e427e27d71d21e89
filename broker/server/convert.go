package server

import (
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

func optionsFromProto(o *pb.LeaseOptions) lease.Options {
	pages := o.GetContext()
	return lease.Options{
		Labels: o.GetLabels(),
		TTL:    o.GetTtl().AsDuration(),
		Context: lease.ContextOptions{
			Viewport:  lease.Viewport{Width: int(pages.GetViewport().GetWidth()), Height: int(pages.GetViewport().GetHeight())},
			UserAgent: pages.GetUserAgent(),
			Locale:    pages.GetLocale(),
			TimeZone:  pages.GetTimeZone(),
		},
		Borrow:         o.GetBorrow(),
		SharedTab:      o.GetSharedTab(),
		Exclusive:      o.GetExclusive(),
		LaunchFlags:    o.GetLaunchFlags(),
		WorkerTimeZone: o.GetWorkerTimeZone(),
		Tunnel:         o.GetTunnel() != nil,
		Expose:         o.GetTunnel().GetExpose(),
		Files:          o.GetFiles(),
		DownloadFolder: o.GetDownloadFolder(),
		Profile:        o.GetProfile(),
		SaveProfile:    o.GetSaveProfile(),
		ProfileDraft:   o.GetProfileDraft(),
		Reuse:          o.GetReuse(),
		Evidence:       evidenceOptionsFromProto(o.GetEvidence()),
	}
}

// optionsToProto is for lists, so it has no launch flags.
func optionsToProto(o lease.Options) *pb.LeaseOptions {
	out := &pb.LeaseOptions{
		Labels: o.Labels, Ttl: durationpb.New(o.TTL), Borrow: o.Borrow, SharedTab: o.SharedTab, Exclusive: o.Exclusive,
		WorkerTimeZone: o.WorkerTimeZone, Files: o.Files, Profile: o.Profile, SaveProfile: o.SaveProfile, Reuse: o.Reuse,
		Evidence: evidenceOptionsToProto(o.Evidence),
	}
	if c := o.Context; c != (lease.ContextOptions{}) {
		out.Context = &pb.ContextOptions{UserAgent: c.UserAgent, Locale: c.Locale, TimeZone: c.TimeZone}
		if c.Viewport != (lease.Viewport{}) {
			out.Context.Viewport = &pb.Viewport{Width: int32(c.Viewport.Width), Height: int32(c.Viewport.Height)}
		}
	}
	if o.Tunnel {
		out.Tunnel = &pb.TunnelOptions{Expose: o.Expose}
	}
	return out
}

func (s *Server) leaseToProto(info sessions.Info) *pb.Lease {
	out := &pb.Lease{
		Id:          info.Spec.ID,
		Tenant:      info.Spec.Tenant,
		Replica:     s.replica(),
		State:       pb.LeaseState_LEASE_STATE_ACTIVE,
		Options:     optionsToProto(info.Spec.Options),
		BrowserId:   info.BrowserID,
		CreateTime:  timestamppb.New(info.Created),
		Contexts:    int32(info.Usage.Contexts),
		Pages:       int32(info.Usage.Pages),
		Connections: int32(info.Usage.Connections),
		Handoff:     s.handoffOf(info.Spec.ID),
	}
	if info.Usage.CPU > 0 {
		out.CpuTime = durationpb.New(info.Usage.CPU)
	}
	if !info.Expires.IsZero() {
		out.ExpireTime = timestamppb.New(info.Expires)
	}
	if info.End != nil {
		out.State, out.End = pb.LeaseState_LEASE_STATE_ENDING, endToProto(*info.End)
	}
	return out
}

func endToProto(end lease.End) *pb.LeaseEnd {
	reason := pb.EndReason_value["END_REASON_"+strings.ToUpper(string(end.Reason))]
	return &pb.LeaseEnd{Reason: pb.EndReason(reason), Message: validText(end.Message), Warning: validText(end.Warning)}
}

func browserToProto(b lease.BrowserStatus) *pb.Browser {
	out := &pb.Browser{
		Id: b.ID, Backend: b.Backend, Endpoint: validText(b.Endpoint), Launched: b.Launched, Connected: b.Connected,
		Error: validText(b.Error), Capabilities: capabilitiesToProto(b.Capabilities), Leases: int32(b.Leases),
		Confined: b.Confined, Confinement: validText(b.Confinement),
	}
	if b.Version != (lease.Version{}) {
		out.Version = versionToProto(b.Version)
	}
	return out
}

func versionToProto(v lease.Version) *pb.BrowserVersion {
	return &pb.BrowserVersion{
		Product: v.Product, ProtocolVersion: v.ProtocolVersion, Revision: v.Revision, UserAgent: v.UserAgent,
		JsVersion: v.JSVersion,
	}
}

func capabilitiesToProto(c lease.Capabilities) *pb.Capabilities {
	return &pb.Capabilities{
		Contexts: c.Contexts, Borrow: c.Borrow, Exclusive: c.Exclusive, Tunnel: c.Tunnel, Files: c.Files,
		Clipboard: c.Clipboard, FileUrls: c.FileURLs, SharedTabs: c.SharedTabs, PageTracing: c.PageTracing,
	}
}

// validText is for text that may quote a browser's stderr or a path. Protobuf fails a whole message on invalid UTF-8.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
