package harness

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// TokensFile is the path of a file for --tokens-file.
type TokensFile string

// NewTokensFile starts one with some text, which may be empty.
func NewTokensFile(t testing.TB, text string) TokensFile {
	t.Helper()
	path := filepath.Join(TempDir(t), "tokens.yaml")
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return TokensFile(path)
}

// Add runs `brokerctl token new` with flags, and returns the token.
func (f TokensFile) Add(t testing.TB, tenant string, flags ...string) string {
	t.Helper()
	args := append([]string{"token", "new", "--file", string(f), "--tenant", tenant}, flags...)
	return Command{Path: Binary(t, "brokerctl"), Args: args}.Start(t).Succeeds()
}

// As is the broker for a caller with a token: its gRPC calls and brokerctl send that, in clear text.
func (b *Broker) As(t testing.TB, token string) *Broker {
	t.Helper()
	as := *b
	as.CtlEnv = []string{"BROKER_TOKEN=" + token}
	as.dial(t, token)
	return &as
}

func (b *Broker) dial(t testing.TB, token string) {
	conn, err := grpc.NewClient(b.Addr,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithPerRPCCredentials(bearer(token)))
	Check(t, err)
	t.Cleanup(func() { conn.Close() })
	b.Conn = conn
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if b == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

// Certificate makes the PEM texts of a certificate for a server or a client, which is its own issuer.
func Certificate(t testing.TB, name string, addresses ...string) (certificate, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, address := range addresses {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	Check(t, err)
	encoded, err := x509.MarshalECPrivateKey(private)
	Check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}))
}
