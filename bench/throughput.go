package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// cell is one contender on one page with some number of workers.
type cell struct {
	way, page string
	workers   int
}

// figures has a sample for each round.
type figures struct {
	perSecond, perCPUSecond, perTotalCPUSecond []float64
	megabytes                                  float64
}

type results map[cell]*figures

// Past this many workers, the contenders would not fit in memory together. Each then takes its turns on its own.
const mostAtOnce = 16

func (b *bench) throughput() error {
	leftOut := func(w way) bool { return b.only != nil && !slices.Contains(b.only, w.key) }
	chosen := slices.DeleteFunc(slices.Clone(ways), leftOut)
	if b.against != "" {
		chosen = append(chosen, way{"other", "The other build", viaOtherBuild})
	}
	all := results{}
	for _, workers := range b.workers {
		together := len(chosen)
		if workers > mostAtOnce {
			together = 1
		}
		for group := range slices.Chunk(chosen, together) {
			if err := b.contest(group, workers, all); err != nil {
				return err
			}
		}
	}
	b.printThroughput(chosen, all)
	b.judgeThroughput(all)
	return nil
}

// contest lets contenders take turns, so that a change in the machine's speed falls on all alike.
func (b *bench) contest(group []way, workers int, all results) error {
	defer b.stopAfter()()
	var running []*contender
	for _, w := range group {
		progress("starting %s with %d workers", w.key, workers)
		c, err := w.start(b, workers)
		if err != nil {
			return fmt.Errorf("%s: %w", w.key, err)
		}
		running = append(running, c)
	}
	for _, page := range b.pages {
		for turn := range b.rounds * len(group) {
			i := (turn + turn/len(group)) % len(group) // each round starts with another
			at := cell{group[i].key, page, workers}
			if all[at] == nil {
				all[at] = &figures{}
			}
			if err := b.turn(running[i], at, all[at]); err != nil {
				return fmt.Errorf("%v: %w", at, err)
			}
		}
	}
	return nil
}

// settle gives a browser the time to end the processes of the last tests, whose CPU time counts.
const settle = 500 * time.Millisecond

func (b *bench) turn(c *contender, at cell, f *figures) error {
	url, each := b.site.url(at.page), max(b.tests, 16/at.workers)
	// A suite's workers have started long ago, and have not stood idle while others took their turns.
	if err := c.test(url, 1); err != nil {
		return err
	}
	time.Sleep(settle)
	cpu, workers, brokers, began := cpuSeconds(c.host()), c.workersCPU(), ownCPUSeconds(c.broker), time.Now()
	if err := c.test(url, each); err != nil {
		return err
	}
	took, tests := time.Since(began).Seconds(), float64(each*at.workers)
	time.Sleep(settle)
	cpu, workers, brokers = cpuSeconds(c.host())-cpu, c.workersCPU()-workers, ownCPUSeconds(c.broker)-brokers
	f.perSecond, f.perCPUSecond = append(f.perSecond, tests/took), append(f.perCPUSecond, tests/cpu)
	f.perTotalCPUSecond = append(f.perTotalCPUSecond, tests/(cpu+workers))
	progress("%v: %.2f tests/s, each with %.0f ms of the host's CPU (the broker's: %.1f) and %.0f ms of its worker's",
		at, tests/took, 1000*cpu/tests, 1000*brokers/tests, 1000*workers/tests)
	if len(f.perSecond) < b.rounds || at.workers != mostAtOnce {
		return nil
	}
	if err := c.hold(url); err != nil { // last, when renderers that are kept have grown
		return err
	}
	time.Sleep(settle)
	f.megabytes = megabytes(c.host()...)
	progress("%v: %s", at, memoryByKind(c.host()))
	err := c.test(url, 0)
	time.Sleep(settle)
	return err
}

func (b *bench) printThroughput(chosen []way, all results) {
	for _, page := range b.pages {
		fmt.Printf("\n| Page `%s` | Workers | Tests/s | Tests per host CPU second | With the workers' CPU | Memory |\n", page)
		fmt.Println("|---|--:|--:|--:|--:|--:|")
		for _, workers := range b.workers {
			server := all[cell{serverWay.key, page, workers}]
			for _, w := range chosen {
				fmt.Printf("| %s | %d | %s |\n", w.name, workers, all[cell{w.key, page, workers}].row(server))
			}
		}
	}
}

// row has the medians, each with its ratio to the server's if that has run.
func (f *figures) row(server *figures) string {
	samples := func(f *figures) [][]float64 { return [][]float64{f.perSecond, f.perCPUSecond, f.perTotalCPUSecond} }
	var cells []string
	for i, ours := range samples(f) {
		text := fmt.Sprintf("%.2f", median(ours))
		if server != nil && server != f {
			text += fmt.Sprintf(" (%.2f×)", ratio(ours, samples(server)[i]))
		}
		cells = append(cells, text)
	}
	memory := ""
	if f.megabytes > 0 {
		memory = fmt.Sprintf("%.0f MB", f.megabytes)
	}
	return strings.Join(append(cells, memory), " | ")
}

// wanted has the targets of each page: against launchServer, and for memory against a browser for each worker.
var wanted = map[string]struct{ perCPU, perSecond, memory float64 }{
	"form": {1.5, 1.2, 0.45}, "app": {1.4, 1.2, 0.65}, "app-https": {1.4, 1.2, 0.65}, "app-worker": {1.3, 1.15, 0.65},
	"modules": {1, 1, 0.65},
}

func (b *bench) judgeThroughput(all results) {
	for _, page := range b.pages {
		of := func(key string) *figures { return all[cell{key, page, mostAtOnce}] }
		broker, server, own, on := of("broker"), of("server"), of("own"), fmt.Sprintf(", `%s`", page)
		if broker == nil {
			continue
		}
		against := func(name string, other *figures, perCPU, perSecond float64) {
			if other != nil {
				name += on
				b.atLeast("Tests per host CPU second against "+name, ratio(broker.perCPUSecond, other.perCPUSecond), perCPU, "×")
				b.atLeast("Tests a second against "+name, ratio(broker.perSecond, other.perSecond), perSecond, "×")
			}
		}
		against("the other build", of("other"), 1, 1)
		against("`launchServer`", server, wanted[page].perCPU, wanted[page].perSecond)
		if own != nil {
			b.atMost("Memory against a browser for each worker"+on, broker.megabytes/own.megabytes, wanted[page].memory, "×")
		}
		for key, what := range map[string]string{"marked": "with marks", "evidence": "without marks"} {
			if recorded := of(key); recorded != nil {
				added := 100 * (ratio(broker.perCPUSecond, recorded.perCPUSecond) - 1)
				b.atMost("Host CPU that evidence adds "+what+on, added, 15, "%")
			}
		}
	}
}
