package jobs_test

import (
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestAJobProvesThatItUsedTheBroker(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t)
	launch := func(args, then string) string {
		return `require('playwright-core').chromium.launch({ args: [` + args + `] }).then(async browser => {` + then +
			`; await browser.close() })`
	}
	for name, c := range map[string]struct{ script, caveat string }{
		"clean": {launch("", "await browser.newPage()"), ""},
		"idle":  {"", "took no lease"},
		"flag":  {launch("'--kiosk-printing'", ""), "--kiosk-printing"},
		"local": {launch("'--log-file=/dev/null'", ""), "not on the broker"},
		"refusal": {launch("", "await (await browser.newBrowserCDPSession()).send('Browser.crash').catch(() => {})"),
			"refused Browser.crash"},
	} {
		lenient := b.Ctl(t, "run", "--job", name, "--", "node", "-e", c.script)
		strict := b.Ctl(t, "run", "--strict", "--", "node", "-e", c.script)
		lenient.Succeeds()
		h.Equal(t, "the strict exit code of "+name, strict.Wait(), min(len(c.caveat), 1))
		_, listed, _ := strings.Cut(lenient.Stderr(), "caveat: ")
		job := labelled(t, b, name)
		h.Equal(t, "whether the job "+name+" has caveats", len(job.GetCaveats()) > 0 && listed != "", c.caveat != "")
		h.Contains(t, "the summary of "+name, listed, c.caveat)
		h.Contains(t, "the record of "+name, b.Ctl(t, "job", job.GetId()).Succeeds(), c.caveat)
	}
	h.Equal(t, "the exit code of a command that fails", b.Ctl(t, "run", "--strict", "--", "sh", "-c", "exit 3").Wait(), 3)
	b.Ctl(t, "run", "--strict", "--fallback", "local", "--", "true").Fails("choose one")
}
