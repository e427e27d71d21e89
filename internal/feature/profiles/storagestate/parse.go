package storagestate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/net/idna"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// originQuota is how many UTF-16 units of names and values Chrome keeps in one localStorage.
const originQuota = 5 << 20

// Parse reads storageState JSON, and refuses what Chrome would. The notices tell the user what was left out.
func Parse(data []byte, now time.Time) (state *State, notices []string, err error) {
	top, err := parseTop(data)
	if err != nil {
		return nil, nil, err
	}
	state, expired := &State{}, 0
	for o := range top.each("cookies") {
		if c := o.cookie(); c.Expired(now) {
			expired++
		} else {
			state.Cookies = append(state.Cookies, c)
		}
	}
	state.Origins = top.origins()
	top.skipRest()
	if top.err != nil {
		return nil, nil, top.err
	}
	if expired > 0 {
		notices = append(notices, "left out "+english.Plural(expired, "expired cookie", ""))
	}
	if len(top.skipped) > 0 {
		notices = append(notices, "a profile holds cookies and localStorage only; left out: "+top.skippedKeys())
	}
	return state, notices, nil
}

const wanted = `Playwright's storageState, {"cookies": [...], "origins": [...]}`

func parseTop(data []byte) (top object, err error) {
	if len(data) > MaxBytes {
		return top, ErrTooLarge
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil || !utf8.Valid(data) {
		return top, errors.New("it is not UTF-8 text")
	}
	top.reader = &reader{skipped: map[string]bool{}}
	err = json.Unmarshal(data, &top.fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok { // its own text quotes the input
		before := data[:max(syntax.Offset-1, 0)]
		line, column := bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1
		return top, fmt.Errorf("the JSON is broken or cut short at line %d, column %d; it must be %s", line, column, wanted)
	}
	if top.fields["cookies"] == nil && top.fields["origins"] == nil {
		return top, errors.New("it has neither cookies nor origins at the top; it must be " + wanted)
	}
	return top, nil
}

func (o object) origins() (origins []Origin) {
	seen := map[Area]string{}
	for _, key := range []string{"origins", "partitionedOrigins"} {
		for entry := range o.each(key) {
			origin := entry.origin()
			if first, ok := seen[origin.Area]; ok {
				entry.fail("origin", "repeats "+first)
			}
			seen[origin.Area] = entry.place + "origin"
			if len(origin.LocalStorage) > 0 {
				origins = append(origins, origin)
			}
		}
	}
	return origins
}

func (o object) origin() (origin Origin) {
	origin.Origin = o.getOrigin("origin")
	if origin.Origin == "" {
		o.fail("origin", "is missing")
	}
	origin.PartitionKey = o.getOrigin("partitionKey")
	units := 0
	for entry := range o.each("localStorage") {
		var item Item
		entry.need("name", &item.Name, "a string")
		entry.need("value", &item.Value, "a string")
		units += item.Name.units() + item.Value.units()
		origin.LocalStorage = append(origin.LocalStorage, item)
	}
	if units > originQuota {
		o.fail("localStorage", fmt.Sprintf("has %d characters, and Chrome keeps %d for an origin", units, originQuota))
	}
	return origin
}

// units is the string's length in JavaScript.
func (t Text) units() (n int) {
	var text string
	_ = json.Unmarshal([]byte(t), &text) // a missing one is empty
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

// getOrigin returns a field that names a web origin, as Chrome spells it, or "".
func (o object) getOrigin(key string) string {
	var text string
	if !o.get(key, &text, "a string") || text == "" {
		return ""
	}
	u, host := parseWebURL(text)
	if u == nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.User != nil {
		o.fail(key, "must be an http or https origin without a path, such as https://example.com")
		return ""
	}
	port, _ := strconv.Atoi(u.Port())
	if port == 0 || port == map[string]int{"http": 80, "https": 443}[u.Scheme] {
		return u.Scheme + "://" + host
	}
	return fmt.Sprintf("%s://%s:%d", u.Scheme, host, port)
}

// parseWebURL returns nil for what is not an http or https URL.
func parseWebURL(text string) (u *url.URL, host string) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, ""
	}
	port, _ := strconv.Atoi(u.Port())
	host = canonicalHost(u.Hostname())
	if host == "" || port > 65535 {
		return nil, ""
	}
	return u, host
}

var hostName = regexp.MustCompile(`^[a-z0-9_-][a-z0-9._-]*$`)

// canonicalHost returns "" for what is neither a host's name nor its address.
func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && address.Is6() && address.Zone() == "" {
		return "[" + address.String() + "]"
	}
	host, err := idna.ToASCII(strings.ToLower(host))
	if err != nil || !hostName.MatchString(host) {
		return ""
	}
	return host
}
