package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// queueTTL stands in for the lease's TTL until the grant tells it.
const queueTTL = 30 * time.Second

// holder is the goroutine behind a lease's Hold streams: it acquires, renews, resumes and releases.
type holder struct {
	lease   *Lease
	options LeaseOptions
	acquire *v1.Acquire
	began   time.Time

	ttl time.Duration
	// renewed is when the last message that the broker answered was sent. So the deadline that it gives is never
	// later than the broker's.
	renewed  time.Time
	reached  bool // a stream has been open, so the broker may know of us
	cut      bool // the lease is waiting to be resumed
	position int32
	warned   []string
	drain    drainWait
}

func newHolder(l *Lease, options LeaseOptions) *holder {
	now, reached := time.Now(), l.client.reached.Load()
	acquire := &v1.Acquire{RequestId: rand.Text(), Options: l.asked, MaxWait: optionalDuration(options.MaxWait)}
	return &holder{lease: l, options: options, acquire: acquire, began: now, ttl: queueTTL, renewed: now, reached: reached}
}

// run returns why the lease ended, or was never granted.
func (h *holder) run() error {
	l := h.lease
	for pace := newPace(); ; {
		err := h.hold()
		switch {
		case l.ctx.Err() != nil:
			return l.Err()
		case h.mayOutwait(err):
			h.renewed = time.Now() // the broker has answered, and its successor gets a TTL to appear
			h.drain.pause(l.releasing, h.options.warn)
		case !isCut(err) || !h.reached:
			return h.explain(l.client.typed(err))
		case l.grant == nil && l.releasing.Err() != nil:
			return ended(ErrReleased, "the worker left the queue")
		case time.Since(h.renewed) >= h.ttl && l.grant == nil:
			return l.client.typed(err)
		case time.Since(h.renewed) >= h.ttl:
			return ended(ErrUnreachable, fmt.Sprintf("nothing was heard from the broker at %s for the TTL of %s: %s",
				l.client.address, h.ttl, plainCause(err)))
		}
		h.report(err)
		pace.wait(l.ctx)
	}
}

// mayOutwait reports whether err is a draining broker's, and it is worth asking again: the address may lead to
// another replica, or to this one's successor.
func (h *holder) mayOutwait(err error) bool {
	known := refusal(err)
	inTime := h.options.MaxWait == 0 || time.Since(h.began) < h.options.MaxWait
	return known != nil && known.Reason == ErrDraining && inTime && h.lease.releasing.Err() == nil
}

func (h *holder) warnOnce(text string) {
	if !slices.Contains(h.warned, text) {
		h.warned = append(h.warned, text)
		h.options.warn(text)
	}
}

func (h *holder) explain(err error) error {
	switch {
	case h.lease.grant == nil || !errors.Is(err, ErrNotFound):
		return err
	case time.Since(h.renewed) >= h.ttl:
		return ended(ErrExpired, fmt.Sprintf("this worker was out of touch for more than the TTL of %s", h.ttl))
	}
	return ended(ErrNotFound, err.Error())
}

// report tells the user when a granted lease loses its link, and when it is back.
func (h *holder) report(cause error) {
	if h.lease.grant == nil || h.cut == (cause != nil) {
		return
	}
	h.cut = cause != nil
	if h.cut {
		cause = errors.New(plainCause(cause))
	}
	if h.options.OnLink != nil {
		h.options.OnLink(cause)
	}
}

// holdStream is one attempt.
type holdStream struct {
	v1.LeaseService_HoldClient
	asked    time.Time   // when the message that awaits an answer was sent, or zero
	watchdog *time.Timer // runs while asked is set
}

// hold runs one stream until it breaks or the lease ends.
func (h *holder) hold() error {
	s := &holdStream{asked: time.Now()}
	err := exchange(h.lease.ctx, h.patience(), h.lease.service.Hold, func(ctx context.Context,
		stream v1.LeaseService_HoldClient, watchdog *time.Timer, responses <-chan *v1.HoldResponse,
	) error {
		s.LeaseService_HoldClient, s.watchdog, h.reached = stream, watchdog, true
		return h.converse(ctx, s, responses)
	})
	if errors.Is(err, errSilent) {
		h.lease.channel.home.wire.dropIfSilent(s.asked)
		h.lease.streams.restart()
	}
	return err
}

// patience is how long an answer may take. After a heartbeat at a third of the TTL, this leaves time to resume.
func (h *holder) patience() time.Duration {
	if left := h.ttl - time.Since(h.renewed); left > 0 {
		return min(h.ttl/4, left)
	}
	return min(h.ttl/4, farewell) // this process was suspended, and the broker can say what became of the lease
}

// converse ignores the errors of Send, since gRPC gives the cause to Recv.
func (h *holder) converse(ctx context.Context, s *holdStream, responses <-chan *v1.HoldResponse) error {
	_ = s.Send(h.opening())
	if h.lease.grant == nil {
		_ = s.Send(heartbeat) // the first answer may wait for a browser to start, and this one does not
	}
	releasing := h.lease.releasing.Done()
	for {
		var due <-chan time.Time
		if s.asked.IsZero() {
			due = time.After(time.Until(h.renewed.Add(h.ttl / 3)))
		}
		select {
		case <-due:
			h.ask(s, heartbeat)
		case <-releasing:
			releasing = nil
			_ = s.Send(&v1.HoldRequest{Message: &v1.HoldRequest_Release{Release: &v1.Release{}}})
		case response := <-responses:
			if end := response.GetEnd(); end != nil {
				return endError(end)
			}
			h.hear(s, response)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

var heartbeat = &v1.HoldRequest{Message: &v1.HoldRequest_Heartbeat{Heartbeat: &v1.Heartbeat{}}}

func (h *holder) opening() *v1.HoldRequest {
	if h.lease.grant != nil {
		return &v1.HoldRequest{Message: &v1.HoldRequest_Resume{Resume: h.lease.key()}}
	}
	if h.options.MaxWait > 0 {
		h.acquire.MaxWait = waitLeft(h.options.MaxWait, h.began)
	}
	return &v1.HoldRequest{Message: &v1.HoldRequest_Acquire{Acquire: h.acquire}}
}

func (h *holder) ask(s *holdStream, request *v1.HoldRequest) {
	s.asked = time.Now()
	s.watchdog.Reset(h.patience())
	_ = s.Send(request)
}

func (h *holder) hear(s *holdStream, response *v1.HoldResponse) {
	if warning := response.GetWarning(); warning != "" {
		h.warnOnce(warning)
		return
	}
	if !s.asked.IsZero() {
		s.watchdog.Stop()
		h.renewed, s.asked = s.asked, time.Time{}
	}
	h.lease.client.reached.Store(true)
	if position := response.GetQueued().GetPosition(); position > 0 && position != h.position {
		h.position = position
		if h.options.OnQueued != nil {
			h.options.OnQueued(int(position))
		}
	}
	if grant := response.GetGrant(); grant != nil && h.lease.grant == nil {
		// The TTL runs from the grant, however long ago we asked.
		h.lease.grant, h.ttl, h.renewed = grant, grant.GetTtl().AsDuration(), time.Now()
		close(h.lease.granted)
	}
	h.report(nil)
}
