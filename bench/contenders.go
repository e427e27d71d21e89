package main

import (
	"slices"
)

// contender is one way to give some workers a browser, started and ready.
type contender struct {
	test       func(url string, each int) error // every worker runs the test so many times
	hold       func(url string) error           // every worker opens one page, and keeps it until the next test
	host       func() []int                     // the processes that would be on the browser's host
	workersCPU func() float64                   // the seconds that all others have taken so far
	broker     int                              // its process, if there is one
	stop       func()
}

type way struct {
	key, name string
	start     func(b *bench, workers int) (*contender, error)
}

var (
	brokerWay = way{"broker", "Broker", viaBroker("leased")}
	serverWay = way{"server", "`launchServer`", viaServer(plainServer)}
	ways      = []way{
		brokerWay,
		{"fresh", "Broker, `--fresh-contexts`", viaBroker("leased", "--fresh-contexts")},
		{"evidence", "Broker, with evidence", viaBroker("leased", "--evidence", "on-failure")},
		serverWay,
		{"tuned", "`launchServer`, tuned as the broker is", viaServer(tunedServer)},
		{"own", "A browser for each worker", viaOwnBrowser("own")},
	}
)

// viaOtherBuild is for comparing two commits.
func viaOtherBuild(b *bench, workers int) (*contender, error) {
	other := *b
	other.bin = b.against
	return brokerWay.start(&other, workers)
}

func ofCrew(crew *child, host func() []int, others ...*child) *contender {
	return &contender{
		test: func(url string, each int) error { _, err := crew.ask("test", url, each); return err },
		hold: func(url string) error { _, err := crew.ask("hold", url); return err },
		host: host,
		workersCPU: func() float64 {
			onHost := host()
			return cpuSeconds(slices.DeleteFunc(tree(crew.pid(), 0), func(pid int) bool { return slices.Contains(onHost, pid) }))
		},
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

func viaBroker(mode string, flags ...string) func(*bench, int) (*contender, error) {
	return func(b *bench, workers int) (*contender, error) {
		broker, err := b.startBroker()
		if err != nil {
			return nil, err
		}
		crew, err := b.startCrew(broker.run(flags...), mode, workers)
		if err != nil {
			broker.stop()
			return nil, err
		}
		c := ofCrew(crew, func() []int { return tree(broker.pid(), 0) }, broker.child)
		c.broker = broker.pid()
		return c, nil
	}
}

func viaServer(command []string) func(*bench, int) (*contender, error) {
	return func(b *bench, workers int) (*contender, error) {
		server, url, err := b.startServer(command)
		if err != nil {
			return nil, err
		}
		crew, err := b.startCrew(nil, "server", workers, "BENCH_SERVER="+url)
		if err != nil {
			server.stop()
			return nil, err
		}
		return ofCrew(crew, func() []int { return tree(server.pid(), 0) }, server), nil
	}
}

func viaOwnBrowser(mode string) func(*bench, int) (*contender, error) {
	return func(b *bench, workers int) (*contender, error) {
		crew, err := b.startCrew(nil, mode, workers)
		if err != nil {
			return nil, err
		}
		return ofCrew(crew, func() []int { return tree(crew.pid(), 2) }), nil // below the crew and its workers
	}
}
