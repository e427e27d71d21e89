package main

import (
	"fmt"
	"os"
	"path"
	"time"
)

// drivers compares the broker's drivers with the servers that they replace.
func (b *bench) drivers() error {
	fmt.Println("\n| Client", duelHeading)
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
	return b.ofCrew(broker.child, nil, "chrome", workers, "BENCH_SERVER=http://"+broker.httpAddress+"/wd/hub")
}

func viaChromedriver(build string) func(*bench, int) (*contender, error) {
	return func(b *bench, workers int) (*contender, error) {
		driver, err := b.start(nil, os.Args[0], reaperWord, "chromedriver", "--port=0")
		if err != nil {
			return nil, err
		}
		port, err := driver.await(`started successfully on port (\d+)`)
		if err != nil {
			return nil, err
		}
		return b.ofCrew(driver, nil, build, workers, "BENCH_SERVER=http://127.0.0.1:"+port)
	}
}

// viaServerWithFarSite puts the site as far from the browser as the workers are.
func viaServerWithFarSite(b *bench, workers int) (*contender, error) {
	far, err := b.reach(b.site.plain.Listener.Addr().String())
	if err != nil {
		return nil, err
	}
	c, err := serverWay.start(b, workers)
	if err != nil {
		return nil, err
	}
	test := c.test
	c.test = func(url string, each int) error { return test("http://"+far+"/"+path.Base(url), each) }
	return c, nil
}
