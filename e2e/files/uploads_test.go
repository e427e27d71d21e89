package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// newTree makes a folder with every kind of thing in it, and returns its parent.
func newTree(t *testing.T) string {
	dir := h.TempDir(t)
	for i, name := range []string{
		"tree/a.txt", "tree/sub/a.txt", "tree/sub/deep/.hidden", "tree/日本 é 🙂.csv", "tree/ -odd\\\"'%20\n.txt",
		"tree/bad\xff", "tree/" + strings.Repeat("n", 255), "outside/secret",
	} {
		h.Check(t, os.Chtimes(write(t, dir, name, []byte(name)), time.Time{}, time.UnixMilli(1e12+int64(i)*1001)))
	}
	write(t, dir, "tree/empty", nil)
	write(t, dir, "tree/noise.bin", noise)
	h.Check(t, os.Mkdir(dir+"/tree/nothing", 0o755))
	for link, target := range map[string]string{
		"tree/to-file": "../outside/secret", "tree/to-folder": "../outside", "tree/sub/loop": "..", "tree/broken": "none",
	} {
		h.Check(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	return dir
}

func testUploads(t *testing.T, w *world) {
	holder, tree := w.CtlLease(t), newTree(t)+"/tree"
	client := holder.Connect()
	leased, private := w.open(t, client), w.open(t, h.Dial(t, w.privateURL))
	everything := append(h.Entries(tree), tree+"/sub/a.txt", tree+"/a.txt", tree+"/missing.txt", "", os.DevNull)
	for _, c := range []struct {
		input, has string
		paths      []string
	}{
		{"many", "to-file   14,1000000007007,", everything},
		{"folder", ".hidden tree/sub/deep/.hidden  21,1000000002002,", []string{tree}},
		{"folder", "", []string{tree + "/to-folder/"}},
		{"folder", ".hidden deep/.hidden", []string{tree + "/sub/deep/"}},
	} {
		got := leased.upload(c.input, c.paths...)
		h.Equal(t, fmt.Sprint("the upload of ", c.paths), got, private.upload(c.input, c.paths...))
		h.Contains(t, "the upload", got, c.has)
	}
	holder.AwaitStderr("missing.txt does not exist")

	file := leased.Call("Runtime.evaluate", h.P{"expression": "folder.files[0]"}).Get("result.objectId").Str()
	h.Equal(t, "a file's path", filepath.Clean(leased.Call("DOM.getFileInfo", h.P{"objectId": file}).Get("path").Str()),
		tree+"/sub/deep/.hidden")

	h.Check(t, syscall.Mkfifo(tree+"/pipe", 0o644))
	endless := leased.upload("many", tree+"/pipe", "/dev/zero")
	h.Contains(t, "a pipe and a device", endless, "pipe   0,", "zero   0,")
	holder.AwaitStderr("pipe is not a regular file")

	// A page may keep a file after its input has been given another of the same path.
	leased.upload("many", tree+"/a.txt")
	leased.Eval("kept = many.files[0]; 0")
	leased.upload("many", write(t, tree, "a.txt", []byte("changed")))
	h.Equal(t, "an earlier upload and a later one",
		leased.Eval("Promise.all([kept.text(), many.files[0].text()]).then(String)"), "tree/a.txt,changed")

	leased.client.Call("Target.disposeBrowserContext", h.P{"browserContextId": leased.context})
	h.Equal(t, "what is staged after the context", w.staged(), map[string]string{})
}

// drop sends a drag's events without waiting in between.
func (p tab) drop(items []h.P, paths ...string) (err error) {
	data := h.P{"items": items, "files": append([]string{}, paths...), "dragOperationsMask": 1}
	var replies []func() (h.JSON, error)
	for _, step := range []string{"dragEnter", "dragOver", "drop"} {
		replies = append(replies, p.Send("Input.dispatchDragEvent", h.P{"type": step, "x": 9, "y": 300, "data": data}))
	}
	for _, reply := range replies {
		_, err = reply()
	}
	return err
}

func testDrops(t *testing.T, w *world) {
	holder, tree := w.CtlLease(t), newTree(t)+"/tree"
	client := holder.Connect()
	leased, private := w.open(t, client), w.open(t, h.Dial(t, w.privateURL))
	seen := func(p tab) string {
		p.Eval(`ondragenter = ondragover = event => event.preventDefault();
			void (globalThis.dropped = new Promise(done => ondrop = event => {
				event.preventDefault();
				const folder = [...event.dataTransfer.items].at(-1).webkitGetAsEntry();
				const time = new Promise(then => folder.getDirectory("deep", {}, deep => deep.getMetadata(then)));
				done(Promise.all([describe(event.dataTransfer.files), time.then(time => +time.modificationTime)]));
			}))`)
		h.Check(t, p.drop([]h.P{}, tree+"/noise.bin", tree+"/sub"))
		return p.Eval("dropped.then(String)")
	}
	got := seen(leased)
	h.Equal(t, "the dropped files", got, seen(private))
	h.Contains(t, "the dropped files", got, fmt.Sprint(len(noise)))
	h.Equal(t, "files staged for the three events", len(w.staged()), 3)

	// Chrome opens what no page takes. The worker serves no file for that, so any text would be from the broker's disk.
	leased.Eval("ondragenter = ondragover = ondrop = null")
	link := []h.P{{"mimeType": "text/uri-list", "data": "file://" + tree + "/a.txt"}}
	h.Check(t, leased.drop(link))
	h.Until(t, "a refusal by the worker, or by full Chrome", func() bool {
		return strings.Contains(holder.Stderr(), "a page cannot open file:") ||
			slices.Contains(client.PageURLs(), "about:blank#blocked")
	})
}

func testRelativePaths(t *testing.T, w *world) {
	command := w.CtlCommand("lease")
	command.Dir = h.TempDir(t)
	write(t, command.Dir, "in/up.txt", []byte("up"))
	page := w.open(t, h.AwaitHolder(command.Start(t)).Connect())
	h.Contains(t, "the upload", page.upload("many", "in/up.txt"), "up.txt  text/plain 2,")
	page.Call("Page.enable", nil)
	page.Call("Page.setDownloadBehavior", h.P{"behavior": "allow", "downloadPath": "./out"})
	page.Eval("link.click()")
	page.client.AwaitEvent("Page.downloadProgress", "completed")
	h.Equal(t, "the downloads", contents(command.Dir+"/out"), map[string]string{"a.txt": "name=a.txt"})
}
