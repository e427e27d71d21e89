package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/cmd/brokerctl/internal/runners"
)

// unavailable is EX_UNAVAILABLE of sysexits.h. It tells CI that no test has run.
const unavailable exitCode = 69

// jobFlags say when the command of `run` starts, and when it has failed.
type jobFlags struct {
	slots    int
	fallback bool
	strict   bool
	connect  bool
	junit    []string
}

func addJobFlags(cmd *cobra.Command) *jobFlags {
	f := &jobFlags{slots: 1}
	const usage = "start once `N` leases are set aside, one for each browser that the command has at a time (default 1)"
	cmd.Flags().Func("slots", usage, func(text string) error {
		slots, err := strconv.ParseInt(text, 10, 32)
		if err != nil || slots < 1 {
			return errors.New("want a number from 1")
		}
		f.slots = int(slots)
		return nil
	})
	addChoice(cmd, "fallback", "`local` runs the command on this machine's own browsers if there is no broker or no room",
		[]string{"local", "none"}, func(place int) { f.fallback = place == 0 })
	cmd.Flags().BoolVar(&f.strict, "strict", false,
		"fail if the command took no lease or used this machine's browser, or if a flag was left out or a command refused")
	cmd.Flags().BoolVar(&f.connect, "connect", false,
		"send Playwright Test to Playwright's server on the broker, which is faster if that is far away")
	cmd.Flags().Func("junit", "read the tests' results from the JUnit files that match this `pattern`; may be repeated",
		func(pattern string) error {
			f.junit = append(f.junit, pattern)
			return runners.CheckPattern(pattern)
		})
	return f
}

func (r *runner) startJob(ctx context.Context, broker *client.Client, command []string) (*client.Job, error) {
	options, wanted := r.leaser.leaseOptions(), "a browser"
	if r.flags.slots > 1 {
		wanted = fmt.Sprint(r.flags.slots, " browsers")
	}
	return broker.StartJob(ctx, client.JobOptions{
		Labels: jobLabels(ctx, r.leaser.request.Options.Labels), Command: commandName(command), Slots: r.flags.slots,
		MaxWait: options.MaxWait, OnWarning: options.OnWarning,
		OnQueued: func(position int) { r.app.say("waiting for %s: position %d in the queue", wanted, position) },
		OnWaiting: func(reason, url string) {
			r.leaser.sayOnce(strings.TrimSuffix("the job waits since "+reason+"; see "+url, "; see "))
		},
	})
}

// withoutJob follows a job that did not start. A mistake, such as a wrong token, is no cause to fall back.
func (r *runner) withoutJob(cause error, command []string) error {
	noRoom := []error{client.ErrUnreachable, client.ErrWaitLimit, client.ErrQueueFull, client.ErrDraining}
	if !slices.ContainsFunc(noRoom, func(reason error) bool { return errors.Is(cause, reason) }) {
		return cause
	}
	if !r.flags.fallback {
		r.app.explain(cause)
		return unavailable
	}
	r.app.say("%v", cause)
	r.app.say("running the command on this machine's own browsers, without the lease options (--fallback local)")
	code, _ := r.app.runChild(command[0], command[1:], nil)
	return code
}

var plainWord = regexp.MustCompile(`^[\w.@][\w./:-]{0,59}$`)

// commandName ends before the first flag, address or script, which may hold a secret.
func commandName(command []string) string {
	words := []string{fmt.Sprintf("%.60s", strings.ToValidUTF8(filepath.Base(command[0]), "?"))}
	for _, word := range command[1:min(len(command), 4)] {
		if !plainWord.MatchString(word) || strings.Contains(word, "://") {
			break
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
