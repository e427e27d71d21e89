// Package remote serves, on the worker's loopback, the clients that talk to a driver on the broker's host. Each session
// gets a lease of the job's, and so the worker's localhost.
package remote

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/cmd/brokerctl/internal/runners"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/connect"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// Front is the drivers of one `brokerctl run`.
type Front struct {
	// Acquire takes a lease, with the job's options and then these.
	Acquire func(ctx context.Context, request *v1.Acquire) (*client.Lease, error)
	Tests   *runners.Feed
	Warn    func(text string)

	sessions sync.Map // *session by id
}

// release does not wait for long, since the lease's TTL ends it anyway.
func release(lease *client.Lease) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second+lease.SaveTime())
	defer cancel()
	_ = lease.Release(ctx) // run tells of any other end
}

// ServePlaywright serves one connection of connect(). worker is as in runners.Feed.
func (f *Front) ServePlaywright(w http.ResponseWriter, r *http.Request, worker string) {
	w.Header().Set("Connection", "close") // after a refusal, see server.RefuseHTTP
	request, err := connect.Acquire(r, r.URL.Query())
	var lease *client.Lease
	if err == nil {
		lease, err = f.Acquire(r.Context(), request)
	}
	if err != nil {
		http.Error(w, err.Error(), refuse.Statuses[refuse.CauseOf(err)].HTTP)
		return
	}
	defer release(lease)
	peer := webdriver.NewPeer("broker", func(context.Context) (net.Conn, error) {
		conn, err := lease.DialDriver()
		if err != nil {
			return nil, err
		}
		return &markedConn{conn, f.Tests.Listen(worker, true, func(mark []byte) { _ = conn.Mark(mark) })}, nil
	})
	defer peer.Close()
	peer.Relay(w, r, "/playwright")
}

// markedConn puts a worker's marks among its client's bytes.
type markedConn struct {
	net.Conn
	marks *runners.Listener
}

func (c *markedConn) Write(data []byte) (int, error) {
	c.marks.Flush()
	return c.Conn.Write(data)
}

func (c *markedConn) Close() error {
	c.marks.Close()
	return c.Conn.Close()
}
