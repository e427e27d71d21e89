package scope

import (
	"fmt"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
)

// A browser that runs out of descriptors dies with all its leases. These are what full Chromium's main process takes.
const (
	idleDescriptors    = 192 // with two warm contexts
	contextDescriptors = 7
	pageDescriptors    = 5 // also of a frame or a worker that has a process to itself
)

// LeasesFor is how many leases of ordinary size fit the half of a browser's descriptors that no one lease can take.
func LeasesFor(descriptors int) int {
	const ordinary = 2 * (contextDescriptors + pageDescriptors)
	return max(1, (descriptors-idleDescriptors)/2/ordinary)
}

// checkRoom says why the lease cannot have so many more pages and contexts.
func (s *Scope) checkRoom(pages, contexts int) error {
	if limit := s.browser.config.Limits.Pages; s.pages()+pages > limit {
		return fmt.Errorf("a lease may have %d pages (--max-pages)", limit)
	}
	return s.checkDescriptors(pages, contexts)
}

func (s *Scope) checkDescriptors(pages, contexts int) error {
	b, limit := s.browser, s.browser.config.Limits.Descriptors
	if limit == 0 {
		return nil
	}
	// Even the lowest limit serves one page.
	available := max(limit-idleDescriptors, 4*(contextDescriptors+pageDescriptors))
	own := pages*pageDescriptors + contexts*contextDescriptors
	all := own + len(b.contexts)*contextDescriptors
	own += len(b.ledger.Contexts(s)) * contextDescriptors
	for _, t := range b.targets {
		if !t.takesDescriptors() {
			continue
		}
		all += pageDescriptors
		if t.scope == s {
			own += pageDescriptors
		}
	}
	if own > available/2 || all > available {
		return fmt.Errorf("the browser may open only %d files, which is too few for more pages (raise the broker's ulimit -n)", limit)
	}
	return nil
}

func (t *target) takesDescriptors() bool {
	return t.scope != nil && !t.closing && (t.IsPage() || t.IsSharedWorker() || t.Type == "iframe")
}

// enforceLimits is for a target that the lease has gained. createTarget checks beforehand, but a page cannot be refused.
func (s *Scope) enforceLimits(gained *target) {
	if !gained.takesDescriptors() {
		return
	}
	if err := s.checkRoom(0, 0); err != nil {
		s.options.End(lease.End{Reason: lease.LimitExceeded, Message: "its popups, frames or workers went past a limit: " + err.Error()})
		if gained.IsPage() && !gained.lent { // more may follow until the lease is disposed
			s.browser.root.Post("Target.closeTarget", cdp.Params{"targetId": gained.ID}, nil)
		}
	}
}
