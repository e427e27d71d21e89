package main

import (
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/browserbroker/browserbroker/internal/testkit/relay"
)

// drivers compares the broker's drivers with the servers that they replace.
func (b *bench) drivers() error {
	fmt.Print("\n| Client | Page | Tests a second | Tests per host CPU second | With the workers' CPU | Against |\n",
		"|---|---|--:|--:|--:|---|\n")
	near := *b
	near.pages, near.rounds, near.anyBrowser = []string{"form"}, min(b.rounds, 3), true
	hub := way{"hub", "", viaHub}
	all, err := near.duel("WebDriver", hub, way{"chromedriver", "chromedriver with Chrome", viaChromedriver("chrome")})
	if err != nil {
		return err
	}
	b.atLeast("WebDriver sessions per host CPU second against chromedriver", all["form"].perCPUSecond, 2.5, "×")
	_, err = near.duel("WebDriver", hub, way{"shell", "chromedriver with the headless shell", viaChromedriver("shell")})
	if err != nil {
		return err
	}

	far := *b
	far.pages, far.rounds, far.roundTripTime = []string{"app"}, min(b.rounds, 3), 40*time.Millisecond
	all, err = far.duel("`connect()` at 40 ms", way{"connect", "", viaBroker("connect")},
		way{"far-server", serverWay.name, viaServerWithFarSite})
	if err != nil {
		return err
	}
	b.atLeast("`connect()` at 40 ms, tests a second against `launchServer`", all["app"].perSecond, 1.15, "×")
	b.atLeast("`connect()` at 40 ms, tests per host CPU second against `launchServer`", all["app"].perCPUSecond, 1.3, "×")
	return nil
}

func viaHub(b *bench, workers int) (*contender, error) {
	broker, err := b.startBroker()
	if err != nil {
		return nil, err
	}
	return b.ofWebDriver(broker.child, "http://"+broker.httpAddress+"/wd/hub", "chrome", workers)
}

func viaChromedriver(build string) func(*bench, int) (*contender, error) {
	return func(b *bench, workers int) (*contender, error) {
		driver, err := b.start(nil, os.Args[0], reaperWord, "chromedriver", "--port=0")
		if err != nil {
			return nil, err
		}
		port, err := driver.await(`started successfully on port (\d+)`)
		if err != nil {
			driver.stop()
			return nil, err
		}
		return b.ofWebDriver(driver, "http://127.0.0.1:"+port, build, workers)
	}
}

// ofWebDriver gives each test a session of its own.
func (b *bench) ofWebDriver(host *child, address, build string, workers int) (*contender, error) {
	crew, err := b.startCrew(nil, build, workers, "BENCH_SERVER="+address)
	if err != nil {
		host.stop()
		return nil, err
	}
	c := ofCrew(crew, func() []int { return tree(host.pid(), 0) }, host)
	c.test = func(url string, each int) error { _, err := crew.ask("sessions", url, each); return err }
	return c, nil
}

// viaServerWithFarSite puts the site as far from the browser as the workers are.
func viaServerWithFarSite(b *bench, workers int) (*contender, error) {
	way, err := relay.Listen(b.site.plain.Listener.Addr().String())
	if err != nil {
		return nil, err
	}
	way.Delay(b.roundTripTime)
	c, err := serverWay.start(b, workers)
	if err != nil {
		way.Close()
		return nil, err
	}
	test, stop := c.test, c.stop
	c.stop = func() { stop(); way.Close() }
	c.test = func(address string, each int) error {
		far, err := url.Parse(address)
		if err != nil {
			return err
		}
		far.Host = way.Addr
		return test(far.String(), each)
	}
	return c, nil
}
