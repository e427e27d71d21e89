package evidence

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/sys/version"
)

// object is a part of a HAR 1.2 file. Names that start with an underscore are those that Chrome's own export adds.
type object = map[string]any

func writeHAR(w io.Writer, log activity.Log, browser string) error {
	pages, entries, listed := []object{}, []object{}, map[int]bool{}
	for _, page := range log.Pages {
		listed[page.Number] = true
		pages = append(pages, object{
			"id": pageName(page.Origin), "title": page.URL, "startedDateTime": page.Opened.UTC().Format(timeLayout),
			"pageTimings": object{"onContentLoad": -1, "onLoad": -1},
		})
	}
	for _, request := range log.Requests {
		entry := harEntry(request)
		if listed[request.Page.Number] {
			entry["pageref"] = pageName(request.Page)
		}
		entries = append(entries, entry)
	}
	name, release, _ := strings.Cut(browser, "/")
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	return encoder.Encode(object{"log": object{
		"version": "1.2", "creator": object{"name": "Browser Broker", "version": version.String()},
		"browser": object{"name": name, "version": release}, "pages": pages, "entries": entries,
	}})
}

var harProtocols = map[string]string{"h2": "HTTP/2", "h3": "HTTP/3"}

func harEntry(r activity.Request) object {
	protocol := strings.ToUpper(cmp.Or(harProtocols[r.Response.Protocol], r.Response.Protocol))
	request := object{
		"method": r.Method, "url": r.URL, "httpVersion": protocol, "headers": headers(r.Headers), "headersSize": -1,
		"cookies": cookies(r.Headers, "cookie"), "queryString": query(r.URL), "bodySize": r.Body.Size,
	}
	if r.Body.Data != "" {
		request["postData"] = object{"mimeType": activity.Value(r.Headers, "content-type"), "text": r.Body.Data}
	} else if r.Body.Missing != "" {
		request["comment"] = "The body is left out: " + r.Body.Missing
	}
	response := object{
		"status": r.Response.Status, "statusText": cmp.Or(r.Response.StatusText, http.StatusText(r.Response.Status)),
		"httpVersion": protocol, "headers": headers(r.Response.Headers), "headersSize": -1, "bodySize": -1,
		"cookies": cookies(r.Response.Headers, "set-cookie"), "redirectURL": activity.Value(r.Response.Headers, "location"),
		"content": content(r.Response), "_transferSize": r.Response.Transferred,
	}
	timings, total := harTimings(r)
	entry := object{
		"startedDateTime": r.Time.UTC().Format(timeLayout), "time": total, "timings": timings, "cache": object{},
		"request": request, "response": response, "_resourceType": strings.ToLower(r.Type),
	}
	if r.Error != "" {
		response["_error"] = r.Error
	} else if !r.Done {
		entry["comment"] = "The request had not finished when its page or the lease ended."
	}
	return entry
}

func headers(list []activity.Header) []activity.Header { return append([]activity.Header{}, list...) }

func content(r activity.Response) object {
	kind := cmp.Or(activity.Value(r.Headers, "content-type"), r.MIMEType, "x-unknown")
	c := object{"size": r.Body.Size, "mimeType": kind}
	switch data := r.Body.Data; {
	case r.Body.Missing != "":
		c["comment"] = "The body is left out: " + r.Body.Missing
	case !utf8.ValidString(data):
		c["text"], c["encoding"] = base64.StdEncoding.EncodeToString([]byte(data)), "base64"
	case data != "":
		c["text"] = data
	}
	return c
}

// cookies reads the headers of a name. Only the first pair of a Set-Cookie is a cookie.
func cookies(list []activity.Header, header string) []activity.Header {
	found := []activity.Header{}
	for _, h := range list {
		if !strings.EqualFold(h.Name, header) {
			continue
		}
		for pair := range strings.SplitSeq(h.Value, ";") {
			name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
			found = append(found, activity.Header{Name: name, Value: value})
			if header == "set-cookie" {
				break
			}
		}
	}
	return found
}

func query(address string) []activity.Header {
	found := []activity.Header{}
	_, pairs, _ := strings.Cut(address, "?")
	plain := func(text string) string {
		decoded, _ := url.QueryUnescape(text)
		return cmp.Or(decoded, text)
	}
	for pair := range strings.SplitSeq(pairs, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" {
			found = append(found, activity.Header{Name: plain(name), Value: plain(value)})
		}
	}
	return found
}

// harTimings returns phases that add up to total, as the format demands. ssl is a part of connect.
func harTimings(r activity.Request) (phases map[string]float64, total float64) {
	span := func(from, to float64) float64 {
		if from < 0 || to < from {
			return -1
		}
		return math.Round((to-from)*1000) / 1000
	}
	whole := float64(r.Duration) / float64(time.Millisecond)
	phases = map[string]float64{"blocked": -1, "dns": -1, "connect": -1, "ssl": -1, "send": 0, "receive": 0}
	phases["wait"] = span(0, whole)
	if t := r.Response.Timing; t != nil {
		phases["dns"], phases["connect"] = span(t.DNSStart, t.DNSEnd), span(t.ConnectStart, t.ConnectEnd)
		phases["ssl"], phases["send"] = span(t.SSLStart, t.SSLEnd), max(0, span(t.SendStart, t.SendEnd))
		phases["blocked"] = span(max(0, phases["dns"])+max(0, phases["connect"]), t.SendStart)
		phases["wait"] = max(0, span(t.SendEnd, t.ReceiveHeadersEnd))
		phases["receive"] = max(0, span(t.ReceiveHeadersEnd, whole))
	}
	for name, ms := range phases {
		if name != "ssl" {
			total += max(0, ms)
		}
	}
	return phases, span(0, total)
}
