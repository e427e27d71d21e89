package wipe_test

import (
	"testing"

	"github.com/browserbroker/browserbroker/internal/chrome/wipe"
)

func TestAHeaderIsFoundHoweverItsBytesArrive(t *testing.T) {
	for response, want := range map[string]wipe.Reason{
		"HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\n\r\n":                                   wipe.Credentials,
		"HTTP/1.1 200 OK\r\n\r\nbodyHTTP/1.1 200 OK\r\nSecure-Session-Registration: a\r\n\r\n": wipe.Header,
		"HTTP/1.1 200 OK\r\nX-Accept-CH: a\r\nAccept-Charset: b\r\n\r\nsays accept-ch: c":      "",
	} {
		for size := 1; size <= len(response); size++ {
			var received wipe.Received
			var got wipe.Reason
			for at := 0; at < len(response) && got == ""; at += size {
				got = received.Next([]byte(response[at:min(at+size, len(response))]))
			}
			if got != want {
				t.Fatalf("%q in pieces of %d: got %q, want %q", response, size, got, want)
			}
		}
	}
}
