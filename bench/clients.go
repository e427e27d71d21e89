package main

import (
	"fmt"
	"time"
)

// fewWorkers is what a small CI job has.
const fewWorkers = 4

// duelHeading has the columns of duel's rows, after the first.
const duelHeading = "| Page | Tests a second | Tests per host CPU second | With the workers' CPU | Against |\n" +
	"|---|---|--:|--:|--:|---|"

// clients compares Puppeteer, and Playwright Test with its start, with the best peer of each.
func (b *bench) clients() error {
	fmt.Println("\n| Client", duelHeading)
	_, err := b.duel("Puppeteer", way{"puppeteer", "", viaBroker("puppeteer-leased")},
		way{"puppeteer-own", "a browser for each worker", viaOwnBrowser("puppeteer-own")})
	if err != nil {
		return err
	}
	_, err = b.duel("`playwright test`", way{"suite", "", suiteViaBroker},
		way{"suite-server", serverWay.name, suiteViaServer})
	return err
}

// distance puts a round trip time between the workers and the host. The site stays with the workers for the broker, as
// in a CI job, and beside the browser for launchServer, which favours that.
func (b *bench) distance() error {
	fmt.Println("\n| Round trip", duelHeading)
	for _, milliseconds := range []int{2, 20, 80} {
		far := *b
		far.roundTripTime, far.rounds = time.Duration(milliseconds)*time.Millisecond, min(b.rounds, 2)
		if _, err := far.duel(far.roundTripTime.String(), brokerWay, serverWay); err != nil {
			return err
		}
	}
	return nil
}

// lead is how many times better one contender has done than another.
type lead struct{ perSecond, perCPUSecond float64 }

// duel prints a row for each page, and returns our lead on each.
func (b *bench) duel(name string, ours, theirs way) (map[string]lead, error) {
	all, leads := results{}, map[string]lead{}
	if err := b.contest([]way{ours, theirs}, fewWorkers, all); err != nil {
		return nil, err
	}
	for _, page := range b.pages {
		our, their := all[cell{ours.key, page, fewWorkers}], all[cell{theirs.key, page, fewWorkers}]
		leads[page] = lead{ratio(our.perSecond, their.perSecond), ratio(our.perCPUSecond, their.perCPUSecond)}
		fmt.Printf("| %s | `%s` | %.2f× | %.2f× | %.2f× | %s |\n", name, page, leads[page].perSecond,
			leads[page].perCPUSecond, ratio(our.perTotalCPUSecond, their.perTotalCPUSecond), theirs.name)
	}
	return leads, nil
}

func suiteViaBroker(b *bench, workers int) (*contender, error) {
	broker, err := b.startBroker()
	if err != nil {
		return nil, err
	}
	return b.ofSuite(broker.child, broker.run(), workers), nil
}

func suiteViaServer(b *bench, workers int) (*contender, error) {
	server, url, err := b.startServer(plainServer)
	if err != nil {
		return nil, err
	}
	return b.ofSuite(server, []string{"env", "PW_TEST_CONNECT_WS_ENDPOINT=" + url}, workers), nil
}

func (b *bench) ofSuite(host *child, command []string, workers int) *contender {
	var workersCPU time.Duration
	command = append(command, "node_modules/.bin/playwright", "test", "--config=bench", "--reporter=dot", "--timeout=0",
		"--output="+b.dir+"/suite", fmt.Sprint("--workers=", workers))
	test := func(url string, each int) error {
		suite, err := b.start([]string{"BENCH_URL=" + url, fmt.Sprint("BENCH_TESTS=", each*workers)}, command...)
		if err != nil {
			return err
		}
		if _, err := suite.await(fmt.Sprintf(`(%d) passed`, each*workers)); err != nil {
			return err
		}
		err = suite.cmd.Wait()
		workersCPU += suite.cmd.ProcessState.UserTime() + suite.cmd.ProcessState.SystemTime()
		return err
	}
	return &contender{test: test, host: host.tree, workersCPU: func() float64 { return workersCPU.Seconds() }}
}
