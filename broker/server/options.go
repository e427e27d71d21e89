package server

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/wire/optiontext"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// queryOption is a key in the query string of /cdp.
type queryOption struct {
	repeats bool
	set     func(request *sessions.Request, value string) error
}

// queryOptions are named after brokerctl's flags.
var queryOptions = map[string]queryOption{
	"label":        {repeats: true, set: setLabel},
	"worker":       {set: func(r *sessions.Request, name string) error { return setLabel(r, "worker="+name) }},
	"job":          {set: func(r *sessions.Request, name string) error { return setLabel(r, "job="+name) }},
	"viewport":     {set: setViewport},
	"user-agent":   {set: setText(func(o *lease.Options) *string { return &o.Context.UserAgent })},
	"locale":       {set: setText(func(o *lease.Options) *string { return &o.Context.Locale })},
	"time-zone":    {set: setText(func(o *lease.Options) *string { return &o.Context.TimeZone })},
	"borrow":       {set: setSwitch(func(o *lease.Options) *bool { return &o.Borrow })},
	"shared-tab":   {set: setSwitch(func(o *lease.Options) *bool { return &o.SharedTab })},
	"exclusive":    {set: setSwitch(func(o *lease.Options) *bool { return &o.Exclusive })},
	"profile":      {set: setText(func(o *lease.Options) *string { return &o.Profile })},
	"save-profile": {set: setSwitch(func(o *lease.Options) *bool { return &o.SaveProfile })},
	"reuse":        {set: setText(func(o *lease.Options) *string { return &o.Reuse })},
	"max-wait":     {set: setMaxWait},

	"evidence":        {set: setEvidenceMode},
	"evidence-bodies": {set: setSwitch(func(o *lease.Options) *bool { return &o.Evidence.Bodies })},
	"video":           {set: setSwitch(func(o *lease.Options) *bool { return &o.Evidence.Video })},
}

func requestFromQuery(query string) (request sessions.Request, err error) {
	// A user agent has semicolons, which browsers and Node leave as they are and Go refuses.
	values, err := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B"))
	if err != nil {
		return request, refuse.Invalid.Errorf("bad query string: %v", err)
	}
	values.Del(tokenKey)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		option, known := queryOptions[key]
		if !known {
			return request, refuse.Invalid.Errorf("unknown option %.64q; the options are %s",
				key, strings.Join(slices.Sorted(maps.Keys(queryOptions)), ", "))
		}
		if len(values[key]) > 1 && !option.repeats {
			return request, refuse.Invalid.Errorf("the option %s is given twice", key)
		}
		for _, value := range values[key] {
			if err := option.set(&request, value); err != nil {
				return request, refuse.Invalid.Errorf("bad %s %.64q: %v", key, value, err)
			}
		}
	}
	return request, nil
}

func setText(field func(*lease.Options) *string) func(*sessions.Request, string) error {
	return func(request *sessions.Request, value string) error {
		*field(&request.Options) = value
		return nil
	}
}

func setSwitch(field func(*lease.Options) *bool) func(*sessions.Request, string) error {
	return func(request *sessions.Request, value string) error {
		on, err := strconv.ParseBool(value)
		if err != nil && value != "" {
			return errors.New("it must be true or false")
		}
		*field(&request.Options) = on || value == ""
		return nil
	}
}

func setLabel(request *sessions.Request, label string) error {
	if request.Options.Labels == nil {
		request.Options.Labels = map[string]string{}
	}
	return optiontext.Label(request.Options.Labels, label)
}

func setViewport(request *sessions.Request, size string) error {
	width, height, err := optiontext.Viewport(size)
	request.Options.Context.Viewport = lease.Viewport{Width: int(width), Height: int(height)}
	return err
}

func setMaxWait(request *sessions.Request, value string) error {
	wait, err := time.ParseDuration(value)
	if err != nil {
		return errors.New("it must be a duration such as 30s")
	}
	request.MaxWait = &wait
	return nil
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

var evidenceModes = map[pb.EvidenceMode]lease.EvidenceMode{
	pb.EvidenceMode_EVIDENCE_MODE_ON_FAILURE: lease.OnFailure, pb.EvidenceMode_EVIDENCE_MODE_ALWAYS: lease.Always,
}

func evidenceOptionsFromProto(o *pb.EvidenceOptions) lease.EvidenceOptions {
	mode, known := evidenceModes[o.GetMode()]
	if !known && o.GetMode() != pb.EvidenceMode_EVIDENCE_MODE_UNSPECIFIED {
		mode = lease.EvidenceMode(o.GetMode().String()) // to be refused
	}
	return lease.EvidenceOptions{Mode: mode, Bodies: o.GetBodies(), Video: o.GetVideo(), AwaitExitCode: o.GetAwaitExitCode()}
}

func evidenceOptionsToProto(o lease.EvidenceOptions) *pb.EvidenceOptions {
	for number, mode := range evidenceModes {
		if mode == o.Mode {
			return &pb.EvidenceOptions{Mode: number, Bodies: o.Bodies, Video: o.Video, AwaitExitCode: o.AwaitExitCode}
		}
	}
	return nil
}

func setEvidenceMode(request *sessions.Request, value string) error {
	if mode := lease.EvidenceMode(value); mode == lease.OnFailure || mode == lease.Always {
		request.Options.Evidence.Mode = mode
	} else if value != "off" {
		return errors.New("it must be off, on-failure or always")
	}
	return nil
}
