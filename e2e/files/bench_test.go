package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// BenchmarkDownload1GB reports how far the peak resident memory of broker and brokerctl rises over that before it.
func BenchmarkDownload1GB(b *testing.B) {
	const size, allowed = 1_000_000_000, 100e6
	w := &world{site: newSite(b), Broker: h.StartBroker(b)}
	holder := w.CtlLease(b)
	page := w.open(b, holder.Connect())
	dir := page.saveIn("allow")

	processes, before := map[string]int{"broker": w.PID(), "brokerctl": holder.PID()}, map[string]float64{}
	for name, pid := range processes {
		h.Check(b, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)) // resets the peak
		before[name] = memory(b, pid, "VmRSS")
	}
	b.SetBytes(size)
	for b.Loop() {
		h.Equal(b, "the download", page.download(fmt.Sprintf(`location = "/noise?size=%d"`, size)), "completed")
	}
	info, err := os.Stat(filepath.Join(dir, "noise"))
	h.Check(b, err)
	h.Equal(b, "its size", info.Size(), size)
	for name, pid := range processes {
		rise := memory(b, pid, "VmHWM") - before[name]
		if b.ReportMetric(rise/1e6, name+"-rise-MB"); rise > allowed {
			b.Errorf("the memory of %s rose by %.0f MB", name, rise/1e6)
		}
	}
}

// memory reads a field of /proc/PID/status, in bytes.
func memory(b *testing.B, pid int, field string) (bytes float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	h.Check(b, err)
	_, value, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(value, &bytes)
	h.Check(b, err)
	return bytes * 1024
}
