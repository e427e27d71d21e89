package attach

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gobwas/ws"

	"github.com/browserbroker/browserbroker/internal/sys/websocket"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

var autoAttach = object{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}

func TestPlaywrightServers(t *testing.T) {
	for name, options := range map[string]testbrowser.PlaywrightOptions{
		"launchServer":     {},
		"old launchServer": {Old: true},
		"run-server":       {RunServer: true},
		"old run-server":   {RunServer: true, Old: true},
	} {
		t.Run(name, func(t *testing.T) {
			server := testbrowser.StartPlaywrightServer(t, options)
			source := must(Parse(server.URL, Options{}))
			if options.RunServer {
				source = must(Parse(strconv.Itoa(server.Port), Options{}))
			}
			c := open(t, source)
			if c.Backend != BackendPlaywright {
				t.Fatalf("detected %q", c.Backend)
			}
			c.checkFidelity()
			c.checkOrder()
			c.checkServerKeepsOut()
			if !options.RunServer {
				c.checkLeavesNothing(open(t, must(Parse(server.URL, Options{Type: "playwright"}))))
			}

			_, err := tryOpen(t, must(Parse(server.URL, Options{Type: "cdp"})))
			if wantError(t, err, "--attach-type"); !errors.Is(err, ErrHopeless) {
				t.Errorf("the wrong type is worth retrying: %v", err)
			}
			server.Kill()
			wantError(t, c.end(), "connection dropped")
			if _, err := tryOpen(t, source); !options.RunServer {
				wantError(t, err, "wsPath")
			}
		})
	}
}

func (c *client) checkOrder() {
	page, want := c.newPage("about:blank"), ""
	c.evaluate(page, "seen = ''")
	for i := range 200 {
		c.send(page, "Runtime.evaluate", fmt.Sprintf(`{"expression":"seen += '%d,'"}`, i))
		want += fmt.Sprint(i, ",")
	}
	if got := c.evaluate(page, "seen"); got != want {
		c.t.Errorf("commands ran in the order %v", got)
	}
}

// checkServerKeepsOut shows that the server's own Playwright neither answers our dialogs nor lets our pages load early.
// It does resume a popup that has an opener, as Chrome lets any one session do.
func (c *client) checkServerKeepsOut() {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("<script>alert('prepared: ' + window.prepared)</script>"))
	}))
	defer site.Close()
	page := c.newPage("about:blank")
	c.call(page, "Page.enable", nil)
	asked := c.send(page, "Runtime.evaluate", `{"expression":"prompt()"}`)
	c.event("Page.javascriptDialogOpening")
	c.roundTrips()
	c.call(page, "Page.handleJavaScriptDialog", object{"accept": true, "promptText": "ours"})
	if got := string(c.reply(asked).Result); !strings.Contains(got, "ours") {
		c.t.Errorf("the prompt returned %s", got)
	}

	c.call("", "Target.setAutoAttach", autoAttach)
	c.send(page, "Runtime.evaluate",
		fmt.Sprintf(`{"expression":"open('%s', '', 'noopener')","userGesture":true}`, site.URL))
	popup := c.pausedTarget()
	c.roundTrips()
	c.send(popup, "Page.enable", "{}")
	c.send(popup, "Page.addScriptToEvaluateOnNewDocument", `{"source":"prepared = true"}`)
	c.send(popup, "Runtime.runIfWaitingForDebugger", "{}")
	if got := decode(c.t, c.event("Page.javascriptDialogOpening").Params)["message"]; got != "prepared: true" {
		c.t.Errorf("the popup says %v", got)
	}
	c.call(popup, "Page.handleJavaScriptDialog", object{"accept": true})
}

// roundTrips lets the server act on what it has been told, since it handles messages in order.
func (c *client) roundTrips() {
	for range 50 {
		c.call("", "Browser.getVersion", nil)
	}
}

func (c *client) pausedTarget() string {
	return decode(c.t, c.await("a paused target", func(m cdpMessage) bool {
		return m.Method == "Target.attachedToTarget" && decode(c.t, m.Params)["waitingForDebugger"] == true
	}).Params)["sessionId"].(string)
}

// checkLeavesNothing drops the connection of another client of the same browser, as a kill does.
func (c *client) checkLeavesNothing(other *client) {
	const url = "data:text/html,other"
	c.send("", "Target.setAutoAttach", `{"autoAttach":false,"waitForDebuggerOnStart":false,"flatten":true}`)
	c.roundTrips()
	before := len(c.pages()) - 1 // the other's anchor
	other.newPage(url)
	other.call("", "Target.setAutoAttach", autoAttach)
	eventually(c.t, "the other's page", func() bool { return slices.Contains(c.pages(), url) })
	_ = other.Transport.(*playwright).conn.Close()
	eventually(c.t, "the other's pages gone", func() bool { return len(c.pages()) == before })
	if got := c.call(c.newPage("about:blank"), "Page.navigate", object{"url": url}); got["errorText"] != nil {
		c.t.Errorf("navigating afterwards: %v", got)
	}
}

func TestPlaywrightAnchor(t *testing.T) {
	source := must(Parse(testbrowser.StartPlaywrightServer(t, testbrowser.PlaywrightOptions{}).URL, Options{}))
	first := open(t, source)
	anchor := first.call("", "Target.getTargets", nil)["targetInfos"].([]any)[0].(object)["targetId"]

	// A second broker's anchor waits for the first broker, like any new page, and no longer.
	first.call("", "Target.setAutoAttach", autoAttach)
	second := make(chan error)
	go func() {
		browser, err := tryOpen(t, source)
		if err == nil {
			err = browser.Close()
		}
		second <- err
	}()
	first.send(first.pausedTarget(), "Runtime.runIfWaitingForDebugger", "{}")
	if err := <-second; err != nil {
		t.Fatal(err)
	}

	first.call("", "Target.setDiscoverTargets", object{"discover": true})
	session := first.call("", "Target.attachToTarget", object{"targetId": anchor, "flatten": true})["sessionId"].(string)
	first.send(session, "Page.crash", "{}")
	first.event("Target.targetCrashed")
	first.roundTrips()

	first.send("", "Target.closeTarget", fmt.Sprintf(`{"targetId":%q}`, anchor))
	wantError(t, first.end(), "anchor page")
}

// The server drops a client that sends more than 100 MiB, so Size must not flatter a message that is full of escapes.
func TestPlaywrightSize(t *testing.T) {
	var sent bytes.Buffer
	p := newPlaywright(&socket{frames: websocket.New(ws.StateClientSide, nil, &sent, nil)}, "anchor", "page", "session", 0)
	message := "{\n\"a\":\"" + strings.Repeat(`\"é<`, 100) + "\"\x01}"
	if err := p.Write([]byte(message)); err != nil {
		t.Fatal(err)
	}
	_, payload := readFrame(&sent)
	if got := decode(t, payload)["params"].(object)["params"].(object)["message"]; got != message {
		t.Errorf("it arrives as %q", got)
	}
	if size := p.Size([]byte(message)); size < len(payload) || size > len(payload)+longestID {
		t.Errorf("Size is %d, and %d bytes were sent", size, len(payload))
	}
}
