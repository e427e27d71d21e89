package attach

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
)

// Confinement says how launched browsers are kept from the broker's disk.
type Confinement struct {
	// Private are the broker's own files and folders, wherever they lie.
	Private []string
	// ReadAll lets browsers read the whole disk. They still write only to their own folders.
	ReadAll bool
}

// confiner has the policy of one executable's browsers. The first launch settles it for good, so that no later accident
// can turn it off.
type confiner struct {
	log *slog.Logger
	off atomic.Bool

	mu      sync.Mutex // held during that launch
	settled bool
	policy  *confine.Policy // nil runs them unconfined
	note    string
}

func newConfiner(path string, options LaunchOptions) *confiner {
	c := &confiner{log: orDiscard(options.Log), settled: true}
	wanted := options.Confinement
	if wanted == nil {
		c.off.Store(true)
		return c
	}
	if err := confine.Supported(); err != nil {
		c.turnOff(err.Error())
		return c
	}
	policy := needs(path, options.Flags, thisMachine())
	if wanted.ReadAll {
		policy.Read, c.note = []string{"/"}, "it may read the whole disk (--allow-file-urls)"
	} else {
		policy.Private = append(slices.Clone(wanted.Private), scratch.ShortParent())
	}
	c.policy, c.settled = &policy, false
	return c
}

func (c *confiner) turnOff(why string) {
	c.policy, c.note = nil, why
	c.off.Store(true)
	c.log.Warn("launched browsers are not confined", "cause", why)
}

type launchFunc func(context.Context, *confine.Policy) (*Browser, error)

// launch starts the wanted browser. Only a plain one, with no worker's flags, can show that confinement does not work.
func (c *confiner) launch(ctx context.Context, wanted, plain launchFunc) (browser *Browser, err error) {
	c.mu.Lock()
	if c.settled {
		c.mu.Unlock()
		browser, err = wanted(ctx, c.policy)
	} else {
		browser, err = wanted(ctx, c.policy)
		if err != nil && ctx.Err() == nil {
			if err = c.settle(ctx, plain); err == nil {
				browser, err = wanted(ctx, c.policy)
			}
		}
		c.settled = c.settled || err == nil
		c.mu.Unlock()
	}
	if err == nil {
		browser.Confined, browser.Confinement = c.policy != nil, c.note
	}
	if err == nil && c.policy != nil {
		browser.Guards = confine.Guards()
	}
	return browser, err
}

// settle finds out how the executable runs. A wrapper may lead to a browser anywhere, or need what no confined process
// may do, such as to mount a snap or to start Chrome's setuid sandbox.
func (c *confiner) settle(ctx context.Context, plain launchFunc) error {
	browser, err := plain(ctx, nil)
	if err != nil {
		return err
	}
	c.policy.Read = append(c.policy.Read, codeFolders(browser.PID, browser.Name)...)
	_ = browser.Close() // it was only to be looked at
	switch browser, err = plain(ctx, c.policy); {
	case err == nil:
		_ = browser.Close()
	case ctx.Err() != nil:
		return err
	default:
		c.turnOff(fmt.Sprintf("the browser starts only without Landlock: %v", err))
	}
	c.settled = true
	return nil
}
