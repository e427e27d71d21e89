package wipe

import (
	"bytes"
	"strings"
)

// rememberedHeaders has the starts of the response headers that leave something in a context, outside its storage. Those that
// count only over TLS need no entry.
var rememberedHeaders = map[string]Reason{
	"www-authenticate:": Credentials, "accept-ch:": Header, "origin-trial:": Header, "origin-agent-cluster:": Header,
	"set-login:": Header, "use-as-dictionary:": Header, "attribution-reporting-": Header, "observe-browsing-topics:": Header,
	"shared-storage-write:": Header, "secure-session-registration:": Header, "sec-session-registration:": Header,
}

// longest is that of their names.
const longest = len("secure-session-registration:")

func remembered(line []byte) Reason {
	if len(line) == 0 || !strings.ContainsRune("aAoOsSuUwW", rune(line[0])) {
		return ""
	}
	for start, reason := range rememberedHeaders {
		if len(line) >= len(start) && bytes.EqualFold(line[:len(start)], []byte(start)) {
			return reason
		}
	}
	return ""
}

// tlsHandshake is the first byte of a TLS connection.
const tlsHandshake = 0x16

// Sent judges the first bytes that a browser sends on a connection.
func Sent(first []byte) Reason {
	if len(first) > 0 && first[0] == tlsHandshake {
		return TLS
	}
	return ""
}

// Received reads all that a server sends on one connection. It takes any line for a header, so it needs no parser, and can
// err only towards a new context.
type Received struct {
	line []byte // the start of one that the last bytes left open
}

// Next judges some more bytes.
func (r *Received) Next(data []byte) Reason {
	for {
		line, rest, ended := bytes.Cut(data, []byte{'\n'})
		if len(r.line) > 0 || !ended {
			r.line = append(r.line, line[:min(len(line), longest-len(r.line))]...)
			line = r.line
		}
		if reason := remembered(line); reason != "" || !ended {
			return reason
		}
		r.line, data = r.line[:0], rest
	}
}
