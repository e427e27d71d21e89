package server

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/internal/peer"

	"github.com/browserbroker/browserbroker/broker/auth"
	"github.com/browserbroker/browserbroker/broker/fleet"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
)

// What a replica adds to a request that it forwards, as gRPC metadata or as HTTP headers. None of it is trusted: it can
// only make a replica do less for the caller, whose own token comes along.
const (
	hopHeader       = "browserbroker-forwarded" // so that it is not forwarded again
	authorityHeader = "browserbroker-authority" // the host that the worker called
	waitHeader      = "browserbroker-max-wait"  // how long an acquire may queue
)

var errWithdrawn = errUnauthenticated.Errorf("the token has been withdrawn")

// visit is how a request came, on either port.
type visit struct {
	token     string
	tls       *tls.ConnectionState // nil in clear text
	from      string
	authority string
	forwarded bool
	maxWait   *time.Duration
	conn      *portConn

	credential context.Context // once it is admitted: see auth.Pass.Leases
}

func newVisit(header func(name string) string) visit {
	v := visit{forwarded: header(hopHeader) != "", authority: header(authorityHeader)}
	if scheme, token, _ := strings.Cut(header("authorization"), " "); strings.EqualFold(scheme, "bearer") {
		v.token = strings.TrimSpace(token)
	}
	if wait, err := time.ParseDuration(header(waitHeader)); err == nil {
		v.maxWait = &wait
	}
	return v
}

type visitKey struct{}

func visitOf(ctx context.Context) visit {
	v, _ := ctx.Value(visitKey{}).(visit)
	return v
}

// admit is the one gate that every RPC and every HTTP request passes. The context that it returns says who is calling,
// and ends with errWithdrawn if the caller's token goes. Call leave when the request is over.
func (s *Server) admit(ctx context.Context, name string, v visit) (_ context.Context, leave func(), err error) {
	done := v.conn.use()
	pass, err := s.identify(name, v)
	if err != nil {
		done()
		s.metrics.AccessDenied(causeOf(err))
		s.log.Debug("access denied", "route", name, "from", v.from, "error", err)
		return nil, nil, err
	}
	v.credential = pass.Leases
	ctx = context.WithValue(auth.With(ctx, pass.Caller), visitKey{}, v)
	if pass.Valid == nil {
		return ctx, done, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(pass.Valid, func() { cancel(errWithdrawn) })
	return ctx, func() { stop(); cancel(nil); done() }, nil
}

func (s *Server) identify(name string, v visit) (nobody auth.Pass, err error) {
	rule, ruled := rules[name]
	switch who := rule.who; {
	case !ruled:
		return nobody, lease.ErrNotAllowed.Errorf("the broker has no rule for who may use %s", name)
	case v.tls != nil && s.certificates.Mutual() && len(v.tls.VerifiedChains) == 0 && !who.noCertificate:
		return nobody, errUnauthenticated.Errorf("this broker needs a client certificate from an authority that it trusts")
	case who.noToken, name == metricsPattern && (s.publicMetrics || s.tokens == nil):
		return nobody, nil
	case s.tokens == nil:
		return auth.Pass{Caller: auth.Sole}, s.checkOwnUser(v)
	case v.token == "":
		return nobody, errUnauthenticated.Errorf("this broker needs a token: set BROKER_TOKEN, " +
			"send \"Authorization: Bearer TOKEN\", or add ?token=TOKEN to a URL")
	}
	pass, known := s.tokens.Check(v.token)
	if !known {
		return nobody, errUnauthenticated.Errorf("this broker does not know the token")
	}
	if !rule.who.has(pass.Caller) {
		return nobody, lease.ErrNotAllowed.Errorf("this takes a token with %s, and the token %s of the tenant %s "+
			"has the role %s", rule.who.name, pass.Name, pass.Tenant, pass.Role)
	}
	return pass, nil
}

// home returns the replica that has a lease, or nil if the request is this one's to answer. To a caller with a token,
// another tenant's lease does not exist.
func (s *Server) home(ctx context.Context, id string) (*fleet.Member, error) {
	if tenant, known := s.leases.Owner(id); known {
		if caller := auth.From(ctx); caller.Role != "" && !caller.Sees(tenant) {
			return nil, sessions.ErrNoLease
		}
		return nil, nil
	}
	maker := fleet.ID(sessions.PrefixOf(id))
	if !s.mayForward(ctx) || maker == s.fleet.ID() || !fleet.ValidName.MatchString(maker.Name()) {
		return nil, nil
	}
	member, err := s.fleet.Find(ctx, maker)
	return &member, err
}

// named is home for a request that names a replica.
func (s *Server) named(ctx context.Context, name string) (*fleet.Member, error) {
	switch {
	case name == "" || name == s.replica():
		return nil, nil
	case !s.mayForward(ctx):
		return nil, lease.ErrInvalid.Errorf("this broker is not the replica %.80q, and has no such peer", name)
	}
	member, err := s.fleet.Named(ctx, name)
	return &member, err
}

// mayForward keeps every request to one hop.
func (s *Server) mayForward(ctx context.Context) bool {
	return s.fleet != nil && !visitOf(ctx).forwarded
}

// replica is empty outside a fleet.
func (s *Server) replica() string {
	if s.fleet == nil {
		return ""
	}
	return s.fleet.ID().Name()
}

// checkOwnUser is the gate of a broker without tokens.
func (s *Server) checkOwnUser(v visit) error {
	const sharing = "to share it, start it with --tokens-file"
	hasKey := s.key != "" && subtle.ConstantTimeCompare([]byte(v.token), []byte(s.key)) == 1
	switch {
	case hasKey || v.conn.user.IsSelfOrRoot():
		return nil
	case v.conn.user != peer.Unknown:
		return errUnauthenticated.Errorf("this broker serves only its own user and root, and not the user %d: %s", v.conn.user, sharing)
	}
	return errUnauthenticated.Errorf("this broker serves only its own user, who has its key: use brokerctl or the SDK "+
		"as that user, or the link that `brokerctl status` prints; %s", sharing)
}
