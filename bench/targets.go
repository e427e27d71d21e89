package main

import "fmt"

// target is a figure that the project aims for.
type target struct {
	what, got, want string
	met             bool
}

func (b *bench) atLeast(what string, got, want float64, unit string) {
	b.targets = append(b.targets, target{what, fmt.Sprintf("%.2f%s", got, unit), fmt.Sprint("at least ", want, unit), got >= want})
}

func (b *bench) atMost(what string, got, want float64, unit string) {
	b.targets = append(b.targets, target{what, fmt.Sprintf("%.2f%s", got, unit), fmt.Sprint("at most ", want, unit), got <= want})
}

func (b *bench) printTargets() {
	fmt.Print("\n| Figure | Measured | Target | Met |\n|---|--:|--:|---|\n")
	for _, t := range b.targets {
		fmt.Printf("| %s | %s | %s | %s |\n", t.what, t.got, t.want, map[bool]string{true: "yes", false: "no"}[t.met])
	}
}
