package profiles_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/client"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func testFiles(t *testing.T, w *world) {
	site, dir := newSite(t), h.TempDir(t)
	w.put(t, "files", fmt.Sprintf(`{"cookies": [%s], "origins": [
		{"origin": %q, "localStorage": [{"name": "user", "value": "ada"}]},
		{"origin": %[2]q, "partitionKey": "https://shop.test", "localStorage": [{"name": "user", "value": "framed"}]}
	]}`, strings.Join(everyCookie, ","), site.URL))
	exported, written := write(t, filepath.Join(dir, "state.json"), "readable by all"), filepath.Join(dir, "written.json")
	w.Ctl(t, "profile", "export", "files", exported).Succeeds()
	for path, want := range map[string]os.FileMode{exported: 0o600, w.file("files"): 0o600, w.dataDir: 0o700} {
		stat, err := os.Stat(path)
		h.Check(t, err)
		h.Equal(t, "the mode of "+path, stat.Mode().Perm(), want)
	}

	title := w.RunNode(t, "testdata/state.js", site.URL, exported, written).Succeeds()
	h.Equal(t, "Playwright, from the export", title, "session=s3cret|ada")
	imported := w.Ctl(t, "profile", "import", "Ada@example.com", written)
	imported.Succeeds()
	h.Contains(t, "the import's notice", imported.Stderr(), "left out", "indexedDB")
	h.Contains(t, "the state that Playwright wrote", w.export(t, "Ada@example.com"), append(everyCookie, `"ada"`)...)

	list := w.Ctl(t, "profile", "list").Succeeds() + w.Ctl(t, "profile", "list", "-o", "json").Succeeds()
	h.Contains(t, "the list", list, "Ada@example.com", `"cookies": 4`)
	h.Omits(t, "the list", list, secret, "shop.test", "session")

	testCurl(t, w, site, filepath.Join(dir, "cookies.txt"))

	second := w.upstream.Start(t, h.BrokerOptions{Flags: []string{"--data-dir", w.dataDir}})
	page := second.Lease(t, &pb.LeaseOptions{Profile: "files"}).Connect().Open(site.URL + "/")
	h.Equal(t, "another broker on the folder", page.Title(), title)
	second.Ctl(t, "profile", "delete", "files").Succeeds()
	w.Ctl(t, "profile", "export", "files", exported).Fails(`no profile "files"`)
}

func testCurl(t *testing.T, w *world, site *site, jar string) {
	w.put(t, "curl", `{"cookies": [
		{"name": "host", "value": "1", "domain": "shop.test", "path": "/", "httpOnly": true},
		{"name": "wide", "value": "", "domain": ".shop.test", "path": "/", "expires": 32503680000.5},
		{"name": "elsewhere", "value": "3", "domain": ".shop.test", "path": "/other"},
		{"name": "secure", "value": "4", "domain": ".shop.test", "path": "/", "secure": true},
		{"name": "chip", "value": "5", "domain": "shop.test", "path": "/", "secure": true, "partitionKey": "https://a.test"}
	]}`)
	export := w.Ctl(t, "profile", "export", "curl", jar, "--format", "curl")
	export.Succeeds()
	h.Contains(t, "the export's notice", export.Stderr(), "left out 1 cookie")
	for host, want := range map[string][]string{"shop.test": {"host=1", "wide="}, "www.shop.test": {"wide="}} {
		sent := h.Command{Path: "curl", Args: []string{
			"-qsS", "-b", jar, "--connect-to", "::" + strings.TrimPrefix(site.URL, "http://"), "http://" + host + "/cookies",
		}}.Start(t).Succeeds()
		h.Contains(t, "what curl sent to "+host, sent, want...)
		h.Equal(t, "how many", strings.Count(sent, "="), len(want))
	}
}

func testRefusals(t *testing.T, w *world) {
	w.put(t, "good", `{"cookies": []}`)
	write(t, w.file("damaged"), `{"format": 1, "state": {"cookies": [{"value": "`+secret)
	for _, c := range []struct {
		options client.LeaseOptions
		reason  client.Reason
		text    string
	}{
		{client.LeaseOptions{Profile: "unknown"}, client.ErrNoProfile, "--save-profile"},
		{client.LeaseOptions{Profile: "damaged", SaveProfile: true}, client.ErrProfileUnreadable, "damaged"},
		{client.LeaseOptions{Profile: "../good", SaveProfile: true}, client.ErrInvalid, "cannot name a profile"},
		{client.LeaseOptions{Profile: "good", Borrow: true}, client.ErrInvalid, "--borrow"},
		{client.LeaseOptions{SaveProfile: true}, client.ErrInvalid, "--profile NAME"},
	} {
		_, err := w.sdk.Acquire(h.Context(t), c.options)
		if h.Refused(t, "a lease", err, c.text); !errors.Is(err, c.reason) {
			t.Errorf("%+v: got %v, want %v", c.options, err, c.reason)
		}
	}

	bad := write(t, filepath.Join(h.TempDir(t), "bad.json"),
		`{"cookies": [{"name": "a", "value": "s3cret;", "url": "http://a.test"}]}`)
	refused := w.Ctl(t, "profile", "import", "good", bad)
	refused.Fails("bad.json", "cookies[0].value")
	list := w.Ctl(t, "profile", "list").Succeeds()
	h.Contains(t, "the list", list, "good", "file is damaged")
	h.Omits(t, "errors", refused.Stderr()+list, secret)

	_, err := w.sdk.ImportProfile(h.Context(t), "good", endless{})
	h.Refused(t, "a file without end", err, "32 MiB")
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }
