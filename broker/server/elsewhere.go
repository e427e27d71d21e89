package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/fleet"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

const (
	// maxOffers is how many peers are asked in one go, so that a request costs no more in a large fleet.
	maxOffers = 3
	// movers is how many of a tenant's waiting workers look for room elsewhere, which keeps them nearly in order.
	movers = 4
	// offerPause follows an offer that no peer took.
	offerPause = time.Second
)

// offer asks one peer for the lease, with leave to queue for so long. It returns nil once the peer has granted it.
type offer func(ctx context.Context, member fleet.Member, wait time.Duration) error

// acquire gets a request's caller a lease here, or by an offer that a peer accepts. jobReplica may have a slot for it.
func (s *router) acquire(
	ctx context.Context, request sessions.Request, jobReplica string, offer offer,
) (grant sessions.Grant, err error) {
	v := visitOf(ctx)
	request.Tenant, request.Credential = auth.From(ctx).Tenant, v.pass.Leases
	var peers sessions.Elsewhere
	if s.mayForward(ctx) {
		e := &elsewhere{router: s, ctx: ctx, offer: offer, jobReplica: jobReplica}
		peers, grant.Elsewhere = e, e.trySlot()
	} else if s.fleet != nil && v.maxWait != nil {
		request.Forwarded, request.MaxWait = true, v.maxWait
	}
	if !grant.Elsewhere {
		grant, err = s.leases.Acquire(ctx, request, peers)
	}
	if grant.Elsewhere {
		s.metrics.Forwarded.WithLabelValues(metrics.ForwardedAcquire).Inc()
	}
	return grant, err
}

// elsewhere chooses the peers to which one request is offered.
type elsewhere struct {
	router     *router
	ctx        context.Context
	offer      offer
	jobReplica string

	slotAsked time.Time
	arrived   bool // Try has been called
	offered   time.Time
}

// trySlot asks the replica that has the slots of the lease's job. The survey does not count them as room.
func (e *elsewhere) trySlot() bool {
	if e.jobReplica == "" || time.Since(e.slotAsked) < offerPause {
		return false
	}
	e.slotAsked = time.Now()
	peers := e.ready()
	i := slices.IndexFunc(peers, func(m fleet.Member) bool { return m.ID.Name() == e.jobReplica })
	return i >= 0 && e.ask(peers[i], 0) == nil
}

func (e *elsewhere) Try(ahead int) bool {
	if e.trySlot() {
		return true
	}
	arriving := !e.arrived
	e.arrived = true
	if !arriving && ahead >= movers || time.Since(e.offered) < offerPause {
		return false
	}
	peers := e.ready()
	if !arriving || ahead > 0 { // the first in line also asks those that were full a moment ago
		peers = slices.DeleteFunc(peers, func(m fleet.Member) bool { return !m.Room })
	}
	return e.placeNow(peers)
}

func (e *elsewhere) Instead(refusal error, wait time.Duration) error {
	deadline := time.Now().Add(wait)
	if len(e.ready()) == 0 && errors.Is(refusal, refuse.Draining) {
		_ = e.router.fleet.Refresh(e.ctx) // in a rolling restart, the last one may just be back
	}
	if e.placeNow(e.ready()) {
		return nil
	}
	peers := e.ready()
	for _, member := range peers[:min(len(peers), maxOffers)] {
		err := e.ask(member, max(0, time.Until(deadline)))
		noRoom := errors.Is(err, refuse.Draining) || errors.Is(err, refuse.QueueFull)
		if !noRoom && !errors.Is(err, refuse.ReplicaUnreachable) {
			return err
		}
	}
	return refusal
}

// ready lists the peers that take leases: first those with room, and at random, so that replicas do not all pick one.
func (e *elsewhere) ready() (peers []fleet.Member) {
	members := e.router.fleet.Members()
	for _, i := range rand.Perm(len(members)) {
		if m := members[i]; m.Ready && m.Room {
			peers = slices.Insert(peers, 0, m)
		} else if m.Ready {
			peers = append(peers, m)
		}
	}
	return peers
}

func (e *elsewhere) placeNow(peers []fleet.Member) bool {
	for _, member := range peers[:min(len(peers), maxOffers)] {
		if e.ask(member, 0) == nil {
			return true
		}
		e.offered = time.Now()
	}
	return false
}

// ask gives up on a peer that falls silent. If that one has granted the lease after all, the TTL ends it.
func (e *elsewhere) ask(member fleet.Member, wait time.Duration) error {
	if e.ctx.Err() != nil {
		return context.Cause(e.ctx)
	}
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	defer context.AfterFunc(member.Answering, cancel)()
	return peerError(member, e.offer(ctx, member, wait))
}

// requestOffer takes an HTTP request for a lease to other replicas.
type requestOffer struct {
	router  *router
	request *http.Request
	body    []byte

	// Set when a replica has granted the lease.
	member   fleet.Member
	response *http.Response
}

func (o *requestOffer) offer(ctx context.Context, member fleet.Member, wait time.Duration) error {
	defer o.router.relays.begin(rules[o.request.Pattern])() // a waiting handshake cannot resume either
	request := o.request.Clone(ctx)
	request.Body, request.ContentLength, request.TransferEncoding = http.NoBody, int64(len(o.body)), nil
	if len(o.body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(o.body))
	} else {
		request.Header.Set("Connection", "Upgrade")
	}
	request.Header.Set(hopHeader, "1")
	request.Header.Set(waitHeader, wait.String())
	response, err := member.RoundTrip(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusSwitchingProtocols {
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body) // while ctx lasts
		if err != nil {
			return err
		}
		if cause := response.Header.Get(refuse.Header); cause != "" {
			return refuse.Cause(cause).Errorf("%s", webdriver.RefusalText(body, cause))
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	o.member, o.response = member, response
	return nil
}

// relay joins the client to the replica that has accepted.
func (o *requestOffer) relay(w http.ResponseWriter) {
	defer o.response.Body.Close()
	o.router.relayHTTP(w, o.request, o.member, o)
}

func (o *requestOffer) RoundTrip(*http.Request) (*http.Response, error) { return o.response, nil }
