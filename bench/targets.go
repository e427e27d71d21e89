package main

import "fmt"

// target is a figure that the project aims for.
type target struct {
	what, unit, bound string
	got, want         float64
	met               bool
}

func (b *bench) atLeast(what string, got, want float64, unit string) {
	b.targets = append(b.targets, target{what, unit, "at least", got, want, got >= want})
}

func (b *bench) atMost(what string, got, want float64, unit string) {
	b.targets = append(b.targets, target{what, unit, "at most", got, want, got <= want})
}

func (b *bench) printTargets() {
	fmt.Print("\n| Figure | Measured | Target | Met |\n|---|--:|--:|---|\n")
	for _, t := range b.targets {
		met := map[bool]string{true: "yes", false: "no"}[t.met]
		fmt.Printf("| %s | %.2f%s | %s %v%s | %s |\n", t.what, t.got, t.unit, t.bound, t.want, t.unit, met)
	}
}
