package attach

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const patience = 30 * time.Second

type object = map[string]any

type cdpMessage struct {
	ID        int
	Method    string
	SessionID string
	Params    json.RawMessage
	Result    json.RawMessage
	Error     json.RawMessage
	raw       []byte
}

// client is a synchronous CDP client.
type client struct {
	*Browser
	t        *testing.T
	lastID   int
	messages chan cdpMessage
	backlog  []cdpMessage
	err      error // set before messages is closed
}

func tryOpen(t *testing.T, source Source) (*Browser, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return source.Open(ctx)
}

func open(t *testing.T, source Source) *client {
	t.Helper()
	browser, err := tryOpen(t, source)
	if err != nil {
		t.Fatal(err)
	}
	c := &client{Browser: browser, t: t, messages: make(chan cdpMessage, 1000)}
	go func() {
		defer close(c.messages)
		for {
			var m cdpMessage
			if m.raw, c.err = browser.Read(); c.err != nil {
				return
			}
			if c.err = json.Unmarshal(m.raw, &m); c.err != nil {
				return
			}
			c.messages <- m
		}
	}()
	t.Cleanup(func() {
		if err := browser.Close(); err != nil {
			t.Error(err)
		}
		_ = c.end()
	})
	return c
}

// end waits for the connection to end, and returns why.
func (c *client) end() error {
	c.t.Helper()
	for limit := time.After(patience); ; {
		select {
		case _, ok := <-c.messages:
			if !ok {
				return c.err
			}
		case <-limit:
			c.t.Fatal("the connection did not end")
		}
	}
}

func (c *client) await(what string, match func(cdpMessage) bool) cdpMessage {
	c.t.Helper()
	for limit := time.After(patience); ; {
		if i := slices.IndexFunc(c.backlog, match); i >= 0 {
			m := c.backlog[i]
			c.backlog = slices.Delete(c.backlog, i, i+1)
			return m
		}
		select {
		case m, ok := <-c.messages:
			if !ok {
				c.t.Fatalf("waiting for %s: %v", what, c.err)
			}
			c.backlog = append(c.backlog, m)
		case <-limit:
			c.t.Fatalf("waiting for %s: nothing came", what)
		}
	}
}

func (c *client) event(method string) cdpMessage {
	c.t.Helper()
	return c.await(method, func(m cdpMessage) bool { return m.Method == method })
}

// send takes params as JSON text.
func (c *client) send(session, method, params string) int {
	c.t.Helper()
	c.lastID++
	if session != "" {
		session = fmt.Sprintf(`,"sessionId":%q`, session)
	}
	if err := c.Write(fmt.Appendf(nil, `{"id":%d,"method":%q,"params":%s%s}`, c.lastID, method, params,
		session)); err != nil {
		c.t.Fatal(err)
	}
	return c.lastID
}

func (c *client) reply(id int) cdpMessage {
	c.t.Helper()
	m := c.await(fmt.Sprint("reply ", id), func(m cdpMessage) bool { return m.ID == id })
	if m.Error != nil {
		c.t.Fatalf("command %d: %s", id, m.Error)
	}
	return m
}

func (c *client) call(session, method string, params object) object {
	c.t.Helper()
	if params == nil {
		params = object{}
	}
	text, _ := json.Marshal(params)
	return decode(c.t, c.reply(c.send(session, method, string(text))).Result)
}

func decode(t *testing.T, text []byte) (o object) {
	t.Helper()
	if err := json.Unmarshal(text, &o); err != nil {
		t.Fatal(err)
	}
	return o
}

// newPage opens a page in a new context, and returns its session.
func (c *client) newPage(url string) string {
	c.t.Helper()
	params := c.call("", "Target.createBrowserContext", object{"disposeOnDetach": true})
	params["url"] = url
	params = c.call("", "Target.createTarget", params)
	params["flatten"] = true
	return c.call("", "Target.attachToTarget", params)["sessionId"].(string)
}

func (c *client) evaluate(session, expression string) any {
	c.t.Helper()
	return c.call(session, "Runtime.evaluate", object{"expression": expression})["result"].(object)["value"]
}

func (c *client) pages() (urls []string) {
	c.t.Helper()
	for _, target := range c.call("", "Target.getTargets", nil)["targetInfos"].([]any) {
		if info := target.(object); info["type"] == "page" {
			urls = append(urls, info["url"].(string))
		}
	}
	return urls
}

// checkFidelity sends awkward and large messages both ways.
func (c *client) checkFidelity() {
	c.t.Helper()
	page := c.newPage("about:blank")
	id := c.send(page, "Runtime.evaluate", "{\n\t\"expression\":"+`"'\ud800|é😀<\\\\\"\u0001'"}`)
	if got := string(c.reply(id).raw); !strings.Contains(got, `"\ud800|\u00e9\ud83d\ude00<\\\"\u0001"`) {
		c.t.Errorf("awkward text came back as %s", got)
	}
	large := strings.Repeat(`0123456789"abcde`, 3<<16)
	if got := c.evaluate(page, "'"+large+"'"); got != large {
		c.t.Error("a large message came back changed")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
