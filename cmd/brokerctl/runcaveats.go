package main

import (
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/internal/wire/caveat"
)

// caveats are the ways in which a job did not run on the broker as it would have locally.
type caveats struct {
	mu    sync.Mutex
	texts []string
}

func (c *caveats) add(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.texts = caveat.Add(c.texts, text)
}

// sift takes any notice or warning of the broker's.
func (c *caveats) sift(text string) {
	if caveat.Is(text) {
		c.add(text)
	}
}

func (c *caveats) all() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.texts)
}

// judge records the caveats of a command that has ended, and returns the job's exit code.
func (r *runner) judge(code exitCode) exitCode {
	if !r.leased.Load() {
		r.caveats.add("the command took no lease")
	}
	found := r.caveats.all()
	for _, text := range found {
		r.job.AddCaveat(text)
	}
	if code == 0 && r.flags.strict && len(found) > 0 {
		r.app.say("the command passed, but --strict fails a job with caveats")
		return 1
	}
	return code
}
