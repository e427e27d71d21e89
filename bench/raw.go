package main

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// raw drives a browser with as few CDP commands as will do.
type raw struct{ cdp.Session }

func newRaw(transport cdp.Transport) raw {
	return raw{cdp.Session{Conn: cdp.NewConn(transport, new(sync.Mutex), func(envelope.Message) {})}}
}

func (r raw) close() { r.Conn.Close(io.EOF) }

type page struct {
	cdp.Session
	root    raw
	context string
}

// open makes a blank page, in a new context or in the default one.
func (r raw) open(ctx context.Context, inNewContext bool) (page, error) {
	var ids struct{ BrowserContextID, TargetID, SessionID string }
	params := cdp.Params{"url": "about:blank"}
	if inNewContext {
		if err := r.Call(ctx, "Target.createBrowserContext", nil, &ids); err != nil {
			return page{}, err
		}
		params["browserContextId"] = ids.BrowserContextID
	}
	err := r.Call(ctx, "Target.createTarget", params, &ids)
	if err == nil {
		err = r.Call(ctx, "Target.attachToTarget", cdp.Params{"targetId": ids.TargetID, "flatten": true}, &ids)
	}
	return page{cdp.Session{Conn: r.Conn, ID: ids.SessionID}, r, ids.BrowserContextID}, err
}

func (p page) close(ctx context.Context) error {
	return p.root.Call(ctx, "Target.disposeBrowserContext", cdp.Params{"browserContextId": p.context}, nil)
}

// expect runs a script, and checks its result.
func (p page) expect(ctx context.Context, script, want string) error {
	var reply struct{ Result struct{ Value string } }
	err := p.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": script, "awaitPromise": true}, &reply)
	if err == nil && reply.Result.Value != want {
		err = fmt.Errorf("%s gave %q, not %q", script, reply.Result.Value, want)
	}
	return err
}
