package main

import (
	"context"
	"crypto/rand"

	"github.com/browserbroker/browserbroker/client"
)

// draftProfile has leases save to a draft, until finish is told how the command ended. A command that is killed or
// fails closes its connections like one that succeeds, and its half-done login must not replace a good one.
func (l *leaser) draftProfile() (finish func(context.Context, exitCode)) {
	if !l.options.SaveProfile || l.options.Profile == "" {
		return func(context.Context, exitCode) {}
	}
	name, draft := l.options.Profile, rand.Text()
	l.options.ProfileDraft = draft
	return func(ctx context.Context, code exitCode) {
		var found bool
		err := l.app.ask(ctx, func(ctx context.Context, broker *client.Client) (err error) {
			found, err = broker.FinishProfileDraft(ctx, name, draft, code == 0)
			return err
		})
		switch {
		case code != 0:
			l.app.say("the profile %q was not saved, since the command failed", name)
		case err != nil:
			l.app.say("the profile %q was not saved: %v", name, err)
		case !found:
			l.app.say("the profile %q was not saved, since no lease left a state for it", name)
		}
	}
}
