// Package optiontext reads lease options from text: brokerctl's flags, and the query of /cdp.
package optiontext

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// Flags returns the options, and the request that they fill in.
func Flags() (*pflag.FlagSet, *pb.Acquire) {
	flags := pflag.NewFlagSet("lease", pflag.ContinueOnError)
	o := &pb.LeaseOptions{Labels: map[string]string{}, Context: &pb.ContextOptions{}, Evidence: &pb.EvidenceOptions{}}
	request := &pb.Acquire{Options: o}
	label := func(key string) func(string) error {
		return func(value string) error {
			o.Labels[key] = cmp.Or(value, o.Labels[key]) // a script's variable may be empty
			return nil
		}
	}
	flags.Func("worker", "the `name` in the worker label (default: the host name)", label("worker"))
	flags.Func("job", "the `name` in the job label (default: from the CI system's variables)", label("job"))
	flags.Func("label", "another label, as `KEY=VALUE`; may be repeated",
		func(text string) error { return setLabel(o.Labels, text) })
	flags.Func("max-wait", "the longest `duration` to queue (default: the broker's limit)", func(text string) error {
		wait, err := time.ParseDuration(text)
		if err != nil || wait < 0 {
			return errors.New("want 0s, or a duration above zero such as 30s")
		}
		request.MaxWait = durationpb.New(wait)
		return nil
	})
	flags.Func("viewport", "the size of pages, as `WIDTHxHEIGHT`", func(text string) (err error) {
		o.Context.Viewport, err = viewport(text)
		return err
	})
	flags.StringVar(&o.Context.UserAgent, "user-agent", "", "the user agent of pages")
	flags.StringVar(&o.Context.Locale, "locale", "", "the language of pages, such as de-CH")
	flags.StringVar(&o.Context.TimeZone, "time-zone", "", "the time zone of pages, such as Europe/Zurich")
	flags.StringVar(&o.Browser, "browser", "", "the `build` to launch, by its name or major version in brokerctl status")
	flags.BoolVar(&o.Borrow, "borrow", false, "open tabs in the browser's default context, with its owner's logins")
	flags.BoolVar(&o.SharedTab, "shared-tab", false, "with --borrow, take a tab that the owner shares by the extension")
	flags.BoolVar(&o.Exclusive, "exclusive", false, "take a launched browser of its own")
	flags.BoolVar(&o.FreshContexts, "fresh-contexts", false, "never recycle a closed context, which takes more CPU")
	flags.StringVar(&o.Profile, "profile", "", "start each context with the cookies and localStorage of this `name`")
	flags.BoolVar(&o.SaveProfile, "save-profile", false, "on a clean release, store the last context as the --profile")
	flags.StringVar(&o.Reuse, "reuse", "", "take turns at one live default context with other leases that have this `key`")
	const when = "`when` to keep the pages' console, requests and last screenshots: off (default), on-failure or always"
	flags.Func("evidence", when, func(word string) error {
		o.Evidence.Mode = pb.EvidenceMode(slices.Index([]string{"off", "on-failure", "always"}, word))
		if o.Evidence.Mode < 0 {
			return errors.New("want off, on-failure or always")
		}
		return nil
	})
	flags.BoolVar(&o.Evidence.Bodies, "evidence-bodies", false, "with --evidence, also keep request and response bodies")
	flags.BoolVar(&o.Evidence.Video, "video", false, "with --evidence, also keep a video of the active page")
	return flags, request
}

// Query reads options that are named after the flags.
func Query(values url.Values) (*pb.Acquire, error) {
	flags, request := Flags()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		flag := flags.Lookup(key)
		if flag == nil {
			var names []string
			flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
			return nil, fmt.Errorf("unknown option %.64q; the options are %s", key, strings.Join(names, ", "))
		}
		if len(values[key]) > 1 && key != "label" {
			return nil, fmt.Errorf("the option %s is given twice", key)
		}
		for _, value := range values[key] {
			err := flag.Value.Set(cmp.Or(value, flag.NoOptDefVal))
			if errors.Is(err, strconv.ErrSyntax) {
				err = errors.New("want true or false")
			}
			if err != nil {
				return nil, fmt.Errorf("bad %s %.64q: %w", key, value, err)
			}
		}
	}
	return request, nil
}

func setLabel(labels map[string]string, text string) error {
	key, value, ok := strings.Cut(text, "=")
	if !ok || key == "" {
		return errors.New("want KEY=VALUE")
	}
	labels[key] = value
	return nil
}

func viewport(text string) (*pb.Viewport, error) {
	widthText, heightText, _ := strings.Cut(strings.ToLower(text), "x")
	width, widthErr := strconv.ParseInt(widthText, 10, 32)
	height, heightErr := strconv.ParseInt(heightText, 10, 32)
	if widthErr != nil || heightErr != nil || width < 1 || height < 1 {
		return nil, errors.New("want WIDTHxHEIGHT in pixels, such as 1280x720")
	}
	return &pb.Viewport{Width: int32(width), Height: int32(height)}, nil
}
