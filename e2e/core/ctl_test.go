package core_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/ysmood/gson"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestBrokerctl(t *testing.T) {
	t.Parallel()
	broker, site := h.StartBroker(t), h.NewSite(t, nil)

	t.Run("Run", func(t *testing.T) {
		run := broker.Ctl(t, "run", "--", "sh", "-c", "echo out; exit 7")
		h.Equal(t, "the exit code", run.Wait(), 7)
		h.Equal(t, "stdout", run.Stdout(), "out\n")
		broker.Ctl(t, "run", "--", "/nonexistent/command").Fails("/nonexistent/command")

		run = broker.Ctl(t, "run", "--", "sh", "-c",
			`trap 'exit 9' TERM; echo "$BROKER_CDP_URL"; while sleep 0.05; do :; done`)
		url := run.AwaitStdout(`ws:\S+`)
		h.Discover(t, asHTTP(url))
		h.Equal(t, "leases before a connection", broker.Metric(t, "leases_granted_total"), 0)
		first, second := h.Dial(t, url), h.Dial(t, url)
		first.Open(site.URL)
		h.Equal(t, "the second connection's pages", second.PageURLs(), []string{})
		h.Equal(t, "leases", len(broker.Leases(t)), 2)
		second.Close()
		broker.AwaitLeases(t, 1)
		run.Signal(syscall.SIGTERM)
		h.Equal(t, "the exit code after a signal", run.Wait(), 9)
		broker.AwaitLeases(t, 0)
		h.Equal(t, "releases", broker.Metric(t, `leases_ended_total{reason="released"}`), 2)
	})

	t.Run("Lease", func(t *testing.T) {
		holder := broker.CtlLease(t, "--worker", "w\x1b[2J1", "--job", "nightly",
			"--viewport", "700x400", "--user-agent", "Ctl/1", "--locale", "it-IT", "--time-zone", "Europe/Rome")
		h.Equal(t, "what a page sees", holder.Connect().Open(site.URL).Eval(`[innerWidth, innerHeight, navigator.userAgent,
			navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone].join()`), "700,400,Ctl/1,it-IT,Europe/Rome")

		table := broker.Ctl(t, "leases").Succeeds()
		h.Contains(t, "the table", table, holder.ID, "nightly")
		h.Omits(t, "the table", table, "\x1b")
		listed := gson.NewFrom(broker.Ctl(t, "leases", "-o", "json").Succeeds())
		h.Equal(t, "the listed id", listed.Get("leases.0.id").Str(), holder.ID)
		h.Equal(t, "the listed pages", listed.Get("leases.0.pages").Int(), 1)

		holder.Signal(syscall.SIGINT)
		h.Equal(t, "lines on stdout", strings.Count(holder.Succeeds(), "\n")+1, 1)
		broker.AwaitGone(t, holder.ID)
		broker.Ctl(t, "revoke", "no-such-lease").Fails("no-such-lease")
		broker.Ctl(t, "lease", "--time-zone", "Mars/Olympus").Fails("Mars/Olympus")
	})

	t.Run("StoppedWorker", func(t *testing.T) {
		holder := broker.CtlLease(t, "--ttl", shortTTL.String())
		holder.Signal(syscall.SIGSTOP)
		broker.AwaitGone(t, holder.ID)
		holder.Signal(syscall.SIGCONT)
		holder.Fails()
	})

	t.Run("Reports", func(t *testing.T) {
		product := broker.Connect(t).Call("Browser.getVersion", nil).Get("product").Str()
		h.Contains(t, "status", broker.Ctl(t, "status").Succeeds(), "launch", product, "contexts")
		h.Contains(t, "doctor", broker.Ctl(t, "doctor").Succeeds(), product, "page")
		h.Contains(t, "version", broker.Ctl(t, "version").Succeeds(), broker.Status(t).GetVersion())
		h.Contains(t, "completion", broker.Ctl(t, "completion", "bash").Succeeds(), "complete ", "brokerctl")
		nobody := h.Loopback(h.FreePort(t))
		broker.Ctl(t, "--addr", nobody, "status").Fails(nobody)
	})
}
