package server

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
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
		return request, lease.ErrInvalid.Errorf("bad query string: %v", err)
	}
	values.Del(tokenKey)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		option, known := queryOptions[key]
		if !known {
			return request, lease.ErrInvalid.Errorf("unknown option %.64q; the options are %s",
				key, strings.Join(slices.Sorted(maps.Keys(queryOptions)), ", "))
		}
		if len(values[key]) > 1 && !option.repeats {
			return request, lease.ErrInvalid.Errorf("the option %s is given twice", key)
		}
		for _, value := range values[key] {
			if err := option.set(&request, value); err != nil {
				return request, lease.ErrInvalid.Errorf("bad %s %.64q: %v", key, value, err)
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
	name, value, ok := strings.Cut(label, "=")
	if !ok {
		return errors.New("it must be NAME=VALUE")
	}
	if request.Options.Labels == nil {
		request.Options.Labels = map[string]string{}
	}
	request.Options.Labels[name] = value
	return nil
}

func setViewport(request *sessions.Request, size string) error {
	w, h, _ := strings.Cut(size, "x")
	width, _ := strconv.Atoi(w)
	height, _ := strconv.Atoi(h)
	if width < 1 || height < 1 {
		return errors.New("it must be WIDTHxHEIGHT, such as 1280x720")
	}
	request.Options.Context.Viewport = lease.Viewport{Width: width, Height: height}
	return nil
}

func setMaxWait(request *sessions.Request, value string) error {
	wait, err := time.ParseDuration(value)
	if err != nil {
		return errors.New("it must be a duration such as 30s")
	}
	request.MaxWait = &wait
	return nil
}
