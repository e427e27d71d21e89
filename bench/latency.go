package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/client"
)

const (
	starts     = 30
	roundTrips = 1000
	// rest lets a browser finish with one start before the next is timed.
	rest = 300 * time.Millisecond
)

// timed does something once, and says how many milliseconds the part that counts took.
type timed func() (float64, error)

func since(began time.Time) float64 { return time.Since(began).Seconds() * 1000 }

// compare runs two things in turn, and prints their medians and returns their ratio.
func compare(what, against string, times int, pause time.Duration, ours, theirs timed) (float64, error) {
	progress("timing %s", what)
	var samples [2][]float64
	for range times {
		for i, run := range []timed{ours, theirs} {
			time.Sleep(pause)
			took, err := run()
			if err != nil {
				return 0, fmt.Errorf("%s: %w", what, err)
			}
			samples[i] = append(samples[i], took)
		}
	}
	fmt.Printf("| %s | %.3g ms | %.3g ms, %s |\n", what, median(samples[0]), median(samples[1]), against)
	return ratio(samples[0], samples[1]), nil
}

func (b *bench) latency() error {
	broker, err := b.startBroker()
	if err != nil {
		return err
	}
	fmt.Print("\n| Median time | Broker | Compared with |\n|---|--:|---|\n")
	return errors.Join(b.playwrightStart(broker), b.launches(broker), b.sdkStart(broker), b.roundTrip(broker))
}

func firstScript(crew *child, order ...any) timed {
	return func() (float64, error) {
		took, err := crew.ask(order...)
		if err != nil {
			return 0, err
		}
		return strconv.ParseFloat(took, 64)
	}
}

func (b *bench) playwrightStart(broker *broker) error {
	defer b.stopAfter()()
	_, url, err := b.startServer(plainServer)
	if err != nil {
		return err
	}
	ours, err := b.startCrew(broker.run(), "url", 1)
	if err != nil {
		return err
	}
	theirs, err := b.startCrew(nil, "server", 1, "BENCH_SERVER="+url)
	if err != nil {
		return err
	}
	ratio, err := compare("Playwright, from connect to a first script result", "`launchServer`", starts, rest,
		firstScript(ours, "start"), firstScript(theirs, "start"))
	b.atLeast("Sooner to a first page than `launchServer`", 1/ratio, 2, "×")
	return err
}

// launches times Playwright's launch, up to a first script result, with a flag for each rung of the ladder.
func (b *bench) launches(broker *broker) error {
	defer b.stopAfter()()
	ours, err := b.startCrew(broker.run(), "leased", 1)
	if err != nil {
		return err
	}
	theirs, err := b.startCrew(nil, "own", 1)
	if err != nil {
		return err
	}
	var slower float64
	for i, flag := range []string{"--window-size=1920,1080", "--font-render-hinting=none", "--js-flags=--expose-gc"} {
		slower, err = compare(fmt.Sprintf("A launch on rung %d, with `%s`", i+1, flag), "a local launch", starts/2, rest,
			firstScript(ours, "launch", flag), firstScript(theirs, "launch", flag))
		if err != nil {
			return err
		}
	}
	b.atMost("A launch on rung 3 against a local one", slower, 1.5, "×")
	return nil
}

// leasePage acquires a lease, and runs a first script in a page of it.
func (b *bench) leasePage(sdk *client.Client) (release func() error, err error) {
	lease, err := sdk.Acquire(b.ctx, client.LeaseOptions{})
	if err != nil {
		return nil, err
	}
	conn, err := lease.Connect(b.ctx)
	if err != nil {
		return nil, err
	}
	raw := newRaw(cdp.Over(conn))
	p, err := raw.open(b.ctx, false)
	if err == nil {
		err = p.expect(b.ctx, "'first'", "first")
	}
	return func() error {
		raw.close()
		return lease.Release(b.ctx)
	}, err
}

func (b *bench) sdkStart(broker *broker) error {
	sdk, err := client.Dial(broker.address)
	if err != nil {
		return err
	}
	defer sdk.Close()
	opened, err := b.launcher.Open(b.ctx)
	if err != nil {
		return err
	}
	direct := newRaw(opened.Transport)
	defer direct.close()
	warm := func() (float64, error) {
		began := time.Now()
		release, err := b.leasePage(sdk)
		if err != nil {
			return 0, err
		}
		return since(began), release()
	}
	cold := func() (float64, error) {
		began := time.Now()
		p, err := direct.open(b.ctx, true)
		if err == nil {
			err = p.expect(b.ctx, "'first'", "first")
		}
		return since(began), errors.Join(err, p.close(b.ctx))
	}
	const what = "Go SDK, from acquire to a first script result"
	ratio, err := compare(what, "cold on a direct pipe", starts, rest, warm, cold)
	b.atMost("The SDK's time to a first script against a direct pipe", ratio, 0.2, "×")
	return err
}

func (b *bench) roundTrip(broker *broker) error {
	direct := []string{b.launcher.String(), "--headless", "--remote-debugging-port=0", "--disable-background-networking",
		"--user-data-dir=" + b.dir + "/direct"}
	if os.Geteuid() == 0 {
		direct = append(direct, "--no-sandbox")
	}
	var trips []timed
	for _, command := range [][]string{append(slices.Clip(broker.ctl), "lease"), direct} {
		trip, err := b.pinger(command)
		if err != nil {
			return err
		}
		trips = append(trips, trip)
	}
	const what = "CDP round trip, through `brokerctl` and the broker"
	ratio, err := compare(what, "a direct WebSocket", roundTrips, 0, trips[0], trips[1])
	b.atMost("A CDP round trip against a direct WebSocket", ratio, 2.5, "×")
	return err
}

// pinger starts a program that prints a WebSocket URL, and times a script in a page there.
func (b *bench) pinger(command []string) (timed, error) {
	program, err := b.start(nil, command...)
	if err != nil {
		return nil, err
	}
	var source attach.Source
	var opened *attach.Browser
	url, err := program.await(`(ws://[^\s"]+)`)
	if err == nil {
		source, err = attach.Parse(url, attach.Options{Type: "cdp", Log: slog.New(slog.DiscardHandler)})
	}
	if err == nil {
		opened, err = source.Open(b.ctx)
	}
	if err != nil {
		return nil, err
	}
	raw := newRaw(opened.Transport)
	b.onStop(func() {
		_ = raw.Call(b.ctx, "Browser.close", nil, nil) // a signal would miss a browser behind a wrapper script
		raw.close()
	})
	p, err := raw.open(b.ctx, false)
	return func() (float64, error) {
		began := time.Now()
		err := p.expect(b.ctx, "'pong'", "pong")
		return since(began), err
	}, err
}
