package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// distance estimates how long a job's CDP clients have waited for the network. It is a client.Companion.
type distance struct {
	roundTrip atomic.Int64 // the shortest that has been measured
	waits     atomic.Int64
	held      atomic.Int64 // the time of its leases
}

// measure asks the broker's health service, which the first replica answers at once.
func (d *distance) measure(ctx context.Context, broker *client.Client) {
	for range 3 {
		began := time.Now()
		if _, err := broker.Ready(ctx); err != nil {
			return
		}
		if took := int64(time.Since(began)); d.roundTrip.Load() == 0 || took < d.roundTrip.Load() {
			d.roundTrip.Store(took)
		}
	}
}

func (d *distance) Ask(*v1.LeaseOptions) {}

func (d *distance) Start(context.Context, *client.Lease) (client.Attendant, error) {
	return &waitCounter{distance: d, began: time.Now()}, nil
}

// waitCounter takes a command that comes a round trip after the last counted one to have waited for a reply.
type waitCounter struct {
	*distance
	began   time.Time
	counted atomic.Int64 // when, since began
}

func (c *waitCounter) Observe([]byte) {
	if now := int64(time.Since(c.began)); now-c.counted.Load() >= c.roundTrip.Load() {
		c.counted.Store(now)
		c.waits.Add(1)
	}
}

func (c *waitCounter) Stop() { c.held.Add(int64(time.Since(c.began))) }

// advice is empty unless the waits were a large part of a time that matters.
func (d *distance) advice() string {
	const near, trifle, share = 10 * time.Millisecond, 3 * time.Second, 0.3
	roundTrip := time.Duration(d.roundTrip.Load())
	lost, held := roundTrip*time.Duration(d.waits.Load()), time.Duration(d.held.Load())
	if roundTrip < near || lost < trifle || lost.Seconds() < share*held.Seconds() {
		return ""
	}
	return fmt.Sprintf("the broker is %s away, which took about %s of the %s that the browsers ran; "+
		"`brokerctl run --connect` needs far fewer round trips for Playwright Test",
		roundTrip.Round(time.Millisecond), seconds(min(lost, held)), seconds(held))
}
