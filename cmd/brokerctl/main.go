// Command brokerctl gives test commands a leased browser, and shows and manages a broker's leases.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/internal/standin"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/sys/tuning"
	"github.com/browserbroker/browserbroker/internal/sys/version"
)

func main() {
	standin.Main()
	tuning.ForRelay()
	os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr))
}

// app is what all commands share.
type app struct {
	address string
	stdout  io.Writer
	stderr  io.Writer
	saying  sync.Mutex
}

// exitCode ends brokerctl with that code and no further message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func execute(args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	accepted := false
	root.PersistentPreRun = func(*cobra.Command, []string) { accepted = true }

	cmd, err := root.ExecuteC()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	a.explain(err)
	if !accepted {
		a.say("see '%s --help'", cmd.CommandPath())
		return 2
	}
	return 1
}

func (a *app) explain(err error) {
	a.say("%v", err)
	if errors.Is(err, client.ErrUnreachable) {
		a.say("start a broker, or name one with --addr or %s", client.AddressVariable)
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:                "brokerctl",
		Short:              "Lease browsers from a Browser Broker",
		Version:            version.String(),
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true,
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.SetVersionTemplate("brokerctl {{.Version}}\n")
	root.PersistentFlags().StringVar(&a.address, "addr", "", "the broker's `address`, [grpcs://]HOST:PORT or "+
		"unix:///path (default $"+client.AddressVariable+", or "+client.DefaultAddress+")")
	root.AddCommand(a.runCommand(), a.leaseCommand(), a.leasesCommand(), a.revokeCommand(), a.statusCommand(),
		a.eventsCommand(), a.drainCommand(), a.tokenCommand(), a.profileCommand(), a.doctorCommand(), a.versionCommand())
	root.AddCommand(a.jobsCommand(), a.jobCommand(), a.testsCommand(), a.usageCommand())
	root.AddCommand(a.evidenceCommand(), a.inspectCommand(), a.screenshotCommand(), a.requestCommand(), a.handoffCommand())
	return root
}

// say writes one line to stderr.
func (a *app) say(format string, args ...any) {
	a.saying.Lock()
	defer a.saying.Unlock()
	_, _ = fmt.Fprintln(a.stderr, "brokerctl:", printable.Line(fmt.Sprintf(format, args...)))
}

func (a *app) versionCommand() *cobra.Command {
	cmd := newCommand("version", "Print brokerctl's version")
	cmd.Run = func(cmd *cobra.Command, _ []string) { cmd.Println("brokerctl", version.String()) }
	return cmd
}
