package scope

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// When a browser session ends, Chrome does work in every page that it has: among 200, twice what a new page costs. So
// the session of a connection that has left nothing on it serves a later connection.

// maxSpareRoots only bounds memory. A session that is idle costs the browser no time.
const maxSpareRoots = 256

// spareRoot is a browser session between two connections.
type spareRoot struct {
	browser *Browser
	id      string
	info    json.RawMessage // its TargetInfo
	busy    bool            // something was still under way on it
}

func (r *spareRoot) event(m envelope.Message) {
	r.busy = r.busy || m.Method != "Target.detachedFromTarget"
}

func (r *spareRoot) detached() {
	r.browser.spareRoots = slices.DeleteFunc(r.browser.spareRoots, func(other *spareRoot) bool { return other == r })
}

// openRoot gives the connection its browser session.
func (c *connection) openRoot(ctx context.Context) (err error) {
	b := c.scope.browser
	c.scope.withLock(func() {
		if len(b.spareRoots) > 0 {
			spare := b.spareRoots[0]
			b.dropSession(spare.id)
			c.browserInfo, err = spare.info, c.adopt(spare.id)
		}
	})
	if err != nil || c.root != nil {
		return err
	}
	err = b.root.Exchange(ctx, "Target.attachToBrowserTarget", nil, func(reply envelope.Message) error {
		var attached attachment
		if err := reply.Decode(&attached); err != nil {
			return err
		}
		return c.adopt(attached.SessionID)
	})
	if err != nil {
		return err
	}
	root := cdp.Session{Conn: b.conn, ID: c.root.id}
	return root.Exchange(ctx, "Target.getTargetInfo", nil, func(reply envelope.Message) error {
		c.browserInfo = envelope.Read[attachment](reply.Result).Info
		return reply.Decode(nil)
	})
}

// closeRoot ends all of the connection's sessions.
func (c *connection) closeRoot() {
	b, root := c.scope.browser, c.root
	if root.gone {
		return
	}
	for _, s := range c.sessions {
		if s.parent == root {
			s.leave(nil)
		}
	}
	// A command that is still unanswered may be sent yet.
	clean := c.unanswered.Load() == 0 && !c.leftTraces.Load() && c.browserInfo != nil
	b.dropSession(root.id)
	if !clean {
		b.detach(root.id, "")
		return
	}
	spare := &spareRoot{browser: b, id: root.id, info: c.browserInfo}
	b.sessions.Add(spare.id, "", spare)
	// The reply comes after the events of all that was sent before.
	b.conn.Post(spare.id, "Target.getTargetInfo", nil, func(reply envelope.Message) {
		if reply.Error != nil || spare.busy || len(b.spareRoots) >= maxSpareRoots {
			b.detach(spare.id, "")
		} else {
			b.spareRoots = append(b.spareRoots, spare)
		}
	})
}
