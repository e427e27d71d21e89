package files

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// probe has the browser read a new file at path, in a page of the broker's own. An address says too little: one on
// loopback may lead to a container, a snap with a private /tmp, or another host.
func probe(ctx context.Context, browser *pool.Browser, path string) error {
	if deadline, ok := ctx.Deadline(); ok { // a browser that cannot open the page is still of use
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	token := rand.Text()
	if err := os.WriteFile(path, []byte(token), 0o600); err != nil {
		return err
	}
	defer os.Remove(path)
	return withPage(ctx, browser, func(page cdp.Session) error {
		text, err := readAsUpload(ctx, page, path)
		if err == nil && text != token {
			return errors.New("it could not read a file there")
		}
		return err
	})
}

func withPage(ctx context.Context, browser *pool.Browser, use func(cdp.Session) error) error {
	// What is made is waited for, also when the probe runs out of time, so that it can be closed.
	root, lasting := browser.Root(), context.WithoutCancel(ctx)
	lasting, cancel := context.WithTimeout(lasting, time.Minute)
	defer cancel()
	params := cdp.Params{"url": "about:blank", "background": true, "hidden": true}
	if browser.Capabilities.Contexts {
		var made struct {
			ID string `json:"browserContextId"`
		}
		if err := root.Call(lasting, "Target.createBrowserContext", cdp.Params{"disposeOnDetach": true}, &made); err != nil {
			return err
		}
		defer func() { _ = root.Call(lasting, "Target.disposeBrowserContext", made, nil) }()
		params["browserContextId"] = made.ID
		// Only this command turns on download events, and it needs a context. Borrowed leases have none to use.
		browser.DenyDownloads(made.ID)
	}
	var page struct {
		ID string `json:"targetId"`
	}
	err := root.Call(lasting, "Target.createTarget", params, &page)
	if _, refused := errors.AsType[*envelope.Error](err); refused {
		delete(params, "hidden") // not every browser has such pages
		err = root.Call(lasting, "Target.createTarget", params, &page)
	}
	if err != nil {
		return err
	}
	defer func() { _ = root.Call(lasting, "Target.closeTarget", page, nil) }()
	return browser.Visit(ctx, page.ID, use)
}

func readAsUpload(ctx context.Context, page cdp.Session, path string) (string, error) {
	var input, text struct {
		Result struct{ ObjectID, Value string }
	}
	const makeInput = `Object.assign(document.createElement("input"), {type: "file"})`
	if err := page.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": makeInput}, &input); err != nil {
		return "", err
	}
	id := input.Result.ObjectID
	if err := page.Call(ctx, "DOM.setFileInputFiles", cdp.Params{"objectId": id, "files": []string{path}}, nil); err != nil {
		return "", err
	}
	err := page.Call(ctx, "Runtime.callFunctionOn", cdp.Params{
		"objectId": id, "functionDeclaration": "function () { return this.files[0].text() }", "awaitPromise": true,
	}, &text)
	return text.Result.Value, err
}
