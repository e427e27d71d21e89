package auth

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync/atomic"
	"time"
)

// PEMs are the contents of the broker's TLS files. A nil CA was not given.
type PEMs struct{ Certificate, Key, ClientCA, PeerCA []byte }

// Certificates are those in force. Each new connection gets the latest, and open ones are left alone.
type Certificates struct{ current atomic.Pointer[certificates] }

type certificates struct {
	own            tls.Certificate
	clients, peers *x509.CertPool
}

// Set replaces the certificates, unless one of them is bad.
func (c *Certificates) Set(pems PEMs) (err error) {
	var next certificates
	if next.own, err = tls.X509KeyPair(pems.Certificate, pems.Key); err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	if next.clients, err = pool(pems.ClientCA, "--tls-client-ca"); err != nil {
		return err
	}
	if next.peers, err = pool(pems.PeerCA, "--peer-ca"); err != nil {
		return err
	}
	c.current.Store(&next)
	return nil
}

func pool(pem []byte, flag string) (*x509.CertPool, error) {
	if pem == nil {
		return nil, nil
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s has no PEM certificate", flag)
	}
	return roots, nil
}

// Expires is the end of the broker's own certificate.
func (c *Certificates) Expires() time.Time { return c.current.Load().own.Leaf.NotAfter }

// Mutual reports whether callers must have a certificate.
func (c *Certificates) Mutual() bool { return c.current.Load().clients != nil }

// Server configures a port that speaks one application protocol. The handshake checks a client's certificate but does
// not demand one, since a probe has none: the server demands it for each request.
func (c *Certificates) Server(protocol string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		now := c.current.Load()
		config := &tls.Config{Certificates: []tls.Certificate{now.own}, NextProtos: []string{protocol}}
		if now.clients != nil {
			config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, now.clients
		}
		return config, nil
	}}
}

// Peer configures one connection to a replica, whose certificate must be for name.
func (c *Certificates) Peer(name string) *tls.Config {
	now := c.current.Load()
	return &tls.Config{ServerName: name, RootCAs: now.peers, Certificates: []tls.Certificate{now.own}}
}
