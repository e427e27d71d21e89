package sessions

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

var limits = Config{TTL: 30 * time.Second, MaxTTL: time.Hour}

func withOptions(o lease.Options) Request      { return Request{Options: o} }
func withPages(c lease.ContextOptions) Request { return withOptions(lease.Options{Context: c}) }
func withLabels(l map[string]string) Request   { return withOptions(lease.Options{Labels: l}) }
func withZone(zone string) Request             { return withPages(lease.ContextOptions{TimeZone: zone}) }
func withLocale(tag string) Request            { return withPages(lease.ContextOptions{Locale: tag}) }
func withAgent(agent string) Request           { return withPages(lease.ContextOptions{UserAgent: agent}) }

func withViewport(width, height int) Request {
	return withPages(lease.ContextOptions{Viewport: lease.Viewport{Width: width, Height: height}})
}

func TestGoodRequests(t *testing.T) {
	for _, request := range []Request{
		{}, withViewport(1, 16384), withAgent("Mozilla/5.0 (X11; Linux) é"),
		withLocale("de"), withLocale("zh-Hant-TW"), withLocale("es-419"), withLocale("th-TH-u-nu-thai"),
		withZone("UTC"), withZone("Etc/GMT+5"), withZone("Asia/Calcutta"), withZone("America/Argentina/Buenos_Aires"),
		withLabels(map[string]string{"job": "", "any text": "ü <b>\n"}),
		withOptions(lease.Options{TTL: time.Second}), withOptions(lease.Options{TTL: time.Hour}),
	} {
		if err := limits.checkRequest(request); err != nil {
			t.Errorf("%+v: %v", request, err)
		}
	}
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	long, many := strings.Repeat("x", 100_000), map[string]string{}
	for i := range maxLabels + 1 {
		many[fmt.Sprint(i)] = ""
	}
	for want, request := range map[string]Request{
		"request_id has":        {RequestID: long},
		"max_wait -1s":          {MaxWait: new(-time.Second)},
		"TTL 999ms":             withOptions(lease.Options{TTL: 999 * time.Millisecond}),
		"TTL -1s":               withOptions(lease.Options{TTL: -time.Second}),
		"TTL 2h":                withOptions(lease.Options{TTL: 2 * time.Hour}),
		"33 labels":             withLabels(many),
		"no name":               withLabels(map[string]string{"": "x"}),
		"label's name has":      withLabels(map[string]string{long: "x"}),
		`label "job" has`:       withLabels(map[string]string{"job": long}),
		"not valid UTF-8":       withLabels(map[string]string{"job": "\xff"}),
		"viewport 800x0":        withViewport(800, 0),
		"viewport -1x-1":        withViewport(-1, -1),
		"viewport 16385x1":      withViewport(16385, 1),
		"control character":     withAgent("a\r\nCookie: b"),
		"user agent has":        withAgent(long),
		`"de_CH"`:               withLocale("de_CH"),
		`"de,en"`:               withLocale("de,en"),
		"locale has":            withLocale(long),
		`"Mars/Olympus"`:        withZone("Mars/Olympus"),
		`"Local"`:               withZone("Local"),
		`"posix/UTC"`:           withZone("posix/UTC"),
		`"Europe//Zurich"`:      withZone("Europe//Zurich"),
		`"Europe"`:              withZone("Europe"),
		`worker's time zone "x`: withOptions(lease.Options{WorkerTimeZone: "x"}),
		"download folder has":   withOptions(lease.Options{DownloadFolder: strings.Repeat("x", 4097)}),
		"257 launch flags":      withOptions(lease.Options{LaunchFlags: make([]string, 257)}),
		"one exposed host has":  withOptions(lease.Options{Expose: []string{long}}),
	} {
		err := limits.checkRequest(request)
		if !errors.Is(err, refuse.Invalid) || !strings.Contains(err.Error(), want) || len(err.Error()) > 200 {
			t.Errorf("got %.300v, want a short error with %s", err, want)
		}
	}
}
