// Command bench compares the broker with the other ways to give a test a browser. It needs Linux, and the programs
// that `make build` writes. docs/performance.md has the method and the current figures.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/attach"
)

// bench is one run.
type bench struct {
	ctx           context.Context
	workers       []int
	pages         []string
	only          []string
	rounds, tests int
	brokerFlags   []string
	bin, against  string

	anyBrowser    bool          // the broker chooses among the installed ones, as by default
	roundTripTime time.Duration // between workers and hosts
	dir           string        // temporary
	site          site
	launcher      *attach.Launcher
	targets       []target
	stops         *[]func() // for all that runs; copies of the bench share them
}

func main() {
	if len(os.Args) > 2 && os.Args[1] == reaperWord {
		log.Fatal(reap(os.Args[2:]))
	}
	b := &bench{stops: new([]func())}
	every := []string{"throughput", "clients", "distance", "drivers", "latency", "scale", "reuse"}
	parts := pflag.StringSlice("parts", every, "what to measure")
	pflag.IntSliceVar(&b.workers, "workers", []int{1, 16}, "the numbers of workers")
	pflag.StringSliceVar(&b.pages, "pages", strings.Fields("form app app-https app-worker modules"), "the pages to test")
	pflag.StringSliceVar(&b.only, "only", nil, "the contenders, if not all")
	pflag.IntVar(&b.rounds, "rounds", 7, "how often each contender takes its turn")
	pflag.IntVar(&b.tests, "tests", 3, "how many tests each worker runs in a turn")
	pflag.StringArrayVar(&b.brokerFlags, "broker-flag", nil, "a flag for the broker")
	pflag.StringVar(&b.bin, "bin", "bin", "the folder with broker and brokerctl")
	pflag.StringVar(&b.against, "against", "", "a folder with another build of them, to be the contender \"other\"")
	pflag.Parse()
	if err := b.run(*parts); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(parts []string) (err error) {
	var stop func()
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	quiet := slog.New(slog.DiscardHandler)
	if b.launcher, err = attach.NewLauncher(attach.LaunchOptions{StateDir: b.dir, Log: quiet}); err != nil {
		return err
	}
	if b.site, err = serveSite(); err != nil {
		return err
	}
	defer b.site.close()

	all := map[string]func() error{
		"throughput": b.throughput, "clients": b.clients, "distance": b.distance, "drivers": b.drivers,
		"latency": b.latency, "scale": b.scale, "reuse": b.reuse,
	}
	for _, name := range parts {
		part, ok := all[name]
		if !ok {
			return fmt.Errorf("there is no part %q", name)
		}
		stop := b.stopAfter()
		err := part()
		stop()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	b.printTargets()
	return nil
}

func (b *bench) onStop(stop func()) { *b.stops = append(*b.stops, stop) }

// stopAfter returns a function that stops all that is started from now on.
func (b *bench) stopAfter() func() {
	earlier := len(*b.stops)
	return func() {
		for _, stop := range slices.Backward((*b.stops)[earlier:]) {
			stop()
		}
		*b.stops = (*b.stops)[:earlier]
	}
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// ratio compares samples that were taken in the same round, since the machine's speed may change between rounds.
func ratio(ours, theirs []float64) float64 {
	ratios := make([]float64, len(ours))
	for round := range ours {
		ratios[round] = ours[round] / theirs[round]
	}
	return median(ratios)
}
