package main

import (
	"errors"
	"strings"
	"testing"
)

func TestUnsafeOrSenselessNetworksAreRefused(t *testing.T) {
	const tokens, tls = " --tokens-file t", " --tls-cert c --tls-key k"
	for flags, says := range map[string]string{
		"--listen [::1]:1 --http-listen unix:///s": "",
		"--listen :1" + tokens + tls:               "",
		"--listen :1 --behind-tls-proxy" + tokens:  "",
		"--peer a:1 --peer [::1]:1":                "",

		"--listen :1" + tls:                  "needs --tokens-file",
		"--http-listen [::]:1" + tls:         "--http-listen [::]:1 is not a loopback address",
		"--listen 192.0.2.1:1" + tokens:      "clear text",
		"--http-listen 0.0.0.0:1" + tokens:   "clear text",
		"--behind-tls-proxy":                 "needs --tokens-file",
		"--tls-cert c":                       "go together",
		"--tls-client-ca ca":                 "needs --tls-cert",
		"--peer a":                           "not one HOST:PORT",
		"--peer a:1,b:1":                     "repeat the flag",
		"--peer a:0":                         "not one HOST:PORT",
		"--replica-name a":                   "need --peer",
		"--peer a:1 --replica-name A.b":      "lower-case",
		"--peer a:1 --peer-ca ca":            "need --tls-cert",
		"--peer a:1 --http-listen unix:///s": "on TCP",
	} {
		c, err := inputs{args: strings.Fields(flags)}.parse(t)
		if err != nil {
			t.Fatal(err)
		}
		err = errors.Join(c.access.check(c.network), c.fleet.check(c.network, &c.access))
		if (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", flags, err, says)
		}
	}
}

func TestReplicaNames(t *testing.T) {
	for want, got := range map[string]string{
		"broker-7d9f-x2": replicaName("broker-7d9f-x2", 7070),
		"ann-s-mac-9000": replicaName("Ann's Mac.local", 9000),
		"broker":         replicaName("", 7070),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
