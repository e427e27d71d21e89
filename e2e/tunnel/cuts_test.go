package tunnel_test

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func echoSocket(w http.ResponseWriter, r *http.Request) {
	conn, _, _, err := ws.UpgradeHTTP(r, w)
	if err != nil {
		return
	}
	defer conn.Close()
	for err == nil {
		var text []byte
		if text, err = wsutil.ReadClientText(conn); err == nil {
			err = wsutil.WriteServerText(conn, text)
		}
	}
}

func TestACutIsOnlyADelay(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t)
	var payments atomic.Int32
	arrived, proceed := make(chan struct{}, 9), make(chan struct{}, 9)
	noise := make([]byte, 6<<20)
	_, _ = rand.Read(noise)
	site := h.NewSite(t, h.Routes{
		"/echo": http.HandlerFunc(echoSocket),
		// It stops half way through the request and half way through the response.
		"/pay": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			payments.Add(1)
			sum := sha256.New()
			_, _ = io.CopyN(sum, r.Body, int64(len(noise)/2))
			arrived <- struct{}{}
			<-proceed
			_, _ = io.Copy(sum, r.Body)
			w.Header().Set("Received", hex.EncodeToString(sum.Sum(nil)))
			_, _ = w.Write(noise[:len(noise)/2])
			arrived <- struct{}{}
			<-proceed
			_, _ = w.Write(noise[len(noise)/2:])
		}),
		"/noise": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(noise) }),
	})
	relay := h.NewRelay(t, b.Addr)
	page := b.CtlLease(t, "--addr", relay.Addr, "--ttl", "8s").Connect().Open(site.URL)
	page.Eval(`new Promise(done => (socket = new WebSocket("/echo")).onopen = () => done())`)
	page.Eval(`fetch("/noise").then(r => r.blob()).then(blob => { body = blob })`)
	want := fmt.Sprintf("%x %[1]x", sha256.Sum256(noise))
	for name, cut := range map[string]func(){"reset": relay.Cut, "silence": relay.Freeze} {
		payments.Store(0)
		page.Eval(`void (paid = fetch("/pay", {method: "POST", body}).then(async r => r.headers.get("received") + " " +
			new Uint8Array(await crypto.subtle.digest("SHA-256", await r.arrayBuffer())).toHex()))`)
		for range 2 {
			h.Receive(t, "the transfer's middle", arrived)
			cut()
			proceed <- struct{}{}
		}
		h.Equal(t, "both bodies after a "+name, page.Eval("paid"), want)
		h.Equal(t, "the payments after a "+name, payments.Load(), 1)
		h.Equal(t, "the WebSocket after a "+name,
			page.Eval(`new Promise(done => { socket.onmessage = e => done(e.data); socket.send("alive") })`), "alive")
	}
}

// The worker here has only the Tunnel stream, and would refuse a window above 256 KiB.
func TestAWorkerWithAPlainTunnelStream(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t)
	hold := b.Lease(t, &pb.LeaseOptions{Tunnel: &pb.TunnelOptions{}})
	stream, err := pb.NewLeaseServiceClient(b.Conn).Tunnel(h.Context(t))
	h.Check(t, err)
	h.Check(t, stream.Send(&pb.TunnelRequest{Lease: &pb.LeaseKey{Id: hold.ID(), Secret: hold.Grant().GetSecret()}}))
	const window, size = 256 << 10, 8 << 20
	go func() {
		unsent, credit := map[uint64][]byte{}, map[uint64]int{}
		for response, err := stream.Recv(); err == nil; response, err = stream.Recv() {
			frame := response.GetFrame()
			id := frame.GetSocket()
			send := func(reply *pb.SocketFrame) {
				reply.Socket = id
				_ = stream.Send(&pb.TunnelRequest{Frame: reply})
			}
			if frame.GetDial() != nil {
				credit[id] = window
				send(&pb.SocketFrame{Step: &pb.SocketFrame_Connected{Connected: &pb.SocketConnected{}}})
			} else if frame.GetData() != nil {
				unsent[id] = fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%swhole",
					size+len("whole"), strings.Repeat(" ", size))
			}
			if credit[id] += int(frame.GetCredit()); credit[id] > window {
				t.Errorf("the broker gave %d bytes of credit", credit[id])
			}
			if n := min(len(unsent[id]), credit[id]); n > 0 {
				send(&pb.SocketFrame{Step: &pb.SocketFrame_Data{Data: unsent[id][:n]}})
				unsent[id], credit[id] = unsent[id][n:], credit[id]-n
			}
		}
	}()
	h.Equal(t, "the page", load(hold.Connect().Open("about:blank"), "http://localhost:3000/"), "whole")
}

func TestConnectionsEndAsTheyDoLocally(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t)
	ends := make(chan string, 9)
	site := h.NewSite(t, h.Routes{"/socket": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _, err := ws.UpgradeHTTP(r, w)
		if err != nil {
			return
		}
		defer conn.Close()
		_, goodbye := wsutil.ReadClientText(struct {
			io.Reader
			io.Writer
		}{conn, io.Discard}) // an answer would race with a local Chrome's hanging up
		_, err = io.Copy(io.Discard, conn)
		ends <- fmt.Sprint(goodbye, ", and then ", err)
	})})
	const script = "testdata/close.js"
	ways := []string{"page", "context", "browser"}
	_, err := os.Stat(script) // tells go test that the result depends on it
	h.Check(t, err)
	for _, way := range ways {
		h.Node(t, script, site.URL, way, testbrowser.HeadlessShell(t)).Succeeds()
		local := h.Receive(t, "the local end", ends)
		h.Contains(t, "the local end", local, "1001", "then <nil>")
		b.RunNode(t, script, site.URL, way).Succeeds()
		h.Equal(t, "the server's view after "+way, h.Receive(t, "the leased end", ends), local)
	}
}

// BenchmarkLocalhostAtADistance fetches 50 MB from the worker's localhost, at each round trip time in turn.
func BenchmarkLocalhostAtADistance(b *testing.B) {
	broker, data := h.StartBroker(b), make([]byte, 50e6)
	site := h.NewSite(b, h.Routes{"/data": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close") // each fetch starts with a new window
		_, _ = w.Write(data)
	})})
	fetch := func(page h.Page) time.Duration {
		began := time.Now()
		h.Equal(b, "the size", page.Eval(`fetch("/data").then(r => r.arrayBuffer()).then(d => d.byteLength / 1e6)`), "50")
		return time.Since(began)
	}
	pages, took := map[time.Duration]h.Page{}, map[time.Duration][]time.Duration{}
	for _, roundTrip := range []time.Duration{0, 40 * time.Millisecond, 80 * time.Millisecond} {
		relay := h.NewRelay(b, broker.Addr)
		relay.Delay(roundTrip)
		pages[roundTrip] = broker.CtlLease(b, "--addr", relay.Addr).Connect().Open(site.URL)
		fetch(pages[roundTrip]) // the first one also grows the heaps
	}
	for b.Loop() {
		for roundTrip, page := range pages {
			took[roundTrip] = append(took[roundTrip], fetch(page))
		}
	}
	for roundTrip, times := range took {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds(), fmt.Sprintf("s-at-%dms", roundTrip.Milliseconds()))
	}
}
