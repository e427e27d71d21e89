package attach

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

const playwrightBrowserHeader = "X-Playwright-Browser"

func notChromium(name string) error {
	return hopeless{fmt.Errorf("this Playwright server runs %s; the broker needs Chromium, "+
		"as Firefox and WebKit do not speak CDP", name)}
}

// openPlaywright reaches the browser behind a Playwright server.
//
// The server's own CDP sessions cannot carry child sessions, so one of them attaches to the browser again, not flat,
// and that session's messages are ordinary flat CDP. It must be the session of a page, the anchor: the server closes
// the anchor when the socket drops, and all that the broker made goes with it. A browser session would stay, and its
// auto-attach would pause every new page of every other client for good.
func openPlaywright(s *socket) (*playwright, error) {
	c := &playwrightCalls{socket: s, lastID: 1}
	c.call("", "initialize", fields{"sdkLanguage": "javascript"})
	if c.err == nil && c.browser == "" {
		return nil, hopeless{errors.New("this Playwright server offers no browser")}
	}
	if c.err == nil && c.browserName != "chromium" {
		return nil, notChromium(s.quote(c.browserName))
	}
	root := c.call(c.browser, "newBrowserCDPSession", fields{}).Session
	target := c.call(root.GUID, "send", fields{"method": "Target.getTargetInfo"}).Result.TargetInfo.TargetID
	anchorContext := c.call(c.browser, "newContext", fields{}).Context
	page := c.call(anchorContext.GUID, "newPage", fields{}).Page
	anchor := c.call(anchorContext.GUID, "newCDPSession", fields{"page": page}).Session
	session := c.call(anchor.GUID, "send", fields{
		"method": "Target.attachToTarget", "params": fields{"targetId": target, "flatten": false},
	}).Result.SessionID
	c.call(root.GUID, "detach", fields{}) // Not sooner: it keeps the browser's target alive.
	if c.err != nil {
		return nil, c.err
	}
	return newPlaywright(s, anchor.GUID, page.GUID, session, c.lastID), nil
}

type fields map[string]any

// handle names an object of the server's.
type handle struct {
	GUID string `json:"guid"`
}

type playwrightResult struct {
	Session, Context, Page handle
	Result                 struct {
		SessionID  string
		TargetInfo struct{ TargetID string }
	}
}

type playwrightError struct {
	Code  int // only CDP's errors have one
	Error struct{ Message string }
}

// playwrightCalls makes one call at a time. After a failure, the rest do nothing.
type playwrightCalls struct {
	socket      *socket
	lastID      int
	err         error
	browser     string
	browserName string
}

func (c *playwrightCalls) call(guid, method string, params fields) (result playwrightResult) {
	if c.err != nil {
		return result
	}
	c.lastID++
	request, err := json.Marshal(fields{
		"id": c.lastID, "guid": guid, "method": method, "params": params, "metadata": fields{},
	})
	if err == nil {
		err = c.socket.Write(request)
	}
	if err == nil {
		result, err = c.awaitReply()
	}
	c.err = err
	if err != nil && !errors.Is(err, ErrHopeless) {
		c.err = fmt.Errorf("the Playwright server failed at %s: %w", method, err)
	}
	return result
}

func (c *playwrightCalls) awaitReply() (playwrightResult, error) {
	for {
		data, err := c.socket.Read()
		if err != nil {
			return playwrightResult{}, err
		}
		var message struct {
			ID     int
			Method string
			Result playwrightResult
			Error  *playwrightError
			Params struct {
				Type, GUID  string
				Initializer struct{ Name, BrowserName string }
			}
		}
		if err := decodeLoosely(data, &message); err != nil {
			return playwrightResult{}, err
		}
		switch created := message.Params; {
		case message.Error != nil && message.Error.Code != 0:
			return playwrightResult{}, hopeless{errors.New("it speaks CDP, and --attach-type says playwright")}
		case message.Error != nil:
			return playwrightResult{}, errors.New(c.socket.quote(message.Error.Error.Message))
		case message.ID == c.lastID:
			return message.Result, nil
		case message.Method == "__create__" && created.Type == "Browser":
			c.browser, c.browserName = created.GUID, cmp.Or(created.Initializer.BrowserName, created.Initializer.Name)
		}
	}
}

// decodeLoosely skips fields of another type, as messages that are of no interest reuse the names.
func decodeLoosely(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mismatch {
		return fmt.Errorf("the Playwright server's message is not JSON: %w", err)
	}
	return nil
}
