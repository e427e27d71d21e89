//go:build linux

package safety_test

import (
	"crypto/tls"
	"fmt"
	"net/http/httptest"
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

func write(t *testing.T, path, text string) string {
	h.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	h.Check(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

func needsLandlock(t *testing.T) {
	if err := confine.Supported(); err != nil {
		t.Skip(err)
	}
}

// The wrapper runs as the browser does, so what it can read, the browser can.
func TestABrowserReadsOnlyItsOwnFiles(t *testing.T) {
	needsLandlock(t)
	t.Parallel()
	dir, state, temp, home := h.TempDir(t), h.TempDir(t), h.TempDir(t), h.TempDir(t)
	tokens := h.NewTokensFile(t, "")
	token := tokens.Add(t, "web", "--role", "operator", "--all-tenants")
	// A flag opens this folder to the browser, as /etc is open, and the broker's own files lie in it.
	open := filepath.Join(dir, "open")
	inOpen, _ := os.ReadFile(string(tokens))
	write(t, open+"/tokens.yaml", string(inOpen))
	write(t, open+"/data/profiles/web/login.json", "cookies")
	write(t, open+"/public", "text")
	write(t, home+"/.ssh/id", "key")
	write(t, home+"/.fonts/readme", "text")
	report := filepath.Join(dir, "report")
	wrapper := write(t, dir+"/wrapper", fmt.Sprintf(`#!/bin/sh
for flag; do case $flag in --user-data-dir=*) own=${flag#*=};; --version) exec %[3]s --version;; esac; done
echo own >"$own/marker"; echo own >"$TMPDIR/marker"
{ for path in $(cat %[2]s/paths) "$own/marker"; do
  cat "$path" >/dev/null 2>&1 && echo "${path##*/}"; done; echo end; } >%[1]s
exec %[3]s "$@"
`, report, open, testbrowser.HeadlessShell(t)))
	paths := []string{"/etc/passwd", open + "/public", home + "/.fonts/readme", open + "/tokens.yaml",
		open + "/data/profiles/web/login.json", home + "/.ssh/id"}
	write(t, open+"/paths", strings.Join(paths, "\n"))
	b := h.BrokerOptions{StateDir: state, TempDir: temp, Home: home, Flags: []string{
		"--browser-path", wrapper, "--tokens-file", open + "/tokens.yaml", "--data-dir", open + "/data",
		"--browser-flag=--anything=" + open,
	}}.Start(t).As(t, token)
	read := func() string {
		text, err := os.ReadFile(report)
		h.Check(t, err)
		return strings.Join(strings.Fields(string(text)), " ")
	}
	h.Equal(t, "what the browser reads", read(), "passwd public readme marker end")

	others := slices.Concat(h.Entries(state+"/browsers"), h.Entries(temp), h.Entries(state))
	for i, folder := range others {
		others[i] = write(t, folder+"/another", "text")
	}
	write(t, open+"/paths", strings.Join(append(others, fmt.Sprintf("/proc/%d/environ", b.PID())), "\n"))
	b.Lease(t, &pb.LeaseOptions{Exclusive: true})
	h.Equal(t, "what a second browser reads of the first, and of the broker", read(), "marker end")
	h.Contains(t, "status", b.Ctl(t, "status").Succeeds(), "on (Landlock)")
	h.Contains(t, "doctor", b.Ctl(t, "doctor").Succeeds(), "on (Landlock)")
}

func TestWrappersKeepWorking(t *testing.T) {
	needsLandlock(t)
	t.Parallel()
	shell := testbrowser.HeadlessShell(t)

	t.Run("ThatLeadElsewhere", func(t *testing.T) {
		elsewhere := h.TempDir(t)
		h.Command{Path: "cp", Args: []string{"/bin/sh", elsewhere}}.Start(t).Succeeds()
		wrapper := write(t, h.TempDir(t)+"/wrapper",
			fmt.Sprintf("#!/bin/sh\nexec %s/sh -c '\"$0\" \"$@\"; exit' %s \"$@\"\n", elsewhere, shell))
		h.Equal(t, "confined", h.StartBroker(t, "--browser-path", wrapper).Status(t).GetBrowsers()[0].GetConfined(), true)
	})

	t.Run("ThatCannotBeConfined", func(t *testing.T) {
		wrapper := write(t, h.TempDir(t)+"/wrapper",
			fmt.Sprintf("#!/bin/sh -e\nmktemp -p %s\nexec %s \"$@\"\n", h.TempDir(t), shell))
		b := h.StartBroker(t, "--browser-path", wrapper)
		h.Contains(t, "status", b.Ctl(t, "status").Succeeds(), "off: the browser starts only without Landlock")
		h.Contains(t, "doctor", b.Ctl(t, "doctor").Succeeds(), "warn  confined")
	})
}

func TestAConfinedBrowserHasTheUsersFonts(t *testing.T) {
	t.Parallel()
	fonts, _ := filepath.Glob("/usr/share/fonts/truetype/*/*.ttf")
	font, err := os.ReadFile(fonts[0])
	h.Check(t, err)
	// The user's settings replace the system's, so the page has this font or none.
	for _, folder := range []string{".fonts", "elsewhere"} {
		home := h.TempDir(t)
		write(t, filepath.Join(home, folder, "own.ttf"), string(font))
		write(t, home+"/.config/fontconfig/fonts.conf", "<fontconfig><reset-dirs/><dir>~/"+folder+"</dir></fontconfig>")
		page := h.BrokerOptions{Home: home}.Start(t).Connect(t).Open("about:blank")
		h.Equal(t, "text from ~/"+folder+" is drawn", page.Eval(`const c = new OffscreenCanvas(40, 40).getContext("2d");
			c.fillText("Wa", 5, 20); c.getImageData(0, 0, 40, 40).data.some(Boolean)`), "true")
	}
}

func TestAConfinedBrowserTrustsTheUsersCertificates(t *testing.T) {
	t.Parallel()
	certificate, key := h.Certificate(t, "localhost")
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	h.Check(t, err)
	server := httptest.NewUnstartedServer(h.HTML(h.Form))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	home := h.TempDir(t)
	pem := write(t, home+"/.pki/nssdb/site.pem", certificate)
	h.Command{Path: "certutil",
		Args: []string{"-d", "sql:" + filepath.Dir(pem), "-A", "-t", "P,,", "-n", "site", "-i", pem}}.Start(t).Succeeds()
	page := h.BrokerOptions{Home: home}.Start(t).Connect(t).Open("about:blank")
	h.Equal(t, "the error", page.Call("Page.navigate",
		h.P{"url": strings.Replace(server.URL, "127.0.0.1", "localhost", 1)}).Has("errorText"), false)
}

func TestFileURLsOpenAllButTheBrokersOwnFiles(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--allow-file-urls")
	page, dir := b.Connect(t).Open("about:blank"), h.TempDir(t)
	profile := write(t, b.Options.StateDir+"/data/profiles/default/login.json", "cookies")
	h.Check(t, os.Symlink(profile, dir+"/link"))
	for path, want := range map[string]string{
		write(t, dir+"/new%.html", h.Form): "<nil>", profile: "net::ERR_ACCESS_DENIED",
		dir + "/link": "net::ERR_ACCESS_DENIED",
		strings.Replace(profile, "data", "d%61ta", 1): "net::ERR_ACCESS_DENIED",
		h.Entries(b.Options.TempDir)[0]:               "net::ERR_ACCESS_DENIED",
	} {
		h.Equal(t, path, page.Call("Page.navigate", h.P{"url": "file://" + path}).Get("errorText").Str(), want)
	}
}
