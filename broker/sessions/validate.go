package sessions

import (
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the broker's host may have no zone files
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// MinTTL is the shortest TTL. Below it, a busy host would end healthy leases.
const MinTTL = time.Second

// JobID matches the id of a job, which is also the name of a folder.
var JobID = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

const (
	maxRequestIDBytes  = 128
	maxLabels          = 32
	maxLabelKeyBytes   = 64
	maxLabelValueBytes = 1024
	maxViewportSide    = 16384
	maxUserAgentBytes  = 1024
	maxNameBytes       = 64 // of a locale or a time zone
	maxLaunchFlags     = 256
	maxLaunchFlagBytes = 8192
	maxExposed         = 64
	maxExposedBytes    = 300
	maxMessageBytes    = 1024
)

func (c Config) checkRequest(request Request) error {
	if request.MaxWait != nil && *request.MaxWait < 0 {
		return refuse.Invalid.Errorf("max_wait %s is negative", *request.MaxWait)
	}
	options := request.Options
	if options.JobID != "" && !JobID.MatchString(options.JobID) {
		return refuse.Invalid.Errorf("%.80q is not a job's id", options.JobID)
	}
	return cmp.Or(
		checkText("request_id", request.RequestID, maxRequestIDBytes),
		c.checkTTL(options.TTL),
		checkLabels(options.Labels),
		checkViewport(options.Context.Viewport),
		checkUserAgent(options.Context.UserAgent),
		checkLocale(options.Context.Locale),
		checkTimeZone("the time zone", options.Context.TimeZone),
		checkTimeZone("the worker's time zone", options.WorkerTimeZone),
		checkText("the profile's name", options.Profile, maxLabelValueBytes),
		checkText("the reuse key", options.Reuse, maxLabelValueBytes),
		checkText("the download folder", options.DownloadFolder, lease.MaxDownloadPath),
		checkText("the profile folder", options.ProfileFolder, lease.MaxDownloadPath),
		checkText("the browser", options.Browser+options.BrowserKind, 2*maxNameBytes),
		checkList("host", options.Hosts, hostpattern.MaxHosts, maxExposedBytes),
		checkList("launch flag", options.LaunchFlags, maxLaunchFlags, maxLaunchFlagBytes),
		checkList("exposed host", options.Expose, maxExposed, maxExposedBytes),
	)
}

// checkText never repeats the text, which may be secret.
func checkText(what, text string, maxBytes int) error {
	if len(text) > maxBytes {
		return refuse.Invalid.Errorf("%s has %d bytes; the limit is %d", what, len(text), maxBytes)
	}
	if !utf8.ValidString(text) {
		return refuse.Invalid.Errorf("%s is not valid UTF-8", what)
	}
	return nil
}

func checkList(what string, items []string, maxItems, maxBytes int) error {
	if len(items) > maxItems {
		return refuse.Invalid.Errorf("there are %d %ss; the limit is %d", len(items), what, maxItems)
	}
	for _, item := range items {
		if err := checkText("one "+what, item, maxBytes); err != nil {
			return err
		}
	}
	return nil
}

func (c Config) checkTTL(ttl time.Duration) error {
	if longest := max(c.MaxTTL, c.TTL); ttl != 0 && (ttl < MinTTL || ttl > longest) {
		return refuse.Invalid.Errorf("the TTL %s is not between %s and %s (--max-lease-ttl)", ttl, MinTTL, longest)
	}
	return nil
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return refuse.Invalid.Errorf("there are %d labels; the limit is %d", len(labels), maxLabels)
	}
	for key, value := range labels {
		if key == "" {
			return refuse.Invalid.Errorf("a label has no name")
		}
		if err := checkText("a label's name", key, maxLabelKeyBytes); err != nil {
			return err
		}
		if err := checkText("the label "+strconv.Quote(key), value, maxLabelValueBytes); err != nil {
			return err
		}
	}
	return nil
}

func checkViewport(v lease.Viewport) error {
	if v != (lease.Viewport{}) && (min(v.Width, v.Height) < 1 || max(v.Width, v.Height) > maxViewportSide) {
		return refuse.Invalid.Errorf("the viewport %dx%d needs a width and a height from 1 to %d",
			v.Width, v.Height, maxViewportSide)
	}
	return nil
}

func checkUserAgent(agent string) error {
	if strings.ContainsFunc(agent, unicode.IsControl) {
		return refuse.Invalid.Errorf("the user agent %.100q has a control character", agent)
	}
	return checkText("the user agent", agent, maxUserAgentBytes)
}

func checkLocale(locale string) error {
	if err := checkText("the locale", locale, maxNameBytes); err != nil || locale == "" {
		return err
	}
	// The parser forgives "de_CH", but it would go into Accept-Language as it is.
	if _, err := language.Parse(locale); err != nil || strings.Contains(locale, "_") {
		return refuse.Invalid.Errorf("the locale %q is not a BCP 47 tag such as de-CH", locale)
	}
	return nil
}

func checkTimeZone(what, zone string) error {
	if err := checkText(what, zone, maxNameBytes); err != nil || zone == "" {
		return err
	}
	// Go also loads "Local" and whatever else lies among the host's zone files, such as "localtime" and "posix/UTC".
	known := unicode.IsUpper(rune(zone[0])) && zone != "Local" && zone != "Factory" && path.Clean(zone) == zone
	if _, err := time.LoadLocation(zone); err != nil || !known {
		return refuse.Invalid.Errorf("%s %q is not an IANA name such as Europe/Zurich", what, zone)
	}
	return nil
}
