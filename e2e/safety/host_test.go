//go:build linux

package safety_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func listen(t *testing.T, network, address string) string {
	listener, err := net.Listen(network, address)
	h.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

// The wrapper runs as the browser does, so what it can reach, the browser can.
func TestABrowserReachesNothingOfTheUsers(t *testing.T) {
	needsLandlock(t)
	t.Parallel()
	dir := h.TempDir(t)
	sockets := map[confine.Guard]string{
		confine.TCP:             listen(t, "tcp", "127.0.0.1:0"),
		confine.UnixSockets:     listen(t, "unix", filepath.Join(h.TempDir(t), "bus")),
		confine.AbstractSockets: listen(t, "unix", "@"+dir),
	}
	report := filepath.Join(dir, "report")
	wrapper := write(t, dir+"/wrapper", fmt.Sprintf(`#!/bin/sh
[ "$1" = --version ] || { env; perl -MIO::Socket -e '
  print "reached TCP\n" if IO::Socket::INET->new($ARGV[0]);
  print "reached Unix sockets\n" if IO::Socket::UNIX->new($ARGV[1]);
  print "reached abstract sockets\n" if IO::Socket::UNIX->new($ARGV[2] =~ s/@/\0/r);' %q %q %q; } >%s
exec %s "$@"
`, sockets[confine.TCP], sockets[confine.UnixSockets], sockets[confine.AbstractSockets], report,
		testbrowser.HeadlessShell(t)))
	desktop := []string{"DISPLAY=:users", "WAYLAND_DISPLAY=users", "DBUS_SESSION_BUS_ADDRESS=unix:path=/users",
		"XAUTHORITY=/users",
		"XDG_RUNTIME_DIR=/users", "PULSE_SERVER=users", "SSH_AUTH_SOCK=/users", "GNOME_KEYRING_CONTROL=/users"}
	b := h.BrokerOptions{Flags: []string{"--browser-path", wrapper}, Env: append(desktop, "FOR_THE_WRAPPER=1")}.Start(t)
	check := func(which string, open ...confine.Guard) {
		text, err := os.ReadFile(report)
		h.Check(t, err)
		h.Contains(t, "the variables of "+which, string(text), "FOR_THE_WRAPPER=1")
		for _, variable := range desktop {
			h.Omits(t, "the variables of "+which, string(text), variable)
		}
		for guard := range sockets {
			want := slices.Contains(open, guard) || !slices.Contains(confine.Guards(), guard)
			h.Equal(t, fmt.Sprint("whether ", which, " reaches ", guard),
				strings.Contains(string(text), "reached "+string(guard)), want)
		}
	}
	check("a standing browser", confine.TCP)

	site := h.NewSite(t, nil)
	for _, flag := range []string{"--force-device-scale-factor=2", "--a-switch-of-next-year"} {
		cdp := b.Lease(t, &pb.LeaseOptions{LaunchFlags: []string{flag}}).Connect()
		check("a browser with " + flag)
		h.Equal(t, "a page through its proxy", cdp.OpenIn(cdp.NewContext(), site.URL+"/").Eval("document.title"), "form")
	}
	for _, guard := range confine.Guards() {
		h.Contains(t, "status", b.Ctl(t, "status").Succeeds(), string(guard))
		h.Contains(t, "doctor", b.Ctl(t, "doctor").Succeeds(), string(guard))
	}
}

func TestFlagsThatMightReachTheHostAreLeftOutWithANotice(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--warm-contexts", "0")
	flags := []string{"--proxy-auto-detect", "--password-store=gnome-libsecret", "--next-year-for-testing"}
	hold := b.Lease(t, &pb.LeaseOptions{LaunchFlags: append(flags, "--no-proxy-server", "--disable-web-security")})
	notices := strings.Join(hold.Grant().GetNotices(), "\n")
	h.Equal(t, "the browsers that have the launch's other flag", b.Descendants().With("--disable-web-security") > 0, true)
	for _, flag := range flags {
		name, _, _ := strings.Cut(flag, "=")
		h.Contains(t, "the notices", notices, name)
		h.Equal(t, "the processes with "+flag, b.Descendants().With(flag), 0)
	}
}

func TestHugeSettingsAreRefusedUnread(t *testing.T) {
	t.Parallel()
	huge := write(t, h.TempDir(t)+"/huge", "")
	h.Check(t, os.Truncate(huge, 3<<30))
	for _, flags := range [][]string{{"--config", huge}, {"--tokens-file", huge},
		{"--tls-cert", huge, "--tls-key", huge}} {
		h.BrokerOptions{Flags: flags}.Spawn(t).Fails(huge, "over the limit of 16 MiB")
	}
	ctl := h.Binary(t, "brokerctl")
	for _, c := range []h.Command{
		{Path: ctl, Args: []string{"status"}, Env: []string{"BROKER_CA_FILE=" + huge}},
		{Path: ctl, Args: []string{"status"}, Env: []string{"BROKER_CLIENT_CERT=" + huge}},
		{Path: ctl, Args: []string{"token", "new", "--tenant", "web", "--file", huge}},
	} {
		c.Start(t).Fails(huge, "over the limit of 16 MiB")
	}
}
