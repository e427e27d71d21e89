//go:build linux

package safety_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestAFullDiskIsNamed(t *testing.T) {
	t.Parallel()
	disk := h.TempDir(t)
	under := []string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=48m disk "$0" && exec "$@"`, disk}
	needsRoot(t)
	b := h.BrokerOptions{Under: under, Flags: []string{"--staging-dir", disk, "--data-dir", disk + "/data"}}.Start(t)
	site := h.NewSite(t, h.Routes{"/large": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", "attachment; filename=large")
		if r.URL.Query().Has("sized") {
			w.Header().Set("Content-Length", "60000000")
		}
		_, _ = w.Write(make([]byte, 60e6))
	})})
	for i, query := range []string{"", "?sized"} {
		holder := b.CtlLease(t)
		client := holder.Connect()
		client.Call("Browser.setDownloadBehavior",
			h.P{"behavior": "allow", "downloadPath": h.TempDir(t), "eventsEnabled": true})
		client.Open(site.URL).Eval(`location = "/large` + query + `"`)
		client.AwaitEvent("Browser.downloadProgress", "canceled")
		holder.AwaitStderr(`"large.* was cancelled: the broker's disk is full`)
		h.Equal(t, "the count", b.Metric(t, "disk_full_total"), float64(i+1))
	}
	h.Contains(t, "doctor on a small disk", b.Ctl(t, "doctor").Succeeds(), "warn  disks")

	holder := b.CtlLease(t, "--evidence", "always")
	holder.Connect().Open(site.URL)
	h.Refused(t, "filling the disk",
		os.WriteFile(fmt.Sprintf("/proc/%d/root%s/filler", b.PID(), disk), make([]byte, 50<<20), 0o600), "no space")
	holder.Signal(syscall.SIGTERM)
	holder.AwaitStderr("evidence was not stored.*no space left")
	h.Equal(t, "the room", b.Metric(t, `disk_available_bytes{folder="staging"}`), 0)
	doctor := b.Ctl(t, "doctor")
	doctor.Fails()
	h.Contains(t, "doctor", doctor.Stdout(), "FAIL  disks", "0 B left")
	h.Contains(t, "status", b.Ctl(t, "status").Succeeds(), "Disk full")
}

func TestAHalfWrittenProfileDoesNotStay(t *testing.T) {
	t.Parallel()
	state := h.TempDir(t)
	folder := filepath.Join(state, "data/profiles/default")
	write(t, folder+"/.1.tmp", "cookies")
	b := h.BrokerOptions{StateDir: state}.Start(t)
	h.Equal(t, "the files after a start", h.Entries(folder), []string{})

	b.Ctl(t, "profile", "import", "login",
		write(t, h.TempDir(t)+"/state.json", `{"cookies": [], "origins": []}`)).Succeeds()
	write(t, folder+"/.2.tmp", "cookies") // by a replica that was killed
	b.Ctl(t, "profile", "delete", "login").Succeeds()
	h.Equal(t, "the files after a delete", h.Entries(folder), []string{})
}
