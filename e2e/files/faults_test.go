package files_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/browserbroker/browserbroker/client"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// gate stops a transfer half way, in either direction.
type gate struct {
	armed         atomic.Bool
	reached, pass chan struct{}
}

type gatedStream struct {
	grpc.ClientStream
	*gate
	isTransfer bool
	pieces     atomic.Int32
}

func (s *gatedStream) SendMsg(m any) error {
	request, _ := m.(*pb.LinkRequest)
	if request.GetOpen().GetKind() == pb.LinkKind_LINK_KIND_FILES {
		s.isTransfer = true
	}
	s.count(request.GetFrame())
	return s.ClientStream.SendMsg(m)
}

func (s *gatedStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	response, _ := m.(*pb.LinkResponse)
	s.count(response.GetFrame())
	return err
}

func (s *gatedStream) count(frame *pb.Frame) {
	isContent := len(frame.GetData()) > 1000
	if isContent && s.isTransfer && s.pieces.Add(1) == 20 && s.armed.Swap(false) {
		s.reached <- struct{}{}
		select {
		case <-s.pass:
		case <-s.Context().Done():
		}
	}
}

func (g *gate) intercept(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	return &gatedStream{ClientStream: stream, gate: g}, err
}

// stall returns when the transfer that start causes has stopped at the gate.
func (g *gate) stall(t *testing.T, start func()) {
	t.Helper()
	if len(g.pass) > 0 {
		<-g.pass // a cut had ended the last transfer's stream first
	}
	g.armed.Store(true)
	start()
	h.Receive(t, "a transfer at the gate", g.reached)
}

func acquire(t testing.TB, address string, options client.LeaseOptions, dial ...grpc.DialOption) *client.Lease {
	broker, err := client.Dial(address, client.WithGRPCOptions(dial...))
	h.Check(t, err)
	t.Cleanup(func() { broker.Close() })
	lease, err := broker.Acquire(h.Context(t), options)
	h.Check(t, err)
	return lease
}

func gatedLease(t *testing.T, address string, options client.LeaseOptions) (*gate, *client.Lease, *h.CDP) {
	g := &gate{reached: make(chan struct{}, 1), pass: make(chan struct{}, 1)}
	lease := acquire(t, address, options, grpc.WithChainStreamInterceptor(g.intercept))
	url, err := lease.Listen()
	h.Check(t, err)
	return g, lease, h.Dial(t, url)
}

func testCuts(t *testing.T, w *world) {
	relay := h.NewRelay(t, w.Addr)
	g, _, conn := gatedLease(t, relay.Addr, client.LeaseOptions{TTL: 6 * time.Second})
	page, source := w.open(t, conn), write(t, h.TempDir(t), "noise", noise)
	want := page.upload("many", source)

	var uploaded func() (h.JSON, error)
	g.stall(t, func() { uploaded = page.startUpload("many", source) })
	dir := page.saveIn("allow")
	h.Equal(t, "a download beside a stalled upload", page.download("link.click()"), "completed")
	relay.Cut()
	g.pass <- struct{}{}
	_, err := uploaded()
	h.Check(t, err)
	h.Equal(t, "the upload after a cut", page.Eval("describe(many.files)"), want)
	h.Equal(t, "the staged files", len(w.staged()), 1) // the second copy has replaced the first

	page.Call("Page.enable", nil)
	var guid string
	g.stall(t, func() { guid = page.begin(`location = "` + noiseURL + `"`) })
	page.upload("many", source) // neither CDP nor another transfer waits
	for _, event := range append(conn.Events("Page.downloadProgress"), conn.Events("Browser.downloadProgress")...) {
		if event.Params.Get("guid").Str() == guid {
			h.Equal(t, "the state of a download on its way", event.Params.Get("state").Str(), "inProgress")
		}
	}
	for name := range contents(dir) {
		h.Equal(t, name+" is whole or set aside", name == "a.txt" || strings.HasSuffix(name, ".crdownload"), true)
	}
	relay.Freeze() // the broker hears nothing of this one
	conn.AwaitEvent("Page.downloadProgress", guid, "completed")
	h.Equal(t, "the downloads after a cut", contents(dir), map[string]string{"a.txt": "name=a.txt", "noise": "noise"})
}

// testClosing ends things while a download that the browser has completed is on its way to the worker.
func testClosing(t *testing.T, w *world) {
	for name, end := range map[string]func(tab, *client.Lease) func() error{
		"its context": func(p tab, _ *client.Lease) func() error {
			return waiter(p.client.Send("Target.disposeBrowserContext", h.P{"browserContextId": p.context}))
		},
		"the browser": func(p tab, _ *client.Lease) func() error {
			defer p.Eval("0") // so the broker has the command
			return waiter(p.client.Send("Browser.close", nil))
		},
		"the lease": func(_ tab, lease *client.Lease) func() error {
			released := make(chan error, 1)
			go func() { released <- lease.Release(context.Background()) }()
			h.Until(t, "the release", func() bool { return w.Listed(t, lease.ID()).GetEnd() != nil })
			return func() error { return h.Receive(t, "the release", released) }
		},
	} {
		g, lease, conn := gatedLease(t, w.Addr, client.LeaseOptions{})
		page := w.open(t, conn)
		dir := page.saveIn("allow")
		g.stall(t, func() { page.begin(`location = "` + noiseURL + `"`) })
		ended := end(page, lease)
		if name == "its context" {
			h.UntilEqual(t, "the pages", conn.PageURLs, []string{})
		}
		g.pass <- struct{}{}
		h.Check(t, ended())
		h.Equal(t, "the download after closing "+name, contents(dir), map[string]string{"noise": "noise"})
	}

	g, _, conn := gatedLease(t, w.Addr, client.LeaseOptions{})
	page, guid := w.open(t, conn), ""
	dir := page.saveIn("allow")
	g.stall(t, func() { guid = page.begin(`location = "` + noiseURL + `"`) })
	conn.Call("Browser.cancelDownload", h.P{"guid": guid, "browserContextId": page.context})
	h.Equal(t, "a download that is cancelled on its way", page.end(guid).Get("state").Str(), "canceled")
	g.pass <- struct{}{}
	h.UntilEqual(t, "its folder", func() int { return len(contents(dir)) }, 0)
}

func waiter(reply func() (h.JSON, error)) func() error {
	return func() error {
		_, err := reply()
		return err
	}
}
