package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

var (
	errUnasked   = errors.New("it has not answered yet")
	errAlone     = errors.New("the broker there has no --peer, and so is in no fleet")
	errClearText = errors.New("a peer beyond loopback needs --tls-cert or --behind-tls-proxy")
)

// Peer is the way to one address.
type Peer struct {
	Address netip.AddrPort
	Conn    *grpc.ClientConn

	config  *Config
	entry   string // of Config.Peers
	http    *http.Transport
	refused atomic.Bool // the last attempt to connect found nobody listening

	// Guarded by the Fleet's mu.
	state  State
	silent context.CancelFunc
}

// State is a peer's last answer.
type State struct {
	ID          ID     // it outlasts a silence; empty before the first answer
	Folder      string // the id of its data folder, which outlasts a silence too
	Err         error  // why it does not answer, if it does not
	Ready, Room bool
	// Answering ends when the peer stops answering.
	Answering context.Context

	httpPort uint16
}

func (f *Fleet) newPeer(address netip.AddrPort, entry string) *Peer {
	p := &Peer{Address: address, config: &f.config, entry: entry, state: State{Err: errUnasked}}
	p.http = &http.Transport{DialContext: p.dialHTTP, DisableCompression: true, IdleConnTimeout: time.Minute}
	transport := insecure.NewCredentials()
	if f.config.TLS != nil {
		transport = reloading{credentials.NewTLS(nil), p}
	}
	// NewClient fails only for a bad target or bad options, and these are fixed.
	p.Conn, _ = grpc.NewClient("passthrough:///peer",
		grpc.WithTransportCredentials(transport),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := p.dial(ctx, address)
			p.refused.Store(errors.Is(err, syscall.ECONNREFUSED))
			return conn, err
		}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: leastInterval, Multiplier: 1.6, Jitter: 0.2, MaxDelay: surveyInterval},
			MinConnectTimeout: patience,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithStaticStreamWindowSize(link.StreamWindow),
		grpc.WithStaticConnWindowSize(link.ConnectionWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)), // the limit is the caller's to set
	)
	return p
}

func (p *Peer) dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	if p.config.TLS == nil && !p.config.ClearText && !address.Addr().IsLoopback() {
		return nil, errClearText
	}
	return p.config.Dial(ctx, "tcp", address.String())
}

func (p *Peer) tlsConfig() *tls.Config {
	host, _, _ := net.SplitHostPort(p.entry)
	return p.config.TLS(host)
}

// reloading gives each connection the certificates of the moment.
type reloading struct {
	credentials.TransportCredentials
	peer *Peer
}

func (r reloading) ClientHandshake(ctx context.Context, _ string, c net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config := r.peer.tlsConfig()
	return credentials.NewTLS(config).ClientHandshake(ctx, config.ServerName, c)
}

func (p *Peer) dialHTTP(ctx context.Context, _, address string) (net.Conn, error) {
	conn, err := p.dial(ctx, netip.MustParseAddrPort(address)) // RoundTrip has made it
	if err != nil || p.config.TLS == nil {
		return conn, err
	}
	return tls.Client(conn, p.tlsConfig()), nil
}

// RoundTrip sends a request to the member's HTTP port, whatever host it names.
func (m Member) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.RequestURI, r.URL.Scheme = "", "http" // dialHTTP adds TLS
	r.URL.Host = netip.AddrPortFrom(m.Address.Addr(), m.httpPort).String()
	return m.http.RoundTrip(r)
}

func (p *Peer) ask(ctx context.Context) State {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := pb.NewFleetServiceClient(p.Conn).DescribeReplica(ctx, &pb.DescribeReplicaRequest{})
	switch id := ID(answer.GetId()); {
	case err != nil && p.refused.Load():
		return State{Err: syscall.ECONNREFUSED}
	case err != nil:
		return State{Err: errors.New(status.Convert(err).Message())}
	case !ValidName.MatchString(id.Name()):
		return State{Err: errAlone}
	default:
		state := State{ID: id, Folder: answer.GetDataFolderId(), httpPort: uint16(answer.GetHttpPort())}
		state.Ready, state.Room = answer.GetReady(), answer.GetRoom()
		return state
	}
}

func (p *Peer) setState(now State) {
	switch answered := p.state.Err == nil; {
	case answered && now.Err == nil:
		now.Answering = p.state.Answering
	case answered:
		p.silent()
	case now.Err == nil:
		now.Answering, p.silent = context.WithCancel(context.Background())
	}
	p.state = now
}

func (p *Peer) close() {
	_ = p.Conn.Close()
	p.http.CloseIdleConnections()
}
