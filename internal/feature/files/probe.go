package files

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/pool"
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
	return browser.Probe(ctx, nil, func(page cdp.Session, _ string) error {
		text, err := readAsUpload(ctx, page, path)
		if err == nil && text != token {
			return errors.New("it could not read a file there")
		}
		return err
	})
}

func readAsUpload(ctx context.Context, page cdp.Session, path string) (string, error) {
	var input, text struct {
		Result struct{ ObjectID, Value string }
	}
	const makeInput = `Object.assign(document.createElement("input"), {type: "file"})`
	if err := page.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": makeInput}, &input); err != nil {
		return "", err
	}
	id, files := input.Result.ObjectID, []string{path}
	if err := page.Call(ctx, "DOM.setFileInputFiles", cdp.Params{"objectId": id, "files": files}, nil); err != nil {
		return "", err
	}
	err := page.Call(ctx, "Runtime.callFunctionOn", cdp.Params{
		"objectId": id, "functionDeclaration": "function () { return this.files[0].text() }", "awaitPromise": true,
	}, &text)
	return text.Result.Value, err
}
