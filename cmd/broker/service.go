package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/kardianos/service"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// serviceStartTime is how long install waits for the broker to answer.
const serviceStartTime = time.Minute

func serviceCommand() *cobra.Command {
	group := &cobra.Command{
		Use: "service", Short: "Start a broker whenever you log in", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	group.SetUsageFunc(new(cobra.Command).UsageFunc()) // the broker's own is for its many flags
	group.AddCommand(&cobra.Command{
		Use:                "install [flags of the broker]",
		Short:              "Start a broker with these flags, now and at each login",
		Example:            "  broker service install --max-leases 8",
		DisableFlagParsing: true, DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			err := installService(command.OutOrStdout(), args)
			if errors.Is(err, pflag.ErrHelp) {
				return command.Help()
			}
			return err
		},
	}, &cobra.Command{
		Use: "status", Short: "Say whether that broker runs, and exit with 1 if not", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return showService(command.OutOrStdout()) },
	}, &cobra.Command{
		Use: "uninstall", Short: "Stop that broker and remove the service; its data stays", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return uninstallService(command.OutOrStdout()) },
	})
	return group
}

// serviceConfig finds now the mistakes that a service would only log.
func serviceConfig(args []string) (*config, error) {
	c := &config{}
	flags := c.flags()
	flags.SetOutput(io.Discard)
	if err := flags.Parse(args); err != nil {
		return nil, fmt.Errorf("%w (see broker --help)", err)
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("%q is not a flag of the broker (see broker --help)", flags.Arg(0))
	}
	var mistakes []error
	flags.VisitAll(func(flag *pflag.Flag) {
		if name := variableOf(flag.Name); os.Getenv(name) != "" && !flag.Changed {
			mistakes = append(mistakes,
				fmt.Errorf("a service would not get the variable %s: give --%s, or unset it", name, flag.Name))
		}
	})
	if err := errors.Join(append(mistakes, loadSettings(flags))...); err != nil {
		return nil, err
	}
	return c, errors.Join(c.access.check(c.network), c.fleet.check(c.network, &c.access))
}

func installService(out io.Writer, args []string) error {
	c, err := serviceConfig(args)
	if err != nil {
		return err
	}
	p, err := thisProgram(args, c.leases.drainTimeout+2*disposalGrace)
	if err != nil {
		return err
	}
	s, err := newLoginService(p)
	if err != nil {
		return err
	}
	if _, err := s.Status(); errors.Is(err, errNoManager) {
		return fmt.Errorf("cannot install the service: %w", err)
	} else if !errors.Is(err, service.ErrNotInstalled) {
		return errors.New("the service is installed already: to change its flags, first run broker service uninstall")
	}
	grpcListener, httpListener, err := c.network.listen()
	if err != nil {
		return err
	}
	_, _ = grpcListener.Close(), httpListener.Close()

	if err := s.Install(); err != nil {
		return fmt.Errorf("cannot install the service with %s, which needs you to be logged in as this user: %w",
			s.system, err)
	}
	if s.lacksVariables {
		fmt.Fprintln(out, "The service gets the variables of your account, and not those that only this shell has.")
	}
	if err := s.Start(); err != nil {
		return fmt.Errorf("the service is installed, but did not start (%w): see %s", err, s.log)
	}
	if !s.comesUp(addressOf(httpListener)) {
		return fmt.Errorf("the service is installed, but its broker does not answer: see %s", s.log)
	}
	const done = "A broker runs at %s, and %s starts it when you log in.\nIts log: %s\n"
	_, err = fmt.Fprintf(out, done, c.network.grpc, s.system, s.log)
	return err
}

// comesUp takes any answer, since the port may want TLS. It is served only once the broker has started.
func (s loginService) comesUp(at address) bool {
	ctx, cancel := context.WithTimeout(context.Background(), serviceStartTime)
	defer cancel()
	transport := &http.Transport{DisableKeepAlives: true}
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, at.network, at.name)
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/healthz", nil) // the URL is valid
	for wait.For(ctx, 250*time.Millisecond) {
		if response, err := transport.RoundTrip(request); err == nil {
			_ = response.Body.Close()
			return true
		}
		if _, err := s.Status(); err != nil {
			break
		}
	}
	return false
}

var errNoService = errors.New("the service is not installed: broker service install does that")

func showService(out io.Writer) error {
	s, err := newLoginService(program{})
	if err != nil {
		return err
	}
	switch status, err := s.Status(); {
	case errors.Is(err, service.ErrNotInstalled):
		return errNoService
	case errors.Is(err, errNoManager):
		return err
	case err != nil:
		return fmt.Errorf("the service is installed, but not running (%w): see %s", err, s.log)
	case status != service.StatusRunning:
		return fmt.Errorf("the service is installed, but not running: see %s", s.log)
	}
	_, err = fmt.Fprintf(out, "The service is running under %s.\nIts log: %s\n", s.system, s.log)
	return err
}

func uninstallService(out io.Writer) error {
	s, err := newLoginService(program{})
	if err != nil {
		return err
	}
	status, err := s.Status()
	if errors.Is(err, service.ErrNotInstalled) {
		return errNoService
	} else if errors.Is(err, errNoManager) {
		return fmt.Errorf("cannot remove the service: %w", err)
	}
	if status == service.StatusRunning {
		if err := s.Stop(); err != nil {
			return fmt.Errorf("cannot stop the service: %w", err)
		}
	}
	if err := s.Uninstall(); err != nil {
		return fmt.Errorf("cannot remove the service: %w", err)
	}
	_, err = fmt.Fprintln(out, "The service has been stopped and removed.")
	return err
}
