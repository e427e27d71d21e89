package attach

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

func TestParseRefuses(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "ca.pem")
	writeFile(t, notPEM, "text")
	for _, test := range []struct {
		endpoint string
		options  Options
		want     string
	}{
		{"ftp://127.0.0.1/x", Options{}, "ftp://127.0.0.1/x"},
		{"", Options{}, "host:port"},
		{"chrome", Options{}, `"chrome"`},
		{"localhost:abc", Options{}, "localhost:abc"},
		{"0", Options{}, "65535"},
		{"70000", Options{}, "65535"},
		{"ws://", Options{}, "host:port"},
		{"ws://a b/?key=" + token, Options{}, "key=***"},
		{"ws://user:" + token + "/x@host", Options{}, "ws://***"},
		{"ws://h:1/devtools/page/" + token, Options{}, "http://h:1"},
		{"ws://h:1/?browser=webkit", Options{}, "needs Chromium"},
		{"1", Options{Type: "bidi"}, `"bidi"`},
		{"auto", Options{Type: "playwright"}, "ws://"},
		{"1", Options{Header: http.Header{"Bearer " + token: {""}}}, "--attach-header"},
		{"1", Options{Header: http.Header{"X-Key": {token + "\r\nX: y"}}}, "X-Key"},
		{"1", Options{CAFile: notPEM}, notPEM},
		{"1", Options{CAFile: notPEM + "2"}, notPEM + "2"},
	} {
		_, err := Parse(test.endpoint, test.options)
		if wantError(t, err, test.want); strings.Contains(err.Error(), token) {
			t.Errorf("the token shows in %q", err)
		}
	}
}

func TestMask(t *testing.T) {
	for endpoint, want := range map[string]string{
		"9222":                               "9222",
		"http://[::1]:9222/json/version":     "http://[::1]:9222/json/version",
		"ws://h/devtools/browser/0a1b-2c3d":  "ws://h/devtools/browser/***",
		"ws://h:3000/hunter":                 "ws://h:3000/***",
		"wss://me:p@ss@h/v1/playwright#frag": "wss://***@h/v1/playwright",
		"wss://h?token=abc&bare&YWJjZA==":    "wss://h?token=***&***&***",
		"h:1/?to=a@b.c/d&next=http://x":      "h:1/?to=***&next=***",
	} {
		if got := Mask(endpoint); got != want {
			t.Errorf("%s: got %s, want %s", endpoint, got, want)
		}
	}
}
