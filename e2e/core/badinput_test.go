package core_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestBadInput(t *testing.T) {
	t.Parallel()
	site := h.NewSite(t, nil)
	broker := h.StartBroker(t, "--max-contexts", "3", "--max-pages", "3", "--max-backlog", "2MiB")
	neighbour := broker.Connect(t).Open(site.URL)
	for _, c := range []struct {
		name string
		run  func(*testing.T, *h.Broker, h.Site)
	}{
		{"Malformed", testMalformed}, {"Oversized", testOversized}, {"LargeAndOdd", testLargeAndOdd},
		{"Contexts", testContextLimit}, {"Pages", testPageLimit}, {"Popups", testPopupLimit},
		{"Screenshot", testScreenshotLimit}, {"StoppedReader", testStoppedReader},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, broker, site) })
		h.Equal(t, "the neighbour's page after "+c.name, neighbour.Title(), "form")
	}
	broker.AwaitLeases(t, 1)
}

func testMalformed(t *testing.T, broker *h.Broker, _ h.Site) {
	const id = `{"id":1000000,` // not one of the client's own, so the answer is recorded with or without it
	nested := func(depth int) string {
		return id + `"method":"Browser.getVersion","params":{"a":` + strings.Repeat("[", depth) +
			strings.Repeat("]", depth) + `}}`
	}
	for _, client := range []*h.CDP{broker.Connect(t), broker.CtlLease(t).Connect()} {
		for i, text := range []string{
			``, `not json`, `[]`, `null`, id + `"method":"Browser.getVersion"`, id + `"method":7}`, id + `"params":{}}`,
			`{"method":"Browser.getVersion"}`, `{"id":"1","method":"Browser.getVersion"}`,
			`{"id":2147483648,"method":"Browser.getVersion"}`,
			id + `"method":"Browser.getVersion","params":{"a":1e999}}`,
			id + `"method":"Browser.getVersion","params":{"a":"` + "\xff" + `"}}`,
			id + `"method":"Browser.getVersion"}` + "\x00" + `{"id":1,"method":"Browser.close"}`,
			nested(400), nested(200_000),
		} {
			h.Check(t, client.Write([]byte(text)))
			h.Until(t, fmt.Sprintf("an answer to %.80q", text), func() bool { return len(client.Events("")) > i })
			if answer := client.Events("")[i]; answer.Error == nil || answer.Error.Message == "" {
				t.Errorf("%.80q got %v, not an error", text, answer.Result)
			}
		}
		client.Call("Browser.getVersion", nil)
	}
}

func testOversized(t *testing.T, broker *h.Broker, site h.Site) {
	padding := bytes.Repeat([]byte("x"), 64<<20)
	client := broker.Connect(t)
	page := client.Open(site.URL)
	_, err := client.SendRaw(func(id int) []byte {
		return fmt.Appendf(nil, `{"id":%d,"sessionId":%q,"method":"Runtime.evaluate","params":{"expression":"'%s'.length"}}`,
			id, page.SessionID, padding)
	})()
	h.Refused(t, "a command over the limit", err, "64 MiB")
	h.Equal(t, "the sender's page", page.Title(), "form")
}

// testLargeAndOdd passes more than a gRPC message or the backlog holds, and text that encoding/json would rewrite.
func testLargeAndOdd(t *testing.T, broker *h.Broker, site h.Site) {
	client := broker.CtlLease(t).Connect()
	page := client.Open(site.URL)
	text := "é<\u2028" + strings.Repeat("x", 5<<20)
	h.Equal(t, "a large echo is unchanged", page.Eval("`"+text+"`") == text, true)

	reply, err := client.SendRaw(func(id int) []byte {
		return fmt.Appendf(nil, `{"id":%d,"sessionId":%q,"method":"Runtime.evaluate","params":{"expression":"'\ud800'"}}`,
			id, page.SessionID)
	})()
	h.Check(t, err)
	raw, _ := reply.Raw().([]byte)
	h.Contains(t, "the echo of a lone surrogate", string(raw), `"\ud800"`)
}

