package main

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

// contender is one way to give some workers a browser, started and ready.
type contender struct {
	test   func(url string, each int) error // every worker runs the test so many times
	hold   func(url string) error           // every worker opens one page, and keeps it until the next test
	host   func() []int                     // the processes that would be on the browser's host
	broker int                              // its process, if there is one
	stop   func()
}

type way struct {
	key, name string
	start     func(b *bench, workers int) (*contender, error)
}

var ways = []way{
	{"broker", "Broker", viaBroker()},
	{"evidence", "Broker, with evidence", viaBroker("--evidence", "on-failure")},
	{"server", "`launchServer`", viaServer},
	{"own", "A browser for each worker", viaOwnBrowser},
	{"raw", "Raw CDP on a pipe", viaPipe},
}

func ofCrew(crew *child, host func() []int, others ...*child) *contender {
	return &contender{
		test: func(url string, each int) error { _, err := crew.ask("test", url, each); return err },
		hold: func(url string) error { _, err := crew.ask("hold", url); return err },
		host: host,
		stop: func() {
			for _, c := range append([]*child{crew}, others...) {
				c.stop()
			}
		},
	}
}

func (br *broker) run(flags ...string) []string {
	return slices.Concat(br.ctl, []string{"run"}, flags, []string{"--"})
}

func viaBroker(flags ...string) func(*bench, int) (*contender, error) {
	return func(b *bench, workers int) (*contender, error) {
		broker, err := b.startBroker()
		if err != nil {
			return nil, err
		}
		crew, err := b.startCrew(broker.run(flags...), "leased", workers)
		if err != nil {
			broker.stop()
			return nil, err
		}
		c := ofCrew(crew, func() []int { return tree(broker.pid(), 0) }, broker.child)
		c.broker = broker.pid()
		return c, nil
	}
}

func viaServer(b *bench, workers int) (*contender, error) {
	server, env, err := b.startServer()
	if err != nil {
		return nil, err
	}
	crew, err := b.startCrew(nil, "server", workers, env)
	if err != nil {
		server.stop()
		return nil, err
	}
	return ofCrew(crew, func() []int { return tree(server.pid(), 0) }, server), nil
}

func viaOwnBrowser(b *bench, workers int) (*contender, error) {
	crew, err := b.startCrew(nil, "own", workers)
	if err != nil {
		return nil, err
	}
	return ofCrew(crew, func() []int { return tree(crew.pid(), 2) }), nil // below the crew and its workers
}

// viaPipe has no client library and nothing in between, so it shows the most that the browser can do.
func viaPipe(b *bench, workers int) (*contender, error) {
	opened, err := b.launcher.Open(b.ctx)
	if err != nil {
		return nil, err
	}
	raw := newRaw(opened.Transport)
	held := make([]page, workers)
	everyone := func(work func(ctx context.Context, worker int) error) error {
		group, ctx := errgroup.WithContext(b.ctx)
		for worker := range workers {
			group.Go(func() error { return work(ctx, worker) })
		}
		return group.Wait()
	}
	return &contender{
		test: func(url string, each int) error {
			return everyone(func(ctx context.Context, worker int) (err error) {
				err, held[worker] = held[worker].close(ctx), page{}
				for i := 0; i < each && err == nil; i++ {
					err = raw.test(ctx, url, fmt.Sprint(worker, "-", i))
				}
				return err
			})
		},
		hold: func(url string) error {
			return everyone(func(ctx context.Context, worker int) (err error) {
				if held[worker], err = raw.open(ctx, true); err != nil {
					return err
				}
				return held[worker].load(ctx, url)
			})
		},
		host: func() []int { return tree(opened.PID, 0) },
		stop: raw.close,
	}, nil
}
