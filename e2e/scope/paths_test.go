package scope_test

import (
	"os"
	"path/filepath"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

const secret = "a secret of the host"

func hostFile(t *testing.T) string {
	path := filepath.Join(h.TempDir(t), "canary.txt")
	h.Check(t, os.WriteFile(path, []byte(secret), 0o644))
	return path
}

func testURLs(t *testing.T, w *world) {
	client, path := w.Connect(t), hostFile(t)
	page := client.Open(w.site.URL)
	frame := page.Call("Page.getFrameTree", nil).Get("frameTree.frame.id").Str()
	for _, url := range []string{
		"file://" + path, "FILE://" + path, " \tfile://" + path, "fi\nle://" + path, "file:" + path,
		"view-source:file://" + path, "filesystem:file:///temporary/",
		"chrome://version", "about:version", "chrome://inducebrowsercrashforrealz",
		"devtools://devtools/bundled/inspector.html",
	} {
		h.Refused(t, "navigating to "+url, page.Err("Page.navigate", h.P{"url": url}))
		h.Refused(t, "opening "+url, client.Err("Target.createTarget", h.P{"url": url}))
		h.Refused(t, "opening from a page "+url, page.Err("Target.createTarget", h.P{"url": url}))
	}
	h.Refused(t, "loading a file", page.Err("Network.loadNetworkResource", h.P{
		"frameId": frame, "url": "file://" + path, "options": h.P{"disableCache": true, "includeCredentials": false},
	}))
	h.Refused(t, "a file URL", page.Err("Page.navigate", h.P{"url": "file://" + path}), "the worker's disk")
	h.Equal(t, "the pages after the refusals", client.PageURLs(), []string{w.site.URL + "/"})

	blob := page.Eval(`URL.createObjectURL(new Blob(["<title>blob</title>"], {type: "text/html"}))`)
	h.Equal(t, "a blob's title", client.Open(blob).Title(), "blob")
	for _, url := range []string{"data:text/html,data", "about:blank", w.site.CrossURL} {
		page.Call("Page.navigate", h.P{"url": url})
		page.AwaitLoad(url)
	}
}

// testHostPaths names files on the browser's host. The broker may refuse that or look elsewhere, but not read them.
func testHostPaths(t *testing.T, w *world) {
	client, path := w.Connect(t), hostFile(t)
	page := client.Open(w.site.URL)
	_, private := w.private(t)
	for way, give := range map[string]func(h.Page, string) string{"upload": upload, "drop": drop} {
		h.Contains(t, way+" without the broker", give(private, path), secret)
		for _, name := range []string{path, "../../../../../../../.." + path} {
			h.Omits(t, way+" of "+name, give(page, name), secret)
		}
	}
	h.Refused(t, "loading an extension", client.Err("Extensions.loadUnpacked", h.P{"path": filepath.Dir(path)}))
}

// upload puts a file into the form, and returns what the page can read of it.
func upload(page h.Page, path string) string {
	input := page.Call("Runtime.evaluate", h.P{"expression": "file"}).Get("result.objectId").Str()
	if err := page.Err("DOM.setFileInputFiles", h.P{"objectId": input, "files": []string{path}}); err != nil {
		return ""
	}
	return page.Eval("file.files[0]?.text().catch(String)")
}

// drop drags a file onto the page, and returns what the page can read of it.
func drop(page h.Page, path string) string {
	page.Eval(`document.body.style.height = "200px";
		ondragenter = ondragover = event => event.preventDefault();
		void (globalThis.dropped = new Promise(resolve => {
			ondrop = event => { event.preventDefault(); resolve(event.dataTransfer.files[0]?.text().catch(String)) } }))`)
	data := h.P{"items": []h.P{}, "files": []string{path}, "dragOperationsMask": 1}
	for _, step := range []string{"dragEnter", "dragOver", "drop"} {
		if err := page.Err("Input.dispatchDragEvent", h.P{"type": step, "x": 100, "y": 100, "data": data}); err != nil {
			return ""
		}
	}
	return page.Eval("dropped")
}
