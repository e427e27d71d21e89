package remote

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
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
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(path) {
			return body, nil
		}
	}
	var kind any
	if s.peer.Call(ctx, http.MethodGet, s.path(element+"/property/type"), nil, nil, &kind) != nil || kind != "file" {
		return body, nil
	}
	for i, path := range paths {
		archive, err := zipped(path)
		if err != nil {
			return nil, &webdriver.Error{Status: http.StatusBadRequest, Code: "invalid argument", Message: err.Error()}
		}
		if err := s.peer.Call(ctx, http.MethodPost, s.path("se/file"), nil, webdriver.Object{"file": archive}, &paths[i]); err != nil {
			return nil, err
		}
	}
	return json.Marshal(webdriver.Object{"text": strings.Join(paths, "\n")})
}

// maxUpload is what fits a request in base64, even if it cannot be compressed.
const maxUpload = 95 << 20

func zipped(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() > maxUpload {
		return nil, cmp.Or(err, fmt.Errorf("%s is over the %d MiB that a remote driver takes", path, maxUpload>>20))
	}
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: info.Name(), Modified: info.ModTime()})
	if err == nil {
		_, err = io.Copy(entry, file)
	}
	err = cmp.Or(err, archive.Close())
	return out.Bytes(), err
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
