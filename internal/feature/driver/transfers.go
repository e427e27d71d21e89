package driver

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// This file has what Selenium Grid adds to WebDriver for files.

const (
	// maxUploaded bounds a session's uploads, once they are unpacked.
	maxUploaded = 2 << 30
	// downloadPoll is how often the folder is read while a worker waits for a download.
	downloadPoll = 50 * time.Millisecond
)

// upload unpacks one file, and answers with its path for a file input.
func (w *webDriver) upload(out http.ResponseWriter, body []byte) error {
	var request struct {
		File   []byte
		Folder string // the name of the one that the archive holds, which only `brokerctl run` sends
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return refuse.Invalid.Errorf(`an upload is {"file": a zip archive in base64}: %v`, err)
	}
	archive, err := zip.NewReader(bytes.NewReader(request.File), int64(len(request.File)))
	if err != nil || request.Folder == "" && (len(archive.File) != 1 || !archive.File[0].Mode().IsRegular()) {
		return refuse.Invalid.Errorf("an upload must be a zip archive of exactly one file")
	}
	var size uint64
	for _, entry := range archive.File { // which gives no more than the size that it has stated
		size += min(entry.UncompressedSize64, maxUploaded) + entryCost
	}
	if w.uploaded.Add(size) > maxUploaded {
		w.uploaded.Add(-size)
		return refuse.Invalid.Errorf("a session may upload %d GiB", maxUploaded>>30)
	}
	saved, err := w.unpack(archive, request.Folder)
	if err != nil {
		message := "the upload failed: " + err.Error()
		return &webdriver.Error{Status: http.StatusInternalServerError, Code: "unknown error", Message: message}
	}
	webdriver.Reply(out, http.StatusOK, saved)
	return nil
}

// entryCost is the room that even an empty file takes.
const entryCost = 4096

func (w *webDriver) unpack(archive *zip.Reader, folder string) (string, error) {
	dir, err := os.MkdirTemp(w.disk, "upload-")
	if err != nil {
		return "", err
	}
	named := func(name string) string { return filepath.Join(dir, path.Base("/"+strings.ReplaceAll(name, `\`, "/"))) }
	if folder != "" {
		if filepath.Dir(named(folder)) != dir {
			return "", fmt.Errorf("%q is no name for a folder", folder)
		}
		return named(folder), os.CopyFS(named(folder), archive)
	}
	entry := archive.File[0]
	content, err := entry.Open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	saved := named(entry.Name)
	file, err := os.OpenFile(saved, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, content)
	return saved, cmp.Or(err, file.Close(), os.Chtimes(saved, time.Time{}, entry.Modified))
}

// finishedDownloads leaves out Firefox's empty placeholders too, while it is downloading.
func (w *webDriver) finishedDownloads() (finished []fs.FileInfo) {
	entries, _ := os.ReadDir(w.downloads())
	isPart := func(entry fs.DirEntry) bool {
		return slices.Contains([]string{".part", ".crdownload"}, path.Ext(entry.Name()))
	}
	busy := slices.ContainsFunc(entries, isPart)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || isPart(entry) || !info.Mode().IsRegular() {
			continue
		}
		if info.Size() > 0 || w.isChromium() || !busy && time.Since(info.ModTime()) > time.Second {
			finished = append(finished, info)
		}
	}
	return finished
}

func (w *webDriver) manageDownloads(out http.ResponseWriter, r *http.Request, session *created, body []byte) error {
	if !session.managed {
		return refuse.Invalid.Errorf("the session was not started with the capability se:downloadsEnabled")
	}
	_, name, _ := strings.Cut(r.URL.Path, "/se/files/")
	switch {
	case r.Method == http.MethodDelete:
		for _, file := range w.finishedDownloads() {
			_ = os.Remove(filepath.Join(w.downloads(), file.Name())) // it would be listed again
		}
		webdriver.Reply(out, http.StatusOK, nil)
		return nil
	case r.Method == http.MethodPost:
		var asked struct{ Name string }
		_ = json.Unmarshal(body, &asked) // no file has no name
		return w.withDownload(asked.Name, func(file *os.File) error { return sendZipped(out, asked.Name, file) })
	case name != "":
		return w.withDownload(name, func(file *os.File) error { return sendPlain(out, file) })
	}
	names, files := []string{}, []webdriver.Object{}
	for _, file := range w.finishedDownloads() {
		name, at := file.Name(), file.ModTime().UnixMilli()
		names = append(names, name)
		files = append(files, webdriver.Object{"name": name, "size": file.Size(), "creationTime": at, "lastModifiedTime": at})
	}
	webdriver.Reply(out, http.StatusOK, webdriver.Object{"names": names, "files": files})
	return nil
}

func (w *webDriver) withDownload(name string, use func(*os.File) error) error {
	if !slices.ContainsFunc(w.finishedDownloads(), func(file fs.FileInfo) bool { return file.Name() == name }) {
		return refuse.Invalid.Errorf("the session has not downloaded a file named %.200q", name)
	}
	file, err := os.OpenInRoot(w.downloads(), name)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

// sendZipped streams, since a download may be large. Half a reply is no JSON, so the client sees any failure.
func sendZipped(out http.ResponseWriter, name string, file *os.File) error {
	quoted, _ := json.Marshal(name)
	out.Header().Set("Content-Type", "application/json; charset=utf-8")
	_, _ = fmt.Fprintf(out, `{"value":{"filename":%s,"contents":"`, quoted)
	encoder := base64.NewEncoder(base64.StdEncoding, out)
	archive := zip.NewWriter(encoder)
	entry, err := archive.Create(name)
	if err == nil {
		_, err = io.Copy(entry, file)
	}
	if cmp.Or(err, archive.Close(), encoder.Close()) == nil {
		_, _ = io.WriteString(out, `"}}`)
	}
	return nil
}

func sendPlain(out http.ResponseWriter, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	out.Header().Set("Content-Type", "application/octet-stream")
	out.Header().Set("Content-Length", fmt.Sprint(info.Size()))
	out.Header().Set(webdriver.NameHeader, url.PathEscape(info.Name()))
	_, _ = io.Copy(out, file) // its length tells the client
	return nil
}

// handOverDownload sends `brokerctl run` a finished download, and removes it here. It waits until the last call.
func (w *webDriver) handOverDownload(out http.ResponseWriter, r *http.Request) error {
	for {
		if finished := w.finishedDownloads(); len(finished) > 0 {
			defer os.Remove(filepath.Join(w.downloads(), finished[0].Name()))
			return w.withDownload(finished[0].Name(), func(file *os.File) error { return sendPlain(out, file) })
		}
		if w.lastCall.Load() || w.ctx.Err() != nil || !wait.For(r.Context(), downloadPoll) {
			out.WriteHeader(http.StatusNoContent)
			return nil
		}
	}
}
