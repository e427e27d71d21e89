package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"time"
)

const form = `<input id=text><button onclick="said.value=text.value">go</button><output id=said></output>`

// modules is how many files a dev server sends for one page.
const modules = 300

// serviceWorker keeps the app's script for offline use, as most do.
const serviceWorker = `oninstall = event => event.waitUntil(caches.open('app').then(cache => cache.add('/app.js')));
onactivate = event => event.waitUntil(clients.claim());
onfetch = event => event.respondWith(caches.match(event.request).then(kept => kept ?? fetch(event.request)));`

// site has the pages over HTTP/1.1, and over TLS with HTTP/2.
type site struct{ plain, secure *httptest.Server }

func (s site) url(page string) string {
	if strings.HasSuffix(page, "-https") {
		return s.secure.URL + "/" + page
	}
	return s.plain.URL + "/" + page
}

func (s site) close() {
	s.plain.Close()
	s.secure.Close()
}

func serveSite() (site, error) {
	bundler := exec.Command("node_modules/.bin/esbuild", "app.jsx", "--bundle", "--minify", "--jsx=automatic",
		"--log-level=error")
	bundler.Dir, bundler.Stderr = "bench/testdata", os.Stderr
	bundle, err := bundler.Output()
	if err != nil {
		return site{}, fmt.Errorf("bundling the app: %w", err)
	}
	progress("the app has %d kB of script", len(bundle)/1000)
	mux := http.NewServeMux()
	serve := func(path, body string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, path, time.Time{}, strings.NewReader(body))
		})
	}
	serve("/form", "<!doctype html><title>form</title>"+form)
	const app = "<!doctype html><title>app</title><div id=root></div><script src=/app.js></script>"
	serve("/app", app)
	serve("/app-https", app)
	serve("/app-worker", app+"<script>navigator.serviceWorker.register('/sw.js')</script>")
	serve("/sw.js", serviceWorker)
	serve("/app.js", string(bundle))
	serve("/products", products())
	serve("/modules", "<!doctype html><title>modules</title><script type=module src=/src/0.js></script>"+
		form+"<ul id=list></ul>")
	for i := range modules {
		serve(fmt.Sprintf("/src/%d.js", i), module(i))
	}
	secure := httptest.NewUnstartedServer(mux)
	secure.EnableHTTP2 = true
	secure.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // Chrome drops its first handshake
	secure.StartTLS()
	return site{httptest.NewServer(mux), secure}, nil
}

func products() string {
	var all []map[string]any
	for id := range 100 {
		kind := strings.Fields("lamp desk chair shelf rug clock vase bench stool mirror")[id%10]
		all = append(all, map[string]any{"id": id, "name": fmt.Sprint(kind, " ", id), "price": 9.5 + float64(id)})
	}
	text, _ := json.Marshal(all) // it has only numbers and strings
	return string(text)
}

// module is a component that imports up to six others.
func module(number int) string {
	var source strings.Builder
	for child := 6*number + 1; child <= 6*number+6 && child < modules; child++ {
		fmt.Fprintf(&source, "import './%d.js';\n", child)
	}
	fmt.Fprintf(&source, `export class Component%[1]d {
  constructor(props) { this.state = { id: %[1]d, label: 'Item %[1]d', tags: ['a%[1]d', 'b%[1]d'], ...props }; }
  update(patch) { for (const [k, value] of Object.entries(patch)) if (this.state[k] !== value) this.state[k] = value; }
  total(rows) { return rows.filter(row => row.id !== %[1]d).reduce((sum, row) => sum + row.price * row.count, %[1]d); }
  text() { return [this.state.label, ...this.state.tags].join(' '); }
  render() { return Object.assign(document.createElement('li'), { textContent: this.text() }); }
}
list.append(new Component%[1]d({}).render());
`, number)
	return source.String()
}
