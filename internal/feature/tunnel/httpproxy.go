package tunnel

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

// maxHead bounds a request's line and headers. Chrome allows a URL of 2 MiB.
const maxHead = 4 << 20

var errNotProxyRequest = errors.New("not a browser's request to a proxy")

// request is the head of a request to an HTTP proxy. net/http would not keep the order and case of its headers.
// Answers are never parsed, so a proxy's challenge reaches the browser as it was sent.
type request struct {
	method, url, version string
	headers              []string // lines, without their ends
	target               hostpattern.Target
	path                 string
	length               int64
}

func serveHTTP(ctx context.Context, browser *net.TCPConn, d dialer) {
	in := bufio.NewReader(browser)
	first, err := readRequest(in)
	if err != nil {
		return
	}
	scheme := "http"
	if first.method == http.MethodConnect {
		scheme = "https" // or a WebSocket, which looks the same
	}
	next, err := d.open(ctx, scheme, first.target)
	if err != nil {
		socketmux.Reset(browser) // a page would take any answer for the server's
		return
	}
	_ = browser.SetReadDeadline(time.Time{})
	// The browser takes all that is behind this listener for one proxy, and offers its credentials to any of it.
	keepAuth := next.proxy.SpeaksHTTP() && (next.clients || d.route.clients == nil && next.proxy.User == nil)
	if first.method != http.MethodConnect {
		socketmux.Join(ctx, browser, next.Conn, func() error { return forward(first, in, next, keepAuth) })
		return
	}
	// If these fail, so does Join. The browser waits for the answer, so nothing is left in the buffer.
	if next.proxy.SpeaksHTTP() {
		_, _ = io.WriteString(next, first.headFor(next, keepAuth))
	} else {
		_, _ = io.WriteString(browser, "HTTP/1.1 200 Connection established\r\n\r\n")
	}
	socketmux.Join(ctx, browser, next.Conn, nil)
}

// forward passes on a connection's requests for as long as they are for the same server. The browser repeats one
// that a used connection did not answer.
func forward(r request, in *bufio.Reader, next hop, keepAuth bool) (err error) {
	for target := r.target; r.target == target && r.method != http.MethodConnect; {
		if _, err := io.WriteString(next, r.headFor(next, keepAuth)); err != nil {
			return err
		}
		if _, err := io.CopyN(next.Conn, in, r.length); err != nil {
			return err
		}
		if r, err = readRequest(in); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func readRequest(in *bufio.Reader) (r request, err error) {
	lines, err := readHead(in)
	if err != nil {
		return r, err
	}
	words := strings.Split(lines[0], " ")
	if len(words) != 3 {
		return r, errNotProxyRequest
	}
	r.method, r.url, r.version, r.headers = words[0], words[1], words[2], lines[1:]
	if r.method == http.MethodConnect {
		r.target, err = hostpattern.ParseTarget(r.url, 0)
		return r, err
	}
	for _, header := range r.headers {
		// Chrome sends no chunked body over HTTP/1.
		if name, value, _ := strings.Cut(header, ":"); strings.EqualFold(name, "Content-Length") {
			r.length, err = strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		}
	}
	rest, absolute := strings.CutPrefix(r.url, "http://")
	if err != nil || !absolute {
		return r, errNotProxyRequest
	}
	host, path, _ := strings.Cut(rest, "/")
	r.path = "/" + path
	r.target, err = hostpattern.ParseTarget(host, 80)
	return r, err
}

// readHead returns at least one line.
func readHead(in *bufio.Reader) ([]string, error) {
	var head []byte
	for len(head) < maxHead {
		part, err := in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		head = append(head, part...)
		if len(head) >= 4 && string(head[len(head)-4:]) == "\r\n\r\n" {
			return strings.Split(string(head[:len(head)-4]), "\r\n"), nil
		}
	}
	return nil, errNotProxyRequest
}

// headFor writes the head as the browser would have, had it been connected to next.
func (r request) headFor(next hop, keepAuth bool) string {
	url, toProxy := r.url, next.proxy.SpeaksHTTP()
	headers := slices.DeleteFunc(slices.Clone(r.headers), func(header string) bool {
		return !keepAuth && strings.HasPrefix(strings.ToLower(header), "proxy-authorization:")
	})
	if !toProxy {
		url = r.path
		for i, header := range headers {
			if strings.HasPrefix(header, "Proxy-Connection:") {
				headers[i] = strings.TrimPrefix(header, "Proxy-")
			}
		}
	} else if user := next.proxy.User; user != nil {
		password, _ := user.Password()
		headers = append(headers,
			"Proxy-Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	return strings.Join(slices.Concat([]string{r.method + " " + url + " " + r.version}, headers), "\r\n") + "\r\n\r\n"
}
