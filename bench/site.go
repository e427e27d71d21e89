package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
)

const form = `<input id=text><button onclick="document.title=text.value">go</button>`

// The app page has this many scripts of this many components: about 3 MB, of which a tenth runs, as in a bundle.
const appScripts, appComponents = 6, 800

func serveSite() *httptest.Server {
	mux := http.NewServeMux()
	serve := func(path, kind, body string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Cache-Control", "max-age=3600")
			_, _ = io.WriteString(w, body)
		})
	}
	serve("/form", "text/html", "<!doctype html><title>form</title>"+form)
	var scripts strings.Builder
	app := "<!doctype html><title>app</title><style>li{display:flex;gap:1em;border-bottom:1px solid #ccc}</style>" +
		form + "<ul id=list></ul>"
	for script := range appScripts {
		path := fmt.Sprintf("/bundle%d.js", script)
		serve(path, "text/javascript", bundle(script))
		fmt.Fprintf(&scripts, "<script src=%s></script>", path)
	}
	serve("/app", "text/html", app+scripts.String())
	return httptest.NewServer(mux)
}

func bundle(script int) string {
	var source strings.Builder
	source.WriteString("(() => { const components = [];\n")
	for i := range appComponents {
		fmt.Fprintf(&source, `components.push(class Component%[1]d {
  constructor(props) { this.state = { id: %[1]d, label: 'Item %[1]d', tags: ['a%[1]d', 'b%[1]d'], ...props }; }
  update(patch) { for (const [key, value] of Object.entries(patch)) if (this.state[key] !== value) this.state[key] = value; }
  total(rows) { return rows.filter(row => row.id %% %[1]d !== 0).reduce((sum, row) => sum + row.price * row.count, %[1]d); }
  render() { const item = document.createElement('li');
    for (const text of [this.state.label, ...this.state.tags]) item.appendChild(document.createElement('span')).textContent = text;
    return item; } });
`, script*appComponents+i+1)
	}
	source.WriteString("for (let i = 0; i < components.length; i += 10) list.append(new components[i]({}).render()); })();")
	return source.String()
}
