package standin_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func TestProfileFolders(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--warm-contexts", "0")
	o, site := startHost(t, b), h.NewSite(t, nil).URL+"/"
	dir := filepath.Join(h.TempDir(t), "my profile")
	const count = `(async () => {
		const n = localStorage.n = +(localStorage.n ?? 0) + 1;
		document.cookie = n + '=; max-age=999';
		await new Promise(done => indexedDB.open(n).onsuccess = done);
		return [n, document.cookie.split(';').length, (await indexedDB.databases()).length].join();
	})()`
	visit := func(o host, want string) *h.Process {
		t.Helper()
		p, c := o.connect(t, "--user-data-dir="+dir)
		h.Equal(t, "visits", c.Open(site).Eval(count), want)
		return p
	}
	quit := func(p *h.Process) {
		t.Helper()
		p.Signal(syscall.SIGTERM)
		p.Succeeds()
	}
	mine := map[string]string{"notes.sh": "mine", "NativeMessagingHosts/a.json": "{}",
		"WidevineCdm/libwidevinecdm.so": "code"}
	for name, content := range mine {
		writeFile(t, filepath.Join(dir, name), content)
	}

	p := visit(o, "1,1,1")
	copies, _ := filepath.Glob(b.Options.StateDir + "/*/profile/[nNW][oai]*")
	for i, path := range copies {
		copies[i] = filepath.Base(path) + ":" + strings.Join(h.Entries(path), "")
	}
	h.Equal(t, "the broker's copy", copies, []string{"NativeMessagingHosts:", "WidevineCdm:", "notes.sh:"})
	writeFile(t, filepath.Join(dir, "notes.sh"), "mine") // a change meanwhile is not undone
	quit(p)

	visit(o, "2,2,2").Kill() // the next launch waits for the folder to come back
	p = visit(o, "3,3,3")
	b.Ctl(t, "revoke", b.Leases(t)[0].GetId()).Succeeds()
	p.Fails("revoked", "as it was before")
	quit(visit(o, "3,3,3"))
	for name, content := range mine {
		got, err := os.ReadFile(filepath.Join(dir, name))
		h.Check(t, err)
		h.Equal(t, name, string(got), content)
	}

	dir = filepath.Join(h.TempDir(t), "full")
	quit(visit(o.full(), "1,1,1"))
	quit(visit(o.full(), "2,2,2"))

	p = visit(o.full(), "3,3,3")
	local := h.Command{Path: testbrowser.Chromium(t), Args: []string{
		"--headless", "--no-sandbox", "--disable-background-networking", "--remote-debugging-port=0",
		"--user-data-dir=" + dir,
	}}.Start(t)
	local.Wait()
	h.Omits(t, "what a local Chrome says while the folder is leased", local.Stderr(), "DevTools listening")
	quit(p)

	outside := h.TempDir(t)
	h.Check(t, errors.Join(
		os.Rename(dir+"/Default", dir+"/Real"), os.Symlink("Real", dir+"/Default"), os.Symlink("missing", dir+"/dangling"),
		os.Rename(dir+"/Real/IndexedDB", outside+"/db"), os.Symlink(outside+"/db", dir+"/Real/IndexedDB")))
	quit(visit(o.full(), "4,4,4"))
	quit(visit(o.full(), "5,5,5"))

	h.Check(t, os.Truncate(dir+"/Default/Preferences", 3<<30))
	o.launch(t, "--headless", "--user-data-dir="+dir).Fails("Preferences", "over the limit of 64 MiB")
	h.Check(t, os.Rename(dir+"/Default/Preferences", dir+"/huge"))
	o.launch(t, "--headless", "--user-data-dir="+dir).Fails("over the limit of 2 GiB")
}

func TestFilesThatFlagsName(t *testing.T) {
	t.Parallel()
	b := h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t)
	disk := h.TempDir(t)
	p := run(t, b, "node", script(t, "folders.js"), disk).Isolated(disk).Start(t)
	p.Succeeds()
	h.Contains(t, "stderr", p.Stderr(), `permission "proxy"`)
}
