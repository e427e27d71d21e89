package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/devtools"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/fakebroker"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
)

const ttl = fakebroker.TTL

// simulate runs a test on simulated time.
func simulate(t *testing.T, test func(*testing.T, *fakebroker.Broker, *network)) {
	faketime.Test(t, func(t *testing.T) {
		broker := &fakebroker.Broker{}
		test(t, broker, connect(t, broker))
	})
}

func open(t *testing.T, lease *client.Lease) devtools.Conn {
	t.Helper()
	conn, err := lease.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func expect(t *testing.T, err error, reason client.Reason, part string) {
	t.Helper()
	if !errors.Is(err, reason) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %s with %q", err, reason, part)
	}
}

func TestHeartbeatsAndRelease(t *testing.T) {
	simulate(t, func(t *testing.T, broker *fakebroker.Broker, n *network) {
		lease := n.acquire(t, client.LeaseOptions{})
		held := broker.Leases()[0]
		for last, i := <-held.Heartbeats, 0; i < 9; i++ {
			next := <-held.Heartbeats
			if next.Sub(last) != ttl/3 {
				t.Fatalf("heartbeats are %s apart", next.Sub(last))
			}
			last = next
		}
		if err := errors.Join(lease.Err(), lease.Release(t.Context()), lease.Release(t.Context())); err != nil {
			t.Error(err)
		}
		expect(t, lease.Err(), client.ErrReleased, "released")
		_, err := lease.Connect(t.Context())
		expect(t, err, client.ErrReleased, "released")
	})
}

func TestAConnectionSurvivesFaults(t *testing.T) {
	for name, fault := range map[string]func(*network){
		"a cut":         (*network).cut,
		"a silent link": (*network).silence,
		"an outage": func(n *network) {
			n.down.Store(true)
			n.cut()
			time.AfterFunc(ttl/2, func() { n.down.Store(false) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, broker *fakebroker.Broker, n *network) {
				var broken []bool
				lease := n.acquire(t, client.LeaseOptions{OnLink: func(err error) { broken = append(broken, err != nil) }})
				conn := open(t, lease)
				const count = 300
				for i := range count {
					if i%100 == 50 {
						fault(n)
					}
					_ = conn.Send(t.Context(), []byte(strconv.Itoa(i)))
					time.Sleep(ttl / 50)
				}
				for i := range count {
					if got, err := conn.Recv(t.Context()); string(got) != strconv.Itoa(i) {
						t.Fatalf("message %d is %q, %v", i, got, err)
					}
				}
				if err := lease.Release(t.Context()); err != nil || len(broker.Leases()) != 1 {
					t.Errorf("%d leases, and %v", len(broker.Leases()), err)
				}
				if !slices.Equal(broken, []bool{true, false, true, false, true, false}) {
					t.Errorf("OnLink heard %v", broken)
				}
			})
		})
	}
}

func TestALeaseEndsByItsOwnDeadline(t *testing.T) {
	simulate(t, func(t *testing.T, _ *fakebroker.Broker, n *network) {
		lease, began := n.acquire(t, client.LeaseOptions{}), time.Now()
		conn := open(t, lease)
		n.down.Store(true)
		n.silence()
		_, err := conn.Recv(t.Context())
		expect(t, err, client.ErrUnreachable, "broker:1")
		expect(t, lease.Release(t.Context()), client.ErrUnreachable, "TTL of 12s")
		if took := time.Since(began); took < ttl || took > ttl+time.Second {
			t.Errorf("it ended after %s", took)
		}
	})
}

func TestALeaseEndsWhenTheBrokerHasRestarted(t *testing.T) {
	simulate(t, func(t *testing.T, broker *fakebroker.Broker, n *network) {
		lease := n.acquire(t, client.LeaseOptions{})
		broker.Forget()
		n.cut()
		<-lease.Done()
		expect(t, lease.Err(), client.ErrNotFound, "refused for LEASE_NOT_FOUND")
	})
}

