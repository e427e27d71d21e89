package client

import (
	"context"
	"time"

	"github.com/browserbroker/browserbroker/client/internal/tunnel"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// tunnelCompanion gives one lease this machine's localhost.
type tunnelCompanion struct {
	expose []string
	asked  *v1.LeaseOptions // read at the start, when every companion has added to it
}

func (o LeaseOptions) withTunnel() (LeaseOptions, error) {
	if !o.NoTunnel {
		o.Companions = append([]Companion{&tunnelCompanion{expose: o.Expose}}, o.Companions...)
	} else if len(o.Expose) > 0 {
		return o, &Error{ErrInvalid, "--expose needs the tunnel that --no-tunnel turns off"}
	}
	return o, nil
}

func (c *tunnelCompanion) Ask(options *v1.LeaseOptions) {
	options.Tunnel, c.asked = &v1.TunnelOptions{Expose: c.expose}, options
}

func (c *tunnelCompanion) Start(_ context.Context, lease *Lease) (Attendant, error) {
	if !lease.Grant().GetCapabilities().GetTunnel() {
		return nil, nil
	}
	worker, err := tunnel.New(c.asked)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	attendant := &tunnelAttendant{Worker: worker, cancel: cancel, stopped: make(chan struct{})}
	go func() {
		defer close(attendant.stopped)
		carry(ctx, lease, v1.LinkKind_LINK_KIND_TUNNEL, worker.Serve)
	}()
	return attendant, nil
}

type tunnelAttendant struct {
	*tunnel.Worker
	cancel  context.CancelFunc
	stopped chan struct{}
}

// lastBytes is how long a release waits for what pages send as they close.
const lastBytes = time.Second

func (a *tunnelAttendant) Stop() {
	defer time.AfterFunc(lastBytes, a.cancel).Stop()
	defer a.cancel()
	<-a.stopped
}
