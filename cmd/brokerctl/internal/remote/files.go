package remote

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/fileagent"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// This file gives a remote driver's client its own disk, as a local driver would.

// localize returns the body that the broker is to get for a command.
func (s *session) localize(ctx context.Context, command string, body []byte) ([]byte, error) {
	element, typing := strings.CutSuffix(command, "/value")
	var asked webdriver.Object
	if !typing && command != "url" && !strings.HasSuffix(command, "/execute") || json.Unmarshal(body, &asked) != nil {
		return body, nil
	}
	switch {
	case typing:
		return s.uploadChosen(ctx, element, asked.Text("text"), body)
	case command == "url": // which may open a file: URL
		navigation, _ := json.Marshal(webdriver.Object{"id": 1, "method": "Page.navigate", "params": asked})
		s.lease.Observe(navigation)
	case strings.HasSuffix(asked.Text("cmd"), ".setDownloadBehavior"):
		s.downloads.bringTo(asked.Object("params").Text("downloadPath"))
	}
	return body, nil
}

// uploadChosen sends the files whose paths are typed into a file input, and has their copies typed.
func (s *session) uploadChosen(ctx context.Context, element, text string, body []byte) ([]byte, error) {
	paths := strings.Split(text, "\n")
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
			return body, nil
		}
	}
	var kind any
	if s.peer.Call(ctx, http.MethodGet, s.path(element+"/property/type"), nil, nil, &kind) != nil || kind != "file" {
		return body, nil
	}
	for i, path := range paths {
		upload, err := zipped(path)
		if err != nil {
			return nil, &webdriver.Error{Status: http.StatusBadRequest, Code: "invalid argument", Message: err.Error()}
		}
		if err := s.peer.Call(ctx, http.MethodPost, s.path("se/file"), nil, upload, &paths[i]); err != nil {
			return nil, err
		}
	}
	return json.Marshal(webdriver.Object{"text": strings.Join(paths, "\n")})
}

// maxUpload is what fits a request in base64, even if it cannot be compressed.
const maxUpload = 95 << 20

// zipped is the request that uploads a file or a folder.
func zipped(path string) (webdriver.Object, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	out := &uploadBuffer{path: path}
	archive, upload := zip.NewWriter(out), webdriver.Object{}
	if info.IsDir() {
		upload["folder"] = info.Name()
		err = archive.AddFS(os.DirFS(path))
	} else {
		err = addFile(archive, path, info)
	}
	err = cmp.Or(err, archive.Close())
	upload["file"] = out.data
	return upload, err
}

func addFile(archive *zip.Writer, path string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is neither a file nor a folder", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: info.Name(), Modified: info.ModTime()})
	if err == nil {
		_, err = io.Copy(entry, file)
	}
	return err
}

// uploadBuffer takes no more than maxUpload.
type uploadBuffer struct {
	path string
	data []byte
}

func (b *uploadBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > maxUpload {
		return 0, fmt.Errorf("%s is over the %d MiB that a remote driver takes", b.path, maxUpload>>20)
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

// downloads brings a session's to the folder that its client has named.
type downloads struct {
	peer   *webdriver.Peer
	warn   func(text string)
	folder atomic.Pointer[string]
	done   chan struct{} // closed when no more will come
}

func (d *downloads) bringTo(folder string) {
	if folder == "" || d.folder.Swap(&folder) != nil {
		return
	}
	go func() {
		defer close(d.done)
		for more := true; more; {
			more = d.bringNext()
		}
	}()
}

func (d *downloads) bringNext() (more bool) {
	response, err := d.peer.Do(context.Background(), http.MethodPost, "/downloads/next", nil, nil)
	if err != nil {
		return false // the lease has ended
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return false
	}
	name, _ := url.PathUnescape(response.Header.Get(webdriver.NameHeader)) // SaveDownload refuses an empty one
	_, err = fileagent.SaveDownload(*d.folder.Load(), name, false, func(file io.Writer) error {
		_, err := io.Copy(file, response.Body)
		return err
	})
	if err != nil {
		d.warn(fmt.Sprintf("the download %s was not saved: %v", name, err))
	}
	return true
}

// finish returns when the finished ones have come.
func (d *downloads) finish(ctx context.Context) {
	if d.folder.Load() != nil && d.peer.Call(ctx, http.MethodPost, "/downloads/last", nil, nil, nil) == nil {
		wait.On(ctx, d.done)
	}
}
