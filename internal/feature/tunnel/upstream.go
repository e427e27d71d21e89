package tunnel

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"

	xproxy "golang.org/x/net/proxy"

	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

var (
	errProxyDown        = &failure{code: "ERR_PROXY_CONNECTION_FAILED"}
	errProxyCertificate = &failure{code: "ERR_PROXY_CERTIFICATE_INVALID"}
	errSOCKS            = &failure{code: "ERR_SOCKS_CONNECTION_FAILED"}
)

// greet takes a connection to a proxy to where the browser's bytes can follow. It closes conn if it fails.
func (d dialer) greet(ctx context.Context, conn socketmux.Conn, proxy proxyrules.Proxy, target hostpattern.Target,
) (socketmux.Conn, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	ready, kind := conn, errSOCKS
	var err error
	switch proxy.Protocol {
	case proxyrules.HTTPS:
		anyCertificate := d.guest.launch.Load().anyCertificate
		secure := tls.Client(conn, &tls.Config{ServerName: proxy.Address.Host, InsecureSkipVerify: anyCertificate})
		ready, kind, err = secure, errProxyDown, secure.HandshakeContext(ctx)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			kind = errProxyCertificate
		}
	case proxyrules.SOCKS5:
		err = greetSOCKS5(conn, proxy, target)
	case proxyrules.SOCKS4:
		err = d.greetSOCKS4(ctx, conn, target)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%w: %w", kind, err)
	}
	return ready, nil
}

// connected is an xproxy.Dialer whose connection is made already.
type connected struct{ conn net.Conn }

func (c connected) Dial(string, string) (net.Conn, error) { return c.conn, nil }

func greetSOCKS5(conn net.Conn, proxy proxyrules.Proxy, target hostpattern.Target) error {
	var auth *xproxy.Auth
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		auth = &xproxy.Auth{User: proxy.User.Username(), Password: password}
	}
	socks, err := xproxy.SOCKS5("tcp", proxy.Address.String(), auth, connected{conn})
	if err == nil {
		_, err = socks.Dial("tcp", target.String())
	}
	return err
}

// greetSOCKS4 resolves the name, since that protocol carries only an IPv4 address.
func (d dialer) greetSOCKS4(ctx context.Context, conn net.Conn, target hostpattern.Target) error {
	const version, granted = 4, 90
	ips, err := d.resolve(ctx, target)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() })
	if i < 0 {
		return errors.New("the host has no IPv4 address")
	}
	ipv4 := ips[i].Unmap()
	request := append(binary.BigEndian.AppendUint16([]byte{version, socksConnect}, target.Port), ipv4.AsSlice()...)
	if _, err := conn.Write(append(request, 0)); err != nil {
		return err
	}
	var reply [8]byte
	if _, err := io.ReadFull(conn, reply[:]); err != nil || reply[1] == granted {
		return err
	}
	return fmt.Errorf("the proxy answered %d", reply[1])
}
