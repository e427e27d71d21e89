package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/browserbroker/browserbroker/client"
)

const (
	fewLeases, manyLeases = 20, 200
	leasesPerTurn         = 25
)

// scale compares what one more lease costs two brokers, which hold few and many leases with a page each.
func (b *bench) scale() error {
	var turns []timed
	var crowded int
	for _, live := range []int{manyLeases, fewLeases} {
		progress("opening %d leases", live)
		broker, err := b.startBroker()
		if err != nil {
			return err
		}
		sdk, err := client.Dial(broker.address)
		if err != nil {
			return err
		}
		defer sdk.Close()
		for range live {
			if _, err := b.leasePage(sdk); err != nil {
				return err
			}
		}
		crowded = cmp.Or(crowded, broker.pid()) // the first
		turns = append(turns, func() (float64, error) { return b.leaseCost(broker, sdk) })
	}
	fmt.Print("\n| The broker's CPU time | 200 live leases | Compared with |\n|---|--:|---|\n")
	ratio, err := compare("For one lease with a page", "20 live leases", b.rounds, 0, turns[0], turns[1])
	b.atMost("The broker's cost for one lease at 200 live leases against 20", ratio, 1.2, "×")
	b.atMost("The broker's memory at 200 leases", megabytes(crowded), 150, " MB")
	return err
}

func (b *bench) leaseCost(broker *broker, sdk *client.Client) (milliseconds float64, err error) {
	before := ownCPUSeconds(broker.pid())
	for range leasesPerTurn {
		release, err := b.leasePage(sdk)
		if err == nil {
			err = release()
		}
		if err != nil {
			return 0, err
		}
	}
	time.Sleep(rest)
	return 1000 * (ownCPUSeconds(broker.pid()) - before) / leasesPerTurn, nil
}

// reuse compares a Playwright test that takes a lease of its own each time, with and without a reuse key.
func (b *bench) reuse() error {
	broker, err := b.startBroker()
	if err != nil {
		return err
	}
	var crews []*child
	for _, flags := range [][]string{{"--reuse", "bench"}, nil} {
		crew, err := b.startCrew(broker.run(flags...), "url", 1)
		if err != nil {
			return err
		}
		crews = append(crews, crew)
	}
	fmt.Print("\n| A lease for each test | With `--reuse` | Compared with |\n|---|--:|---|\n")
	for _, page := range b.pages {
		visits := func(crew *child) timed {
			return func() (float64, error) {
				const tests = 10
				began := time.Now()
				_, err := crew.ask("visit", b.site.url(page), tests)
				return since(began) / tests, err
			}
		}
		_, err := compare("Page `"+page+"`", "a new context", b.rounds, rest, visits(crews[0]), visits(crews[1]))
		if err != nil {
			return err
		}
	}
	return nil
}
