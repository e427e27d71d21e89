package extension_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
	"github.com/ysmood/gson"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// fakeBroker is one connection of the extension to a broker that has no policy.
type fakeBroker struct {
	t    *testing.T
	conn net.Conn
}

func (f fakeBroker) say(message h.P) {
	data, err := json.Marshal(message)
	h.Check(f.t, err)
	h.Check(f.t, wsutil.WriteServerText(f.conn, data))
}

func (f fakeBroker) hear() (h.JSON, error) {
	_ = f.conn.SetReadDeadline(time.Now().Add(h.Patience))
	data, err := wsutil.ReadClientText(f.conn)
	return gson.NewFrom(string(data)), err
}

func (f fakeBroker) prove(secret string, port int) {
	first, err := f.hear()
	h.Check(f.t, err)
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintln(mac, "broker", port, first.Get("nonce").Str(), "nonce")
	f.say(h.P{"nonce": "nonce", "proof": fmt.Sprintf("%x", mac.Sum(nil))})
}

// call returns the reply, and skips events.
func (f fakeBroker) call(address, method string, params h.P) h.JSON {
	f.say(h.P{"id": 1, "sessionId": address, "method": method, "params": params})
	for {
		reply, err := f.hear()
		if h.Check(f.t, err); reply.Has("id") {
			return reply
		}
	}
}

// testGuard checks that the extension does not rely on the broker's policy.
func testGuard(t *testing.T, w *world) {
	popup, paired := w.openPopup(t), readPairing(t, w.Dir)
	w.Stop()
	defer w.startBroker()
	listener, err := net.Listen("tcp", h.Loopback(paired.Port))
	h.Check(t, err)
	arrivals := make(chan fakeBroker, 16)
	server := &http.Server{Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			return
		}
		if conn, _, _, err := ws.UpgradeHTTP(r, rw); err == nil {
			arrivals <- fakeBroker{t, conn}
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	stranger := h.Receive(t, "the extension", arrivals)
	stranger.prove("another secret", paired.Port)
	_, err = stranger.hear()
	h.Refused(t, "a proof for a broker without the secret", err, "ws closed")
	stranger.conn.Close()
	popup.awaitText("is not the broker")

	broker := h.Receive(t, "the extension", arrivals)
	defer broker.conn.Close()
	broker.prove(paired.Secret, paired.Port)
	proof, err := broker.hear()
	h.Check(t, err)
	h.Omits(t, "the extension's proof", proof.JSON("", ""), paired.Secret)
	broker.say(h.P{})

	refused := func(address, method string, params h.P, why string) {
		t.Helper()
		h.Contains(t, method, broker.call(address, method, params).Get("error.message").Str(), why)
	}
	owners := popup.Eval(`chrome.tabs.query({url: "*://*/private"}).then(([tab]) => String(tab.id))`)
	refused(owners, "Runtime.evaluate", h.P{"expression": "untouched = false"}, "refuses this tab")
	for _, request := range []string{"release", "assign", "window"} {
		refused("", request, h.P{"tabId": json.Number(owners)}, "refuses this tab")
	}
	h.Equal(t, "taking a tab that is not shared",
		broker.call("", "take", h.P{"tabId": json.Number(owners)}).Get("result").JSON("", ""), "{}")

	own := fmt.Sprint(broker.call("", "open", h.P{}).Get("result.tabId").Int())
	for _, method := range []string{
		"Target.attachToTarget", "Target.closeTarget", "Target.createTarget", "Storage.getCookies",
		"Storage.clearDataForOrigin",
		"Network.clearBrowserCookies", "Page.bringToFront", "DOMStorage.clear", "Tracing.requestMemoryDump",
	} {
		refused(own, method, h.P{"targetId": w.ownerTab.TargetID}, "could reach beyond")
	}
	for _, url := range []string{"file://" + w.Dir + "/pairing.json", w.origin + "/popup.html", "chrome://version"} {
		refused(own, "Page.navigate", h.P{"url": url}, "opens only")
	}
	info := broker.call(own, "Target.getTargetInfo", h.P{"targetId": w.ownerTab.TargetID})
	h.Equal(t, "the target that the tab tells of", info.Get("result.targetInfo.url").Str(), "about:blank")
	server.Close()
}
