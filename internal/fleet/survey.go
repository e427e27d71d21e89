package fleet

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"
)

const (
	surveyInterval = time.Second
	// leastInterval bounds the work that requests for unknown leases can cause.
	leastInterval = 100 * time.Millisecond
	// memory is how long a run that is over is remembered.
	memory = time.Hour
)

// resolution is what one entry of Config.Peers stood for when it could last be resolved.
type resolution struct {
	addresses []netip.AddrPort
	failing   bool
}

func (f *Fleet) follow(ctx context.Context) {
	for ctx.Err() == nil {
		f.mu.Lock()
		surveyed := f.surveyed
		f.surveyed = make(chan struct{})
		f.mu.Unlock()
		f.survey(ctx)
		close(surveyed)

		pause(ctx, leastInterval, nil)
		pause(ctx, surveyInterval-leastInterval, f.wake)
	}
	for _, p := range f.peers {
		p.close()
	}
}

func pause(ctx context.Context, length time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(length):
	case <-wake:
	case <-ctx.Done():
	}
}

// survey asks every address who is there. Only its goroutine changes the set of peers.
func (f *Fleet) survey(ctx context.Context) {
	listed := f.resolve(ctx)
	f.mu.Lock()
	for address, entry := range listed {
		if f.peers[address] == nil {
			f.peers[address] = f.newPeer(address, entry)
		}
	}
	maps.DeleteFunc(f.gone, func(_ ID, at time.Time) bool { return time.Since(at) > memory })
	peers := maps.Clone(f.peers)
	f.mu.Unlock()

	var asking sync.WaitGroup
	for address, p := range peers {
		asking.Go(func() {
			if state := p.ask(ctx); ctx.Err() == nil {
				f.record(p, state, listed[address] != "")
			}
		})
	}
	asking.Wait()

	members, silent := f.Members(), 0
	for _, m := range members {
		if m.Err != nil {
			silent++
		}
	}
	f.config.Metrics.Peers.WithLabelValues("reachable").Set(float64(len(members) - silent))
	f.config.Metrics.Peers.WithLabelValues("unreachable").Set(float64(silent))
}

// resolve returns each address with its entry. A name that cannot be resolved keeps the addresses that it had.
func (f *Fleet) resolve(ctx context.Context) map[netip.AddrPort]string {
	listed := map[netip.AddrPort]string{}
	for _, entry := range f.config.Peers {
		known := f.resolved[entry]
		addresses, err := f.lookUp(ctx, entry)
		if err == nil {
			known.addresses = addresses
		} else if !known.failing && ctx.Err() == nil {
			f.config.Log.Warn("cannot resolve a peer", "peer", entry, "error", err)
		}
		f.resolved[entry] = resolution{known.addresses, err != nil}
		for _, address := range known.addresses {
			listed[address] = entry
		}
	}
	return listed
}

func (f *Fleet) lookUp(ctx context.Context, entry string) (addresses []netip.AddrPort, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	host, portText, _ := net.SplitHostPort(entry)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	ips, err := f.config.Resolve(ctx, "ip", host)
	for _, ip := range ips {
		addresses = append(addresses, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
	}
	return addresses, err
}

// record takes a peer's answer, or its silence. One that is no longer listed is kept only while it drains.
func (f *Fleet) record(p *Peer, now State, listed bool) {
	f.mu.Lock()
	before := p.state
	if now.Err == nil {
		delete(f.gone, now.ID)
	} else {
		now.ID, now.Folder = before.ID, before.Folder
	}
	if before.ID != "" && (now.ID != before.ID || now.Err != nil && (p.refused.Load() || !listed)) {
		f.gone[before.ID] = time.Now()
	}
	p.setState(now)
	dropped := !listed && (now.Err != nil || now.Ready)
	if dropped {
		delete(f.peers, p.Address)
	}
	f.mu.Unlock()

	log := f.config.Log.With("address", p.Address.String(), "replica", now.ID.Name())
	switch {
	case dropped:
		log.Info("a peer is no longer listed")
		p.close()
	case now.Err != nil && (before.Err == nil || before.Err == errUnasked): //nolint:errorlint // never wrapped
		log.Warn("a peer does not answer", "error", now.Err)
	case now.Err != nil || now.ID == f.id || now.ID == before.ID && before.Err == nil:
	case now.ID.Name() == f.id.Name():
		log.Error("a peer has this replica's name: give each its own --replica-name")
	default:
		log.Info("a peer answers")
	}
}
