package server

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/sys/peer"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// What a replica adds to a request that it forwards, as gRPC metadata or as HTTP headers. None of it is trusted: it can
// only make a replica do less for the caller, whose own token comes along.
const (
	hopHeader       = "browserbroker-forwarded" // so that it is not forwarded again
	authorityHeader = "browserbroker-authority" // the host that the worker called
	waitHeader      = "browserbroker-max-wait"  // how long an acquire may queue
)

var errWithdrawn = refuse.Unauthenticated.Errorf("the token has been withdrawn")

// visit is how a request came, on either port.
type visit struct {
	token     string
	tls       *tls.ConnectionState // nil in clear text
	from      string
	authority string
	forwarded bool
	maxWait   *time.Duration
	conn      *portConn
	pass      auth.Pass // once it is admitted
}

func (v visit) withdrawn() bool { return v.pass.Valid != nil && v.pass.Valid.Err() != nil }

func newVisit(header func(name string) string) visit {
	v := visit{forwarded: header(hopHeader) != "", authority: header(authorityHeader)}
	if scheme, token, _ := strings.Cut(header("authorization"), " "); strings.EqualFold(scheme, "bearer") {
		v.token = strings.TrimSpace(token)
	} else {
		_, v.token, _ = (&http.Request{Header: http.Header{"Authorization": {header("authorization")}}}).BasicAuth()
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

// gate is what every RPC and every HTTP request passes.
type gate struct {
	tokens        *auth.Tokens
	key           string
	certificates  *auth.Certificates
	publicMetrics bool
	metrics       *metrics.Metrics
	log           *slog.Logger
}

// admit returns a context that says who is calling,
// and ends with errWithdrawn if the caller's token goes. Call leave when the request is over.
func (g *gate) admit(ctx context.Context, name string, v visit) (_ context.Context, leave func(), err error) {
	done := v.conn.use()
	pass, err := g.identify(name, v)
	if err != nil {
		done()
		g.metrics.Denied.WithLabelValues(refuse.CauseOf(err).Label()).Inc()
		g.log.Debug("access denied", "route", name, "from", v.from, "error", err)
		return nil, nil, err
	}
	v.pass = pass
	ctx = context.WithValue(auth.With(ctx, pass.Caller), visitKey{}, v)
	if pass.Valid == nil {
		return ctx, done, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(pass.Valid, func() { cancel(errWithdrawn) })
	return ctx, func() { stop(); cancel(nil); done() }, nil
}

func (g *gate) identify(name string, v visit) (nobody auth.Pass, err error) {
	rule, ruled := rules[name]
	switch who := rule.who; {
	case !ruled:
		return nobody, refuse.NotAllowed.Errorf("the broker has no rule for who may use %s", name)
	case v.tls != nil && g.certificates.Mutual() && len(v.tls.VerifiedChains) == 0 && !who.noCertificate:
		return nobody, refuse.Unauthenticated.Errorf("this broker needs a client certificate from a trusted authority")
	case who.noToken, name == metricsPattern && (g.publicMetrics || g.tokens == nil):
		return nobody, nil
	case g.tokens == nil:
		return auth.Pass{Caller: auth.Sole}, g.checkOwnUser(v)
	case v.token == "":
		return nobody, refuse.Unauthenticated.Errorf("this broker needs a token: set BROKER_TOKEN, " +
			"send \"Authorization: Bearer TOKEN\", or put it in a URL, as its password or as ?token=TOKEN")
	}
	pass, known := g.tokens.Check(v.token)
	if !known {
		return nobody, refuse.Unauthenticated.Errorf("this broker does not know the token")
	}
	if !rule.who.has(pass.Caller) {
		return nobody, refuse.NotAllowed.Errorf("this takes a token with %s, and the token %s of the tenant %s "+
			"has the role %s", rule.who.name, pass.Name, pass.Tenant, pass.Role)
	}
	return pass, nil
}

// checkOwnUser is the gate of a broker without tokens.
func (g *gate) checkOwnUser(v visit) error {
	const only, sharing = "this broker serves only its own user", "to share it, start it with --tokens-file"
	hasKey := g.key != "" && subtle.ConstantTimeCompare([]byte(v.token), []byte(g.key)) == 1
	switch {
	case hasKey || v.conn.user.IsSelfOrRoot():
		return nil
	case v.conn.user != peer.Unknown:
		return refuse.Unauthenticated.Errorf("%s and root, and not the user %d: %s", only, v.conn.user, sharing)
	}
	return refuse.Unauthenticated.Errorf("%s, who has its key: use brokerctl or the SDK as that user, "+
		"or the link that `brokerctl status` prints; %s", only, sharing)
}
