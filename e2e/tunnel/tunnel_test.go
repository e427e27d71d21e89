// Package tunnel_test checks where a lease's requests go. It runs in network and mount namespaces of its own, so that
// every address and name here, link-local ones too, leads to a listener of the test's or nowhere.
package tunnel_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

const (
	hostIP      = "10.9.0.1"    // of the broker's host
	linkLocalIP = "169.254.9.1" // also the test's own
)

// setUp gives the namespace its addresses and names, and a cable to the namespace in $FAR. Only a worker has
// 10.7.0.0/24. No address may come or go later, or Chrome fails its requests with ERR_NETWORK_CHANGED.
const setUp = `set -e
export PATH=$PATH:/usr/sbin:/sbin
ip address add ` + hostIP + ` dev lo
ip address add ` + linkLocalIP + ` dev lo
mount -t tmpfs run /run
export FAR=/run/far
touch $FAR
unshare --net=$FAR ip link set lo up
ip link add near type veth peer name far netns $FAR
ip link set near addrgenmode none
ip address add 10.8.0.1/24 dev near
ip link set near up
nsenter --net=$FAR sh -ec 'ip link set far addrgenmode none; ip address add 10.8.0.2/24 dev far; ip link set far up'
hosts=$(mktemp)
cat >"$hosts" <<END
127.0.0.1 localhost home.test
` + hostIP + ` site.test
` + linkLocalIP + ` metadata.test
10.7.0.1 db listed.test proxy.test
END
mount --bind "$hosts" /etc/hosts
rm "$hosts"
exec "$@"`

func TestMain(m *testing.M) {
	const marker = "E2E_TUNNEL_ISOLATED"
	if os.Getenv(marker) != "" {
		h.Main(m)
		return
	}
	self := h.Command{Path: "sh", Args: append([]string{"-c", setUp, "sh"}, os.Args...)}.Isolated()
	path, err := exec.LookPath(self.Path)
	if err == nil {
		err = syscall.Exec(path, append([]string{path}, self.Args...), append(os.Environ(), marker+"=1"))
	}
	panic(err)
}

// serve listens on every address of the namespace, and returns the port.
func serve(t *testing.T, handler http.Handler) string {
	listener, err := net.Listen("tcp", ":0")
	h.Check(t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return port(listener.Addr().String())
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// load navigates, and returns the page's text or else the error.
func load(page h.Page, url string) string {
	if failure := page.Call("Page.navigate", h.P{"url": url}).Get("errorText"); !failure.Nil() {
		return failure.Str()
	}
	page.AwaitLoad(url)
	return page.Eval("document.body.innerText")
}

// recordingProxy is an HTTP proxy that answers by itself, with what it was asked.
func recordingProxy(t *testing.T) string {
	return "127.0.0.1:" + serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "proxied %s%s", r.RequestURI, r.Header.Get("Proxy-Authorization"))
	}))
}
