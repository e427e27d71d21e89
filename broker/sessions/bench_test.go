package sessions_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/testkit/sessionstest"
)

// BenchmarkLease shows that the cost of one lease does not grow with the number of live ones.
func BenchmarkLease(b *testing.B) {
	for _, live := range []int{20, 200, 2000} {
		b.Run(fmt.Sprint("live=", live), func(b *testing.B) {
			config := sessions.Config{MaxLeases: live + 10, MaxQueue: 1, MaxWait: time.Hour, TTL: time.Hour}
			m := sessions.New(config, &sessionstest.Browsers{}, metrics.New(prometheus.NewRegistry()),
				slog.New(slog.DiscardHandler))
			defer func() { _ = m.Shutdown(context.Background()) }()
			acquire := func() *sessions.Lease {
				grant, err := m.Acquire(b.Context(), sessions.Request{}, nil)
				if err != nil {
					b.Fatal(err)
				}
				return grant.Lease
			}
			for range live {
				acquire()
			}
			for b.Loop() {
				l := acquire()
				l.Release()
				<-l.Done()
			}
		})
	}
}
