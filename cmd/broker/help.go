package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const groupKey = "group"

// commonFlags come first in the help, and in no group.
var commonFlags = strings.Fields(
	"config listen http-listen attach browser-path max-leases tokens-file tls-cert tls-key")

// addGroup gives a heading to the flags that add registers, unless they have one.
func addGroup(flags *pflag.FlagSet, heading string, add func(*pflag.FlagSet)) {
	group := &pflag.FlagSet{}
	add(group)
	group.VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations == nil && !slices.Contains(commonFlags, flag.Name) {
			flag.Annotations = map[string][]string{groupKey: {heading}}
		}
		flags.AddFlag(flag)
	})
}

// grouped has the headings in the order of their first flags.
func grouped(flags *pflag.FlagSet) (headings []string, groups map[string]*pflag.FlagSet) {
	groups = map[string]*pflag.FlagSet{}
	flags.VisitAll(func(flag *pflag.Flag) {
		heading := cmp.Or(strings.Join(flag.Annotations[groupKey], ""), "Common flags")
		if groups[heading] == nil {
			headings, groups[heading] = append(headings, heading), &pflag.FlagSet{}
		}
		groups[heading].AddFlag(flag)
	})
	return headings, groups
}

func usage(command *cobra.Command) error {
	headings, groups := grouped(command.Flags())
	command.Printf("Usage:\n  %s\n", command.UseLine())
	for _, heading := range headings {
		command.Printf("\n%s:\n%s", heading, groups[heading].FlagUsages())
	}
	return nil
}
