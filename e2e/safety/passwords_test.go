//go:build linux

package safety_test

import (
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// The page gives what it is told no telling name, and passes it on in every way.
const login = `<!doctype html><input id=user><input id=a type=password><input id=b type=password><div ` +
	`id=host></div><script>
host.attachShadow({mode: "open"}).innerHTML = "<input type=password>";
function pass(text) {
	console.log("saw", text, JSON.stringify({v: text}));
	document.title = text;
	return fetch("/echo?q=" + encodeURIComponent(text), {method: "POST",
		headers: {"X-A": btoa(encodeURI("ann:" + text))}, body: new URLSearchParams({q: text})})
		.then(response => response.text()).then(() => {});
}
a.oninput = () => console.log("now", a.value);
</script>`

func TestEvidenceMasksWhatWasTypedIntoAPasswordField(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--browser-flag=--site-per-process")
	site := h.NewSite(t,
		h.Routes{"/": h.HTML(login), "/echo": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, html.EscapeString(r.FormValue("q")))
		})})
	lease := b.Lease(t,
		&pb.LeaseOptions{Evidence: &pb.EvidenceOptions{Mode: pb.EvidenceMode_EVIDENCE_MODE_ALWAYS, Bodies: true}})
	client := lease.Connect()
	page := client.Open(site.URL)
	typeIn := func(in h.Page, field, text string, keyByKey bool) {
		in.Eval(field + ".focus()")
		pieces := []string{text}
		if keyByKey {
			pieces = strings.Split(text, "")
		}
		for _, piece := range pieces {
			page.Call("Input.insertText", h.P{"text": piece})
		}
		in.AwaitTrue(fmt.Sprintf("%s.value === %q", field, text))
		in.Eval("pass(" + field + ".value)")
	}
	typeIn(page, "user", "visible-name", false)
	typeIn(page, "a", "marmalade", true)
	page.Eval(`b.focus(); b.type = "text"`)
	typeIn(page, "b", `quince <& "jelly"`, false)
	typeIn(page, "host.shadowRoot.firstChild", "rhubarb", false)
	page.Eval(`a.value = "gooseberry"; document.body.click(); pass(a.value)`)
	h.Equal(t, "what the page can see",
		page.Eval(`Object.getOwnPropertyNames(window).filter(name => /broker/i.test(name)).join()`), "")

	page.Eval(fmt.Sprintf(`document.open(); document.write('<input id=c type=password><iframe `+
		`src="%s/frame"></iframe>'); document.close()`, site.CrossURL))
	typeIn(page, "c", "elderflower", false)
	frame := client.Attach(client.AwaitTarget("iframe", site.CrossURL+"/frame").ID)
	frame.AwaitTrue(`"pass" in window`)
	typeIn(frame, "b", "damson", false)

	parts := []string{b.Ctl(t, "inspect", lease.ID()).Succeeds()}
	lease.Release()
	files, _ := filepath.Glob(filepath.Join(b.Options.StateDir, "data/evidence/*/*/*"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		h.Check(t, err)
		parts = append(parts, string(data))
	}
	texts := strings.Join(parts, "\n")
	h.Contains(t, "the evidence", texts, "saw visible-name", "/echo?q=***", "now ***")
	h.Omits(t, "the evidence", texts, "marm", "quince", "jelly", "rhubarb", "gooseberry", "elderflower", "damson",
		base64.StdEncoding.EncodeToString([]byte("ann:marmalade")))
}
