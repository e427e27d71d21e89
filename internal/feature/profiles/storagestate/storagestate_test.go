package storagestate_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
)

var now = time.Unix(2000, 0)

func convert(t *testing.T, text string) (exported string, notices []string) {
	t.Helper()
	state, notices, err := storagestate.Parse([]byte(text), now)
	if err != nil {
		t.Fatal(err)
	}
	data, _, err := state.Playwright()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(data)), notices
}

func TestParse(t *testing.T) {
	const written = `{
		"cookies": [
			{"name": "a", "value": "é", "url": "https://Shop.test/cart/item", "partitionKey": "https://top.test"},
			{"name": "b", "value": "", "domain": ".bücher.test", "path": "/", "sameSite": "None", "expires": 2001.5, "size": 1},
			{"name": "old", "value": "1", "domain": "shop.test", "path": "/", "expires": 0}
		],
		"origins": [
			{"origin": "HTTPS://Shop.test:443/", "localStorage": [{"name": "<", "value": "\ud800"}],
		"indexedDB": [{}], "opfs": []},
			{"origin": "http://empty.test", "localStorage": []}
		],
		"partitionedOrigins": [
			{"origin": "http://[::1]:81", "partitionKey": "https://top.test", "localStorage": [{"name": "", "value": ""}]}
		]
	}`
	const want = `{"cookies":[{"name":"a","value":"é","domain":"shop.test","path":"/cart","expires":-1,"httpOnly":false,` +
		`"secure":true,"sameSite":"Lax","partitionKey":"https://top.test","_crHasCrossSiteAncestor":true},` +
		`{"name":"b","value":"","domain":".xn--bcher-kva.test","path":"/","expires":2001.5,"httpOnly":false,` +
		`"secure":false,"sameSite":"Lax"}],` +
		`"origins":[{"origin":"https://shop.test","localStorage":[{"name":"<","value":"\ud800"}]}],"partitionedOrigins":` +
		`[{"origin":"http://[::1]:81","partitionKey":"https://top.test","localStorage":[{"name":"","value":""}]}]}`
	wantNotices := []string{
		"left out 1 expired cookie",
		"a profile holds cookies and localStorage only; left out: cookies[].size, origins[].indexedDB",
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(written)
	for form, text := range map[string]string{
		"plain": written, "Notepad": "\ufeff" + strings.ReplaceAll(written, "\n", "\r\n"), "PowerShell": wide,
	} {
		if got, notices := convert(t, text); got != want || !reflect.DeepEqual(notices, wantNotices) {
			t.Errorf("%s: got %s with %q", form, got, notices)
		}
	}
	if got, notices := convert(t, want); got != want || notices != nil {
		t.Errorf("an export, read again: got %s with %q", got, notices)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	cookie := func(fields string) string {
		return `{"cookies": [{"name": "a", "value": "b", "url": "http://a.test"},
			{"name": "s3cret", "value": "s3cret", "domain": "a.test", "path": "/", ` + fields + `}]}`
	}
	items := func(list string) string {
		return `{"origins": [{"origin": "http://a.test", "localStorage": [` + list + `]}]}`
	}
	for text, want := range map[string]string{
		``:                                      "line 1, column 1",
		"{\n\"cookies\": s3cret":                "line 2, column 12",
		"{\"cookies\": [\"\xe9\"]}":             "not UTF-8",
		`[{"name": "s3cret"}]`:                  "neither cookies nor origins",
		`{"cookies": "s3cret"}`:                 "cookies must be a list",
		`{"cookies": [null]}`:                   "cookies[0] must be an object",
		cookie(`"value": null`):                 "cookies[1].value is missing",
		cookie(`"value": "s3cret\n"`):           "cookies[1].value has a control character",
		cookie(`"domain": "https://s3cret"`):    "cookies[1].domain must be a host",
		cookie(`"path": "s3cret"`):              "cookies[1].path must be",
		cookie(`"expires": 1800000000000`):      "cookies[1].expires must be a Unix time in seconds",
		cookie(`"secure": "s3cret"`):            "cookies[1].secure must be true or false",
		cookie(`"sameSite": "s3cret"`):          "cookies[1].sameSite must be Strict",
		cookie(`"name": "__Host-s3cret"`):       "cookies[1].secure must be true",
		items(`{"name": "s3cret", "value": 1}`): "origins[0].localStorage[0].value must be a string",

		`{"origins": [{"origin": "file:///s3cret"}]}`: "origins[0].origin must be an http",
		`{"origins": [{"origin": "http://a.test"}, {"origin": "http://a.test:80"}]}`: "origins[1].origin repeats " +
			"origins[0]",
		items(fmt.Sprintf(`{"name": "😀", "value": %q}`, strings.Repeat("x", 5<<20-1))): "origins[0].localStorage has 5242881",
	} {
		_, _, err := storagestate.Parse([]byte(text), now)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.200s: got %v, want %q and no contents", text, err, want)
		}
	}
}

func TestCurl(t *testing.T) {
	state := storagestate.State{Cookies: []storagestate.Cookie{
		{Name: "session", Value: "1", Domain: "[::1]", Path: "/", Expires: storagestate.Session, HTTPOnly: true},
		{Name: "own", Domain: ".a.test", Path: "/", Expires: 2001.5, Secure: true, PartitionKey: "https://a.test",
			CrossSiteAncestor: new(false)},
		{Name: "expired", Domain: "a.test", Path: "/", Expires: 1999},
		{Value: "nameless", Domain: "a.test", Path: "/", Expires: storagestate.Session},
	}}
	const want = "# Netscape HTTP Cookie " +
		"File\n#HttpOnly_::1\tFALSE\t/\tFALSE\t0\tsession\t1\n.a.test\tTRUE\t/\tTRUE\t2001\town\t\n"
	if got, notices := state.Curl(now); string(got) != want || len(notices) != 1 {
		t.Errorf("got %q with %q", got, notices)
	}
}
