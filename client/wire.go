package client

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/browserbroker/browserbroker/internal/sys/userstate"
)

// wire watches the socket under the gRPC connection, so that one that died silently can be replaced. gRPC's own
// keepalive takes 10 s at least, which is more than a short TTL. Posing as credentials leaves the dialling to gRPC.
type wire struct {
	credentials.TransportCredentials
	socket atomic.Pointer[socket]
}

type socket struct {
	net.Conn
	opened time.Time
	heard  atomic.Int64 // the time of the last read, since opened
}

func (w *wire) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	s := &socket{Conn: raw, opened: time.Now()}
	w.socket.Store(s)
	return w.TransportCredentials.ClientHandshake(ctx, authority, s)
}

// dropIfSilent closes the socket unless it is newer than since, or something has arrived on it since then.
func (w *wire) dropIfSilent(since time.Time) {
	if s := w.socket.Load(); s != nil && s.opened.Add(time.Duration(s.heard.Load())).Before(since) {
		_ = s.Close()
	}
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.heard.Store(int64(time.Since(s.opened)))
	return n, err
}

// ownKey sends the key of this user's broker, if it has one. That is read for each call, as a restart changes it.
type ownKey struct{ wire *wire }

func (k ownKey) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	key := ""
	if s := k.wire.socket.Load(); s != nil { // nil with credentials from WithGRPCOptions
		key = userstate.Key(s.RemoteAddr())
	}
	if key == "" {
		return nil, nil
	}
	return bearer(key).GetRequestMetadata(ctx)
}

func (ownKey) RequireTransportSecurity() bool { return false }
