package tunnel

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

// The part of RFC 1928 that Chrome and Firefox use. They send every host as a name.
const (
	socksVersion = 5
	socksNoAuth  = 0
	socksConnect = 1
	socksIPv4    = 1
	socksName    = 3
	socksOK      = 0
	socksNoHost  = 4
	socksRefused = 5
)

var errNotSOCKS = errors.New("not a SOCKS5 request to connect to a name")

func serveSOCKS(ctx context.Context, browser *net.TCPConn, d dialer) {
	target, err := readSOCKS(browser)
	if err != nil {
		return
	}
	next, err := d.open(ctx, "", target)
	if err != nil {
		code := byte(socksRefused)
		if socketmux.FailureOf(err) == socketmux.ErrUnknownHost {
			code = socksNoHost
		}
		answerSOCKS(browser, code)
		return
	}
	answerSOCKS(browser, socksOK)
	_ = browser.SetReadDeadline(time.Time{})
	socketmux.Join(ctx, browser, next.Conn, nil)
}

// readSOCKS may buffer, because a client sends nothing more until it has the answer.
func readSOCKS(conn net.Conn) (hostpattern.Target, error) {
	in := bufio.NewReaderSize(conn, 512)
	var head [4]byte
	if _, err := io.ReadFull(in, head[:1]); err != nil || head[0] != socksVersion {
		return hostpattern.Target{}, errNotSOCKS
	}
	if _, err := readCounted(in, 0); err != nil {
		return hostpattern.Target{}, err
	}
	_, _ = conn.Write([]byte{socksVersion, socksNoAuth}) // the next read fails too
	if _, err := io.ReadFull(in, head[:]); err != nil || head != [4]byte{socksVersion, socksConnect, 0, socksName} {
		return hostpattern.Target{}, errNotSOCKS
	}
	address, err := readCounted(in, 2)
	if err != nil {
		return hostpattern.Target{}, err
	}
	host, port := address[:len(address)-2], address[len(address)-2:]
	return hostpattern.ParseTarget(hostpattern.NewTarget(string(host), binary.BigEndian.Uint16(port)).String(), 0)
}

// readCounted reads a length, that many bytes, and more.
func readCounted(in *bufio.Reader, more int) ([]byte, error) {
	length, err := in.ReadByte()
	if err != nil {
		return nil, err
	}
	data := make([]byte, int(length)+more)
	_, err = io.ReadFull(in, data)
	return data, err
}

// answerSOCKS leaves a failure for the next read to find.
func answerSOCKS(conn net.Conn, code byte) {
	_, _ = conn.Write([]byte{socksVersion, code, 0, socksIPv4, 0, 0, 0, 0, 0, 0})
}
