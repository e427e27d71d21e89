package emulator

import (
	"encoding/json"
	"errors"
	"strconv"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// tabNews is what the extension says of a tab.
type tabNews struct {
	TabID      int
	TargetInfo json.RawMessage
}

func (b *Browser) extensionEvent(m envelope.Message) {
	news := envelope.Read[tabNews](m.Params)
	page := b.addresses[strconv.Itoa(news.TabID)]
	switch {
	case m.Method == "stopped":
		b.stopped(m.Params)
	case m.Method == "detached":
		b.detached(page, m.Params)
	case m.Method == "adopted":
		b.addTab(news)
	case m.Method == "changed" && page != nil:
		page.refresh(nil)
	case m.Method == "gone" && page != nil:
		page.parent.destroy()
	}
}

// addTab announces a tab directly before its page, as Chrome does. The page is running already.
func (b *Browser) addTab(news tabNews) (page *target) {
	info := envelope.ParseObject(news.TargetInfo)
	tabInfo := madeUpInfo("tab")
	for _, key := range []string{"title", "url", "browserContextId"} {
		tabInfo.Set(key, info.String(key))
	}
	tab := b.addTarget(b.self, "", tabInfo)
	page = b.addTarget(tab, strconv.Itoa(news.TabID), info)
	for _, s := range b.self.sessions {
		s.autoAttachTo(tab)
		s.autoAttachTo(page)
	}
	page.refresh(nil) // a change may have come before the news
	return page
}

// request asks the extension about a page's tab.
func (t *target) request(method string, params cdp.Params, done cdp.Handler) {
	params["tabId"] = json.Number(t.address)
	t.browser.link.Post("", method, params, done)
}

func createTarget(c *command) error {
	if c.params.Bool("hidden") {
		return errors.New("an extension cannot open a hidden target: leave out hidden")
	}
	c.browser.link.Post("", "open", c.params, func(m envelope.Message) {
		if m.Error != nil {
			c.reply(m)
			return
		}
		// The extension opens it blank: chrome.debugger cannot attach to every URL, nor chrome.tabs open it.
		t := c.browser.addTab(envelope.Read[tabNews](m.Result))
		if url := c.params.String("url"); url != "" && url != "about:blank" {
			t.post("Page.navigate", cdp.Params{"url": url}, nil)
		}
		if c.params.Bool("forTab") {
			t = t.parent
		}
		_ = c.answer(cdp.Params{"targetId": t.id})
	})
	return nil
}

// closeTarget only detaches from a tab that the owner has shared. To the session it is gone all the same.
func closeTarget(c *command) error {
	t, err := c.named()
	if err != nil {
		return err
	}
	if t.kind != "tab" && t.kind != "page" {
		return envelope.Errorf(envelope.CodeInvalidParams, "Specified target doesn't support closing")
	}
	t.page().request("release", cdp.Params{}, nil)
	return c.answer(cdp.Params{"success": true})
}

// getVersion asks each time, since the broker sends it to learn whether the browser is alive.
func getVersion(c *command) error {
	c.browser.link.Post("", "version", nil, c.reply)
	return nil
}

func getWindowForTarget(c *command) error {
	t, err := c.named()
	if err != nil || t.page() == nil {
		return errNoTarget
	}
	page := t.page()
	page.request("window", cdp.Params{}, func(m envelope.Message) {
		page.window = envelope.Read[struct{ WindowID int }](m.Result).WindowID
		c.reply(m)
	})
	return nil
}

func getWindowBounds(c *command) error {
	id := int(c.params.Number("windowId"))
	for _, tab := range c.browser.self.children {
		if page := tab.page(); page.window == id {
			page.request("window", cdp.Params{}, c.reply)
			return nil
		}
	}
	return errors.New("Browser window not found") // Chrome's words
}
