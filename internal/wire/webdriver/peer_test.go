package webdriver

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestACommandIsNeverSentTwice(t *testing.T) {
	var heard atomic.Int32
	driver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/dies" {
			heard.Add(1)
			panic(http.ErrAbortHandler)
		}
		Reply(w, http.StatusOK, nil)
	}))
	defer driver.Close()
	peer := NewPeer("driver", func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", driver.Listener.Addr().String())
	})
	defer peer.Close()
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		// net/http repeats a request only on a connection that has been used before.
		if err := peer.Call(t.Context(), http.MethodGet, "/status", nil, nil, nil); err != nil {
			t.Fatal(err)
		}
		err := peer.Call(t.Context(), method, "/dies", nil, nil, nil)
		if times := heard.Swap(0); err == nil || times != 1 {
			t.Errorf("%s was sent %d times, with the error %v", method, times, err)
		}
	}
}
