package activity

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// timeline asks a document for the requests that it has finished.
const timeline = `['navigation', 'resource'].flatMap(type => performance.getEntriesByType(type)).slice(-%d)
	.map(entry => ({ url: entry.name.slice(0, %d), status: entry.responseStatus,
		start: performance.timeOrigin + entry.startTime, duration: Math.max(0, entry.responseEnd - entry.startTime)}))`

// Recall is Recorder.Latest for a lease that nobody records. It has what the pages remember of their documents, as far
// as they answer before ctx ends.
func Recall(ctx context.Context, s scope.Access, pages []Origin, n int, titles []Title) Log {
	logs := make([]Log, len(pages))
	var asking sync.WaitGroup
	for i, page := range pages {
		asking.Go(func() { s.Contain(func() { logs[i] = recallPage(ctx, s, page, n) }) })
	}
	asking.Wait()
	all := Log{Titles: titles}
	for _, log := range logs {
		all.Console, all.Requests = append(all.Console, log.Console...), append(all.Requests, log.Requests...)
		all.cookies = append(all.cookies, log.cookies...)
		all.passwords = append(all.passwords, log.passwords...)
	}
	slices.SortStableFunc(all.Console, func(a, b Line) int { return a.Time.Compare(b.Time) })
	slices.SortStableFunc(all.Requests, func(a, b Request) int { return a.Time.Compare(b.Time) })
	return all.masked().latest(n)
}

func recallPage(ctx context.Context, s scope.Access, page Origin, n int) (log Log) {
	heard := ring[envelope.Message]{budget: &Budget{Limit: consoleBytes}, limit: consoleBytes}
	var hearing sync.Mutex
	look, err := s.Look(ctx, page.ID, "recall", func(m envelope.Message) {
		if lineReaders[m.Method] != nil {
			hearing.Lock()
			defer hearing.Unlock()
			heard.add(m, len(m.Params))
		}
	})
	if err != nil {
		return log
	}
	defer look.Close("Runtime.disable", "Log.disable")
	// Each domain repeats its messages when it is enabled.
	look.Post("Runtime.enable", nil, nil)
	look.Post("Log.enable", nil, nil)
	log.cookies, log.passwords = cookiesOf(ctx, look.Session), passwordsIn(ctx, look.Session)
	var entries struct {
		Result struct {
			Value []struct {
				URL             string
				Status          int
				Start, Duration float64
			}
		}
	}
	params := cdp.Params{"expression": fmt.Sprintf(timeline, n, maxText), "returnByValue": true, "silent": true}
	_ = look.Call(ctx, "Runtime.evaluate", params, &entries) // a page that hangs has nothing to tell
	for _, entry := range last(entries.Result.Value, n) {
		log.Requests = append(log.Requests, Request{
			Time: milliseconds(entry.Start), Page: page, URL: clip(entry.URL), Response: Response{Status: entry.Status},
			Done: true, Duration: time.Duration(entry.Duration * float64(time.Millisecond)),
		})
	}
	hearing.Lock()
	messages := heard.items(len(heard.entries))
	hearing.Unlock()
	for _, m := range messages {
		if line, ok := readLine(m.Method, m.Params); ok {
			line.Page = page
			log.Console = append(log.Console, line)
			markFailed(log.Requests, line)
		}
	}
	return log
}

var loadFailure = regexp.MustCompile(`^Failed to load resource: (net::\w+)`)

// markFailed takes a request's error from the browser's complaint. The page's own timeline does not tell it from an
// opaque answer.
func markFailed(requests []Request, complaint Line) {
	match := loadFailure.FindStringSubmatch(complaint.Text)
	for i, request := range requests {
		if match != nil && request.Response.Status == 0 && strings.HasPrefix(complaint.Source, request.URL) {
			requests[i].Error = match[1]
		}
	}
}

// cookiesOf returns a page's cookies as NAME=VALUE, so that they can be masked where the page has logged them.
func cookiesOf(ctx context.Context, page cdp.Session) (pairs []string) {
	var jar struct{ Cookies []Header }
	_ = page.Call(ctx, "Network.getCookies", nil, &jar) // the page may have closed
	for _, cookie := range jar.Cookies {
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	return pairs
}
