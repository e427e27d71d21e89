package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/testkit/reference"
)

func TestReference(t *testing.T) {
	root := (&app{}).rootCommand()
	leaser, _, _ := root.Find([]string{"lease"})
	flagsOf := func(command *cobra.Command, leaseOptions bool) (flags []*pflag.Flag) {
		takesThem := command.Flags().Lookup("viewport") != nil
		command.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if isOne := takesThem && leaser.Flags().Lookup(flag.Name) != nil; isOne == leaseOptions {
				flags = append(flags, flag)
			}
		})
		return flags
	}
	var text strings.Builder
	var describe func(*cobra.Command)
	describe = func(command *cobra.Command) {
		if command.Runnable() && !command.Hidden && command != root {
			use := strings.TrimPrefix(strings.Replace(command.UseLine(), " [flags]", "", 1), "brokerctl ")
			fmt.Fprintf(&text, "\n`%s`: %s\n", use, reference.Sentence(command.Short))
			if flags := reference.Flags(flagsOf(command, false)); flags != "" {
				text.WriteString("\n" + flags)
			}
		}
		for _, inner := range command.Commands() {
			describe(inner)
		}
	}
	describe(root)
	text.WriteString("\n## Lease options\n\n`run`, `lease` and `doctor` take these.\n\n")
	reference.Check(t, "../../docs/brokerctl.md", text.String()+reference.Flags(flagsOf(leaser, true)))
}
