package metrics

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// WatchDisks reports the room in folders, by what they are for, at each scrape. The function that it returns counts a
// transfer that failed for want of room.
func WatchDisks(registry prometheus.Registerer, folders map[string]string, available func(dir string) (int64, bool)) (full func()) {
	f := factory{promauto.With(registry)}
	for name, dir := range folders {
		f.auto.NewGaugeFunc(prometheus.GaugeOpts{
			Name: prefix + "disk_available_bytes", Help: "Room in a folder that the broker writes to.",
			ConstLabels: prometheus.Labels{"folder": name},
		}, func() float64 {
			if bytes, known := available(dir); known {
				return float64(bytes)
			}
			return math.NaN()
		})
	}
	return f.counter("disk_full_total", "Uploads and downloads that failed because the staging disk was full.").Inc
}
