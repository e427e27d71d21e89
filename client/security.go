package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
)

// The environment variables that Dial reads, unless an option says otherwise.
const (
	TokenVariable       = "BROKER_TOKEN"
	CAVariable          = "BROKER_CA_FILE"     // a PEM file of the authorities to trust, in place of the system's
	CertificateVariable = "BROKER_CLIENT_CERT" // a PEM file, for mutual TLS
	KeyVariable         = "BROKER_CLIENT_KEY"  // its key, unless that is in the same file
)

// WithToken sets the bearer token, in place of BROKER_TOKEN.
func WithToken(token string) Option { return func(s *settings) { s.token = token } }

// WithTLS configures TLS, in place of the environment's files.
func WithTLS(config *tls.Config) Option { return func(s *settings) { s.tls = config } }

// location is a broker's address, read.
type location struct {
	target   string // for gRPC
	scheme   string // "" leaves the choice of TLS open
	loopback bool
}

// parseAddress passes a name through, so that each reconnect resolves it afresh. gRPC's resolver waits 30 s for that.
func parseAddress(address string) (location, error) {
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok {
		scheme, rest = "", address
	}
	if scheme == "unix" && rest != "" {
		return location{target: "unix:" + rest, scheme: scheme}, nil
	}
	host, port, splitErr := net.SplitHostPort(rest)
	_, portErr := strconv.ParseUint(port, 10, 16)
	knownScheme := !ok || scheme == "grpc" || scheme == "grpcs"
	if errors.Join(splitErr, portErr) != nil || strings.Contains(rest, "/") || !knownScheme {
		return location{}, &Error{ErrInvalid, fmt.Sprintf("the broker's address must be HOST:PORT, such as %s, perhaps "+
			"after grpcs:// or grpc://, or unix:///path, but it is %q", DefaultAddress, address)}
	}
	ip, _ := netip.ParseAddr(host)
	target := "passthrough:///" + strings.ReplaceAll(rest, "%", "%25")
	return location{target, scheme, ip.IsLoopback() || host == "localhost"}, nil
}

// secure chooses the transport, and adds the token to the dial options.
func (s *settings) secure(at location) (_ credentials.TransportCredentials, err error) {
	token := strings.TrimSpace(s.token) // secrets often end in a newline
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, &Error{ErrInvalid, "the token (" + TokenVariable + ") has a space or a character beyond ASCII"}
	}
	if token != "" {
		s.grpc = append(s.grpc, grpc.WithPerRPCCredentials(bearer(token)))
	}
	if at.scheme == "unix" || at.scheme == "grpc" {
		return insecure.NewCredentials(), nil
	}
	if s.tls == nil {
		if s.tls, err = environmentTLS(); err != nil {
			return nil, &Error{ErrInvalid, err.Error()}
		}
	}
	if s.tls != nil || at.scheme == "grpcs" || token != "" && !at.loopback {
		return credentials.NewTLS(s.tls), nil
	}
	return insecure.NewCredentials(), nil
}

// environmentTLS is nil if the environment names no file.
func environmentTLS() (*tls.Config, error) {
	ca, certificate, key := os.Getenv(CAVariable), os.Getenv(CertificateVariable), os.Getenv(KeyVariable)
	if ca+certificate+key == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if ca != "" {
		pem, err := smallfile.Read(ca, smallfile.Settings)
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %w", CAVariable, cmp.Or(err, errors.New(ca+" has no PEM certificate")))
		}
	}
	if certificate+key != "" {
		public, publicErr := smallfile.Read(certificate, smallfile.Settings)
		private, privateErr := smallfile.Read(cmp.Or(key, certificate), smallfile.Settings)
		pair, err := tls.X509KeyPair(public, private)
		if err := cmp.Or(publicErr, privateErr, err); err != nil {
			return nil, fmt.Errorf("%s and %s: %w", CertificateVariable, KeyVariable, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// bearer leaves the rule about clear text to secure.
type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

// tlsAdvice adds to the cause of a failed connection, where the two sides disagree about TLS.
func (c *Client) tlsAdvice(cause string) string {
	switch {
	case strings.Contains(cause, "does not look like a TLS handshake"):
		return "; it does not speak TLS, and grpc://HOST:PORT allows clear text"
	case strings.Contains(cause, "unknown authority"):
		return "; " + CAVariable + " names the authority to trust"
	case c.conn.home.wire.Info().SecurityProtocol != "tls" && (strings.Contains(cause, "server preface") ||
		strings.Contains(cause, "connection reset") || strings.Contains(cause, "broken pipe")):
		return "; if it speaks TLS, use grpcs://HOST:PORT"
	}
	return ""
}
