package attach

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
)

// Confinement says how launched browsers are kept from the broker's disk.
type Confinement struct {
	// Private are the broker's own files and folders, wherever they lie.
	Private []string
	// ReadAll lets browsers read the whole disk. They still write only to their own folders.
	ReadAll bool
	// Flags are those that workers may launch with. What they name can be opened, as for the operator's own.
	Flags []string
}

// confiner has the policy of one executable's browsers. The first launch settles it for good, so that no later accident
// can turn it off.
type confiner struct {
	log *slog.Logger

	mu      sync.Mutex // held during that launch
	settled bool
	policy  *confine.Policy // nil runs them unconfined
	note    string
}

func newConfiner(path string, options LaunchOptions) *confiner {
	c := &confiner{log: orDiscard(options.Log), settled: true}
	wanted := options.Confinement
	if wanted == nil {
		return c
	}
	if err := confine.Supported(); err != nil {
		c.turnOff(err.Error())
		return c
	}
	policy := needs(path, slices.Concat(options.Flags, wanted.Flags), thisMachine())
	if wanted.ReadAll {
		policy.Read, c.note = []string{"/"}, "it may read the whole disk (--allow-file-urls)"
	} else {
		policy.Private = append(slices.Clone(wanted.Private), shortTempDir())
	}
	c.policy, c.settled = &policy, false
	return c
}

func (c *confiner) turnOff(why string) {
	c.policy, c.note = nil, why
	c.log.Warn("launched browsers are not confined", "cause", why)
}

type launchFunc func(*confine.Policy) (*Browser, error)

func (c *confiner) launch(ctx context.Context, launch launchFunc) (browser *Browser, err error) {
	c.mu.Lock()
	if c.settled {
		c.mu.Unlock()
		browser, err = launch(c.policy)
	} else {
		browser, err = c.settle(ctx, launch)
		c.settled = err == nil
		c.mu.Unlock()
	}
	if err == nil {
		browser.Confined, browser.Confinement = c.policy != nil, c.note
	}
	return browser, err
}

// settle finds out how the executable runs. A wrapper may lead to a browser anywhere, or need what no confined process
// may do, such as to mount a snap or to start Chrome's setuid sandbox.
func (c *confiner) settle(ctx context.Context, launch launchFunc) (*Browser, error) {
	browser, err := launch(c.policy)
	if err == nil || ctx.Err() != nil {
		return browser, err
	}
	if browser, err = launch(nil); err != nil {
		return nil, err
	}
	c.policy.Read = append(c.policy.Read, codeFolders(browser.PID, browser.Name)...)
	_ = browser.Close() // it was only to be looked at
	browser, failure := launch(c.policy)
	if failure == nil {
		return browser, nil
	}
	if browser, err = launch(nil); err == nil {
		c.turnOff(fmt.Sprintf("the browser starts only without Landlock: %v", failure))
	}
	return browser, err
}
