// Package web holds the operators' web page, and the headers that keep other sites and other people's text from
// having any power over it.
package web

import (
	"embed"
	"net/http"
	"path"
)

//go:embed static
var static embed.FS

// policy allows no inline or outside code, and with Trusted Types no way for a string to become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
	"img-src 'self' data: blob:; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// types does not depend on the host's own table, which on Windows may call a script plain text.
var types = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml",
}

// protect sets the headers of every response for the page.
func protect(header http.Header) {
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

// foreign reports whether another site has caused a request. One for an image or a script has no Origin to tell by.
func foreign(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site != "" && site != "same-origin" && site != "none"
}

// serveFile answers with one of the page's files.
func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	data, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	protect(w.Header())
	w.Header().Set("Content-Type", types[path.Ext(name)])
	_, _ = w.Write(data)
}
