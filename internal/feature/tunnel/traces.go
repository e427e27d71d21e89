package tunnel

import (
	"cmp"
	"net"

	"github.com/browserbroker/browserbroker/internal/chrome/wipe"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
)

// Traces implements scope.Route.
func (r *route) Traces() wipe.Reason {
	if r.protocol != proxyrules.SOCKS5 {
		return wipe.Proxy
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.traces
}

func (r *route) note(reason wipe.Reason) {
	if reason != "" {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.traces = cmp.Or(r.traces, reason)
	}
}

// overheard is a browser's connection, read for what it leaves in its context. Unlike a client's events, it misses no request.
type overheard struct {
	*net.TCPConn
	route    *route
	began    bool
	received wipe.Received
}

func (o *overheard) Read(p []byte) (int, error) {
	n, err := o.TCPConn.Read(p)
	if !o.began && n > 0 {
		o.began = true
		o.route.note(wipe.Sent(p[:n]))
	}
	return n, err
}

func (o *overheard) Write(p []byte) (int, error) {
	if o.route.Traces() == "" {
		o.route.note(o.received.Next(p))
	}
	return o.TCPConn.Write(p)
}
