package server

import (
	"net/url"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/optiontext"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

func requestFromQuery(query string) (sessions.Request, error) {
	values, err := QueryValues(query)
	if err != nil {
		return sessions.Request{}, err
	}
	acquire, err := optiontext.Query(values)
	if err != nil {
		return sessions.Request{}, refuse.Invalid.Errorf("%v", err)
	}
	return RequestFromProto(acquire), nil
}

// QueryValues reads a URL's query, and leaves out the token.
func QueryValues(query string) (url.Values, error) {
	// A user agent has semicolons, which browsers and Node leave as they are and Go refuses.
	values, err := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B"))
	if err != nil {
		return nil, refuse.Invalid.Errorf("bad query string: %v", err)
	}
	values.Del(tokenKey)
	return values, nil
}

// RequestFromProto converts a request for a lease.
func RequestFromProto(acquire *pb.Acquire) sessions.Request {
	request := sessions.Request{RequestID: acquire.GetRequestId(), Options: optionsFromProto(acquire.GetOptions())}
	if wait := acquire.GetMaxWait(); wait != nil {
		request.MaxWait = new(wait.AsDuration())
	}
	return request
}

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
		Borrow:                o.GetBorrow(),
		SharedTab:             o.GetSharedTab(),
		Exclusive:             o.GetExclusive(),
		FreshContexts:         o.GetFreshContexts(),
		LaunchFlags:           o.GetLaunchFlags(),
		BrowserKind:           o.GetBrowserKind(),
		Language:              o.GetLanguage(),
		Hosts:                 o.GetTunnel().GetHosts(),
		Browser:               o.GetBrowser(),
		ProfileFolder:         o.GetProfileFolder(),
		DiscardProfileChanges: o.GetDiscardProfileChanges(),
		WorkerTimeZone:        o.GetWorkerTimeZone(),
		Tunnel:                o.GetTunnel() != nil,
		Expose:                o.GetTunnel().GetExpose(),
		Files:                 o.GetFiles(),
		DownloadFolder:        o.GetDownloadFolder(),
		Profile:               o.GetProfile(),
		SaveProfile:           o.GetSaveProfile(),
		ProfileDraft:          o.GetProfileDraft(),
		Reuse:                 o.GetReuse(),
		Evidence:              evidenceOptionsFromProto(o.GetEvidence()),
		JobID:                 o.GetJobId(),
		Driver:                driverFromProto(o.GetDriver()),
	}
}

func driverFromProto(o *pb.DriverOptions) *lease.DriverOptions {
	if o == nil {
		return nil
	}
	out := &lease.DriverOptions{
		Protocol: lease.DriverProtocol(o.GetProtocol()), ClientVersion: o.GetClientVersion(), Watched: o.GetWatched(),
	}
	for _, b := range o.GetBrowsers() {
		out.Browsers = append(out.Browsers, lease.DriverBrowser{
			Name: b.GetName(), Version: b.GetVersion(), Platform: b.GetPlatform(),
		})
	}
	return out
}

// optionsToProto is for lists, so it has no launch flags.
func optionsToProto(o lease.Options) *pb.LeaseOptions {
	out := &pb.LeaseOptions{
		Labels: o.Labels, Ttl: durationpb.New(o.TTL), Borrow: o.Borrow, SharedTab: o.SharedTab, Exclusive: o.Exclusive,
		FreshContexts:  o.FreshContexts,
		WorkerTimeZone: o.WorkerTimeZone, Files: o.Files, Profile: o.Profile, SaveProfile: o.SaveProfile, Reuse: o.Reuse,
		Evidence: evidenceOptionsToProto(o.Evidence), BrowserKind: o.BrowserKind, Browser: o.Browser, JobId: o.JobID,
	}
	if c := o.Context; c != (lease.ContextOptions{}) {
		out.Context = &pb.ContextOptions{UserAgent: c.UserAgent, Locale: c.Locale, TimeZone: c.TimeZone}
		if c.Viewport != (lease.Viewport{}) {
			out.Context.Viewport = &pb.Viewport{Width: int32(c.Viewport.Width), Height: int32(c.Viewport.Height)}
		}
	}
	if o.Driver != nil {
		out.Driver = &pb.DriverOptions{Protocol: pb.DriverProtocol(o.Driver.Protocol)}
	}
	if o.Tunnel {
		out.Tunnel = &pb.TunnelOptions{Expose: o.Expose}
	}
	return out
}

var evidenceModes = map[pb.EvidenceMode]lease.EvidenceMode{
	pb.EvidenceMode_EVIDENCE_MODE_ON_FAILURE: lease.OnFailure, pb.EvidenceMode_EVIDENCE_MODE_ALWAYS: lease.Always,
}

func evidenceOptionsFromProto(o *pb.EvidenceOptions) lease.EvidenceOptions {
	mode, known := evidenceModes[o.GetMode()]
	if !known && o.GetMode() != pb.EvidenceMode_EVIDENCE_MODE_UNSPECIFIED {
		mode = lease.EvidenceMode(o.GetMode().String()) // to be refused
	}
	return lease.EvidenceOptions{
		Mode: mode, Bodies: o.GetBodies(), Video: o.GetVideo(), AwaitExitCode: o.GetAwaitExitCode(),
	}
}

func evidenceOptionsToProto(o lease.EvidenceOptions) *pb.EvidenceOptions {
	for number, mode := range evidenceModes {
		if mode == o.Mode {
			return &pb.EvidenceOptions{Mode: number, Bodies: o.Bodies, Video: o.Video, AwaitExitCode: o.AwaitExitCode}
		}
	}
	return nil
}