func TestTheEndDoesNotOvertakeRepliesEvenAcrossACut(t *testing.T) {
	simulate(t, func(t *testing.T, broker *fakebroker.Broker, n *network) {
		lease := n.acquire(t, client.LeaseOptions{})
		conn := open(t, lease)
		for range 12 {
			_ = conn.Send(t.Context(), make([]byte, 1<<20)) // more than the link takes in unread
		}
		synctest.Wait()
		n.cut()
		broker.Leases()[0].End(v1.EndReason_END_REASON_REVOKED, "make room")
		<-lease.Done()
		expect(t, lease.Err(), client.ErrRevoked, "make room")
		for i := range 12 {
			if _, err := conn.Recv(t.Context()); err != nil {
				t.Fatalf("reply %d: %v", i, err)
			}
		}
		_, err := conn.Recv(t.Context())
		expect(t, err, client.ErrRevoked, "make room")
	})
}

func TestReleaseAcrossACut(t *testing.T) {
	simulate(t, func(t *testing.T, _ *fakebroker.Broker, n *network) {
		first, second := n.acquire(t, client.LeaseOptions{}), n.acquire(t, client.LeaseOptions{})
		n.down.Store(true)
		n.cut()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expect(t, first.Release(ctx), client.ErrUnreachable, "left to expire")
		time.AfterFunc(time.Second, func() { n.down.Store(false) })
		if err := second.Release(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestCloseReleasesEveryLease(t *testing.T) {
	simulate(t, func(t *testing.T, _ *fakebroker.Broker, n *network) {
		lease := n.acquire(t, client.LeaseOptions{})
		open(t, lease)
		if err := errors.Join(n.Close(), n.Close()); err != nil {
			t.Error(err)
		}
		expect(t, lease.Err(), client.ErrReleased, "")
		_, err := n.Acquire(t.Context(), client.LeaseOptions{})
		expect(t, err, client.ErrClosed, "closed")
	})
}

func TestWaitingInTheQueue(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		broker := &fakebroker.Broker{Admit: make(chan struct{})}
		n := connect(t, broker)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := n.Acquire(ctx, client.LeaseOptions{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a cancelled wait gave %v", err)
		}
		if end := broker.Leases()[0].Ended(); end.GetReason() != v1.EndReason_END_REASON_RELEASED {
			t.Errorf("it ended with %v", end)
		}

		time.AfterFunc(time.Minute, n.cut)
		time.AfterFunc(2*time.Minute, n.silence)
		time.AfterFunc(3*time.Minute, func() { close(broker.Admit) })
		var positions []int
		lease := n.acquire(t, client.LeaseOptions{OnQueued: func(position int) { positions = append(positions, position) }})
		time.Sleep(2 * ttl)
		if len(broker.Leases()) != 2 || !slices.Equal(positions, []int{3}) || lease.Err() != nil {
			t.Errorf("%d requests, positions %v, and %v", len(broker.Leases()), positions, lease.Err())
		}
	})
}

func TestRefusalsAndAnAbsentBrokerFailAtOnce(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		n, began := connect(t, &fakebroker.Broker{Refuse: "QUEUE_FULL"}), time.Now()
		_, err := n.Acquire(t.Context(), client.LeaseOptions{})
		expect(t, err, client.ErrQueueFull, "refused for")
		_, err = n.Admin().RevokeLease(t.Context(), &v1.RevokeLeaseRequest{Id: "none"})
		expect(t, err, client.ErrNotFound, "refused for")

		n = connect(t, &fakebroker.Broker{})
		n.down.Store(true)
		_, err = n.Acquire(t.Context(), client.LeaseOptions{})
		expect(t, err, client.ErrUnreachable, "cannot reach a broker at broker:1: connection refused")
		if time.Since(began) > 0 {
			t.Errorf("that took %s", time.Since(began))
		}
	})
}

func TestBadAddresses(t *testing.T) {
	for _, address := range []string{"broker", "7070", "http://broker:7070", "broker:http", "broker:70700", "unix://"} {
		_, err := client.Dial(address)
		expect(t, err, client.ErrInvalid, strconv.Quote(address))
	}
}

func TestAnOversizedCommandIsAnswered(t *testing.T) {
	simulate(t, func(t *testing.T, _ *fakebroker.Broker, n *network) {
		conn := open(t, n.acquire(t, client.LeaseOptions{}))
		_ = conn.Send(t.Context(), fmt.Appendf(nil, `{"id":5,"params":"%s"}`, strings.Repeat("x", devtools.MaxCommandBytes)))
		_ = conn.Send(t.Context(), []byte("next"))
		refusal, _ := conn.Recv(t.Context())
		if next, _ := conn.Recv(t.Context()); !strings.HasPrefix(string(refusal), `{"id":5,"error"`) ||
			string(next) != "next" {
			t.Errorf("got %.100s and %.100s", refusal, next)
		}
	})
}

// recorder is a Companion and its Attendant.
type recorder struct {
	fail     error
	commands []string
	streams  int
	result   chan error
	stopped  error
}

func (*recorder) Ask(options *v1.LeaseOptions) { options.Files = true }
func (r *recorder) Observe(command []byte)     { r.commands = append(r.commands, string(command)) }
func (r *recorder) Stop()                      { r.stopped = <-r.result }

func (r *recorder) Start(_ context.Context, lease *client.Lease) (client.Attendant, error) {
	if r.fail != nil {
		return nil, r.fail
	}
	r.result = make(chan error)
	go func() { r.result <- lease.KeepStream(context.Background(), r.serve) }()
	return r, nil
}

func (r *recorder) serve(ctx context.Context, service v1.LeaseServiceClient, _ *v1.LeaseKey) error {
	stream, err := service.Devtools(ctx) // the broker waits for its first message
	if err == nil {
		r.streams++
		_, err = stream.Recv()
	}
	return err
}

func TestACompanionLivesAsLongAsItsLease(t *testing.T) {
	simulate(t, func(t *testing.T, broker *fakebroker.Broker, n *network) {
		r := &recorder{}
		lease := n.acquire(t, client.LeaseOptions{Companions: []client.Companion{r}})
		_ = open(t, lease).Send(t.Context(), []byte("hello"))
		time.Sleep(time.Second)
		n.cut()
		time.Sleep(time.Second)
		_ = lease.Release(t.Context())
		expect(t, r.stopped, client.ErrReleased, "")
		if !broker.Leases()[0].Acquire.GetOptions().GetFiles() || r.streams != 2 ||
			!slices.Equal(r.commands, []string{"hello"}) {
			t.Errorf("the companion saw %+v", r)
		}

		r = &recorder{fail: errors.New("no disk")}
		if _, err := n.Acquire(t.Context(), client.LeaseOptions{Companions: []client.Companion{r}}); !errors.Is(err, r.fail) {
			t.Errorf("Acquire gave %v", err)
		}
		broker.Leases()[1].Ended()
	})
}

func TestAWorkerOutwaitsALongDrain(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		const drain = 5 * time.Minute
		n, began := connect(t, &fakebroker.Broker{Refuse: "DRAINING", RefuseUntil: time.Now().Add(drain)}), time.Now()
		var warnings []string
		options := client.LeaseOptions{MaxWait: time.Minute,
			OnWarning: func(text string) { warnings = append(warnings, text) }}
		_, err := n.Acquire(t.Context(), options)
		expect(t, err, client.ErrDraining, "refused for")

		// The broker is away for a while between its drain and its return.
		time.AfterFunc(time.Until(began.Add(drain-10*time.Second)), func() { n.down.Store(true); n.cut() })
		time.AfterFunc(time.Until(began.Add(drain)), func() { n.down.Store(false) })
		options.MaxWait = 0
		n.acquire(t, options)
		if waited := time.Since(began); waited < drain || waited > drain+2*time.Second || len(warnings) != 2 {
			t.Errorf("the lease came after %s, with the warnings %q", waited, warnings)
		}
	})
}
