package main

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
)

const (
	// callTimeout bounds a question to the broker.
	callTimeout = 10 * time.Second
	// transferTimeout allows for the largest profile, screenshot or video on a slow link.
	transferTimeout = 15 * time.Minute
)

// newCommand takes the arguments that its use shows: NAME is needed, [NAME] is not, and NAME... may be repeated.
func newCommand(use, short string) *cobra.Command {
	least, most := len(neededArgument.FindAllString(use, -1)), len(anyArgument.FindAllString(use, -1))
	return &cobra.Command{Use: use, Short: short, Args: func(cmd *cobra.Command, args []string) error {
		if most == 0 {
			return cobra.NoArgs(cmd, args)
		}
		if len(args) < least || len(args) > most && !strings.Contains(use, "...") {
			return errors.New("want: " + cmd.UseLine())
		}
		return nil
	}}
}

var neededArgument, anyArgument = regexp.MustCompile(` [A-Z]`), regexp.MustCompile(` \[?[A-Z]`)

// newGroup is a command that only has others. It can be run, or a typo would exit with 0.
func newGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := newCommand(name, short)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(commands...)
	return cmd
}

// action is what a command does with the broker.
type action func(ctx context.Context, broker *client.Client, args []string) error

// within makes a command's RunE of an action. A limit of 0 is none.
func (a *app) within(limit time.Duration, act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, cancel := cmd.Context(), func() {}
		if limit > 0 {
			ctx, cancel = context.WithTimeout(ctx, limit)
		}
		defer cancel()
		return a.withBroker(func(broker *client.Client) error { return act(ctx, broker, args) })
	}
}

// withBroker runs f with a client, and then releases whatever leases it left.
func (a *app) withBroker(f func(*client.Client) error) error {
	broker, err := client.Dial(a.address)
	if err != nil {
		return err
	}
	defer func() { _ = broker.Close() }()
	return f(broker)
}

// completing offers what the broker lists for a command's first argument, and files for a FILE after it.
func (a *app) completing(list func(context.Context, *client.Client) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) > 0 && strings.Contains(cmd.Use, "FILE") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if len(args) == 0 || strings.Contains(cmd.Use, "...") {
			_ = a.within(2*time.Second, func(ctx context.Context, broker *client.Client, _ []string) error {
				found = slices.DeleteFunc(list(ctx, broker), func(c string) bool { return !strings.HasPrefix(c, prefix) })
				return nil
			})(cmd, args) // a prompt has no place for an error
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

// addChoice adds a flag that takes one of a few words, and tells chosen of its place among them.
func addChoice(cmd *cobra.Command, name, usage string, words []string, chosen func(place int)) {
	cmd.Flags().Func(name, usage, func(word string) error {
		if !slices.Contains(words, word) {
			return errors.New("want " + english.WordSeries(words, "or"))
		}
		chosen(slices.Index(words, word))
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
