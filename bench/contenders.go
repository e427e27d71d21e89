package main

import "slices"

// contender is one way to give some workers a browser, started and ready.
type contender struct {
	test       func(url string, each int) error // every worker runs the test so many times
	hold       func(url string) error           // every worker opens one page, and keeps it until the next test
	host       func() []int                     // the processes that would be on the browser's host
	workersCPU func() float64                   // the seconds that all others have taken so far
	broker     int                              // its process, if there is one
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
		{"marked", "Broker, with evidence and marks", viaBroker("marked", "--evidence", "on-failure")},
		{"evidence", "Broker, with evidence and no marks", viaBroker("leased", "--evidence", "on-failure")},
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

// ofCrew starts the workers of a host. Without one, their browsers are below the crew and its workers.
func (b *bench) ofCrew(host *child, prefix []string, mode string, workers int, env ...string) (*contender, error) {
	crew, err := b.startCrew(prefix, mode, workers, env...)
	order := "test"
	if mode == "chrome" || mode == "shell" { // WebDriver gives each test a session of its own
		order = "sessions"
	}
	c := &contender{
		test: func(url string, each int) error { _, err := crew.ask(order, url, each); return err },
		hold: func(url string) error { _, err := crew.ask("hold", url); return err },
		host: func() []int { return tree(crew.pid(), 2) },
	}
	if host != nil {
		c.host = host.tree
	}
	c.workersCPU = func() float64 {
		onHost := c.host()
		return cpuSeconds(slices.DeleteFunc(crew.tree(), func(pid int) bool { return slices.Contains(onHost, pid) }))
	}
	return c, err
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
		c, err := b.ofCrew(broker.child, broker.run(flags...), mode, workers)
		c.broker = broker.pid()
		return c, err
	}
}

func viaServer(command []string) func(*bench, int) (*contender, error) {
	return func(b *bench, workers int) (*contender, error) {
		server, url, err := b.startServer(command)
		if err != nil {
			return nil, err
		}
		return b.ofCrew(server, nil, "server", workers, "BENCH_SERVER="+url)
	}
}

func viaOwnBrowser(mode string) func(*bench, int) (*contender, error) {
	return func(b *bench, workers int) (*contender, error) { return b.ofCrew(nil, nil, mode, workers) }
}