// refusals sends a command n times without waiting, so that a limit must count what is still under way.
func refusals(t *testing.T, client *h.CDP, n int, method string, params h.P, flag string) (accepted []h.JSON) {
	var replies []func() (h.JSON, error)
	for range n {
		replies = append(replies, client.Send(method, params))
	}
	for _, wait := range replies {
		if result, err := wait(); err == nil {
			accepted = append(accepted, result)
		} else {
			h.Refused(t, method, err, flag)
		}
	}
	return accepted
}

func testContextLimit(t *testing.T, broker *h.Broker, _ h.Site) {
	client := broker.Connect(t)
	made := refusals(t, client, 10, "Target.createBrowserContext", nil, "--max-contexts")
	h.Equal(t, "contexts beside the default one", len(made), 2)
	client.Call("Target.disposeBrowserContext", h.P{"browserContextId": made[0].Get("browserContextId")})
	client.NewContext()
}

func testPageLimit(t *testing.T, broker *h.Broker, site h.Site) {
	client := broker.Connect(t)
	client.Open(site.URL).Eval(`void open("/popup")`)
	popup := client.AwaitTarget("page", site.URL+"/popup")
	blank := h.P{"url": "about:blank"}
	h.Equal(t, "pages beside one and its popup",
		len(refusals(t, client, 10, "Target.createTarget", blank, "--max-pages")), 1)
	client.Call("Target.closeTarget", h.P{"targetId": popup.ID})
	h.Eventually(t, "room for a page", func() error { return client.Err("Target.createTarget", blank) })
}

func testPopupLimit(t *testing.T, broker *h.Broker, site h.Site) {
	lease := broker.Lease(t, nil)
	lease.Connect().Open(site.URL).Send("Runtime.evaluate",
		h.P{"expression": "for (let i = 0; i < 30; i++) open()", "userGesture": true})
	h.Equal(t, "the end", lease.End().GetReason(), pb.EndReason_END_REASON_LIMIT_EXCEEDED)
	h.Contains(t, "the end", lease.End().GetMessage(), "--max-pages")
}

func testScreenshotLimit(t *testing.T, broker *h.Broker, site h.Site) {
	page := broker.Connect(t).Open(site.URL)
	clip := func(width, height, scale int) h.P {
		return h.P{"captureBeyondViewport": true,
			"clip": h.P{"x": 0, "y": 0, "width": width, "height": height, "scale": scale}}
	}
	const flag = "--max-screenshot-pixels"
	h.Refused(t, "a tall clip", page.Err("Page.captureScreenshot", clip(1920, 150_000, 1)), flag)
	h.Refused(t, "a magnified clip", page.Err("Page.captureScreenshot", clip(800, 600, 25)), flag)
	page.Eval(`document.body.style = "width: 1920px; height: 150000px"`)
	h.Refused(t, "a whole tall page", page.Err("Page.captureScreenshot", h.P{"captureBeyondViewport": true}), flag)
	h.Contains(t, "a small screenshot", page.Call("Page.captureScreenshot", clip(80, 60, 1)).Get("data").Str(), "iVBOR")
}

func testStoppedReader(t *testing.T, broker *h.Broker, site h.Site) {
	flood := func(client *h.CDP) (resume func()) {
		page := client.Open(site.URL)
		page.Call("Runtime.enable", nil)
		page.Call("Runtime.addBinding", h.P{"name": "emit"})
		resume = client.StopReading()
		page.Send("Runtime.evaluate", h.P{"expression": `let n = 0; setInterval(() => emit(n++ + " ".repeat(250000)), 20)`})
		return resume
	}
	inOrder := func(client *h.CDP) {
		for i, event := range client.Events("Runtime.bindingCalled") {
			h.Equal(t, "the number of an event", strings.TrimSpace(event.Params.Get("payload").Str()), fmt.Sprint(i))
		}
	}

	lease := broker.Lease(t, nil)
	client := lease.Connect()
	resume := flood(client)
	h.Equal(t, "the end", lease.End().GetReason(), pb.EndReason_END_REASON_BACKLOG)
	resume()
	client.AwaitClosed()
	inOrder(client)

	holder := broker.CtlLease(t)
	flood(holder.Connect())
	broker.AwaitGone(t, holder.ID)
	holder.Fails("backlog")
}
