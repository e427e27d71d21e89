package scope

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Interception is the parameters of Fetch.enable. Without patterns it covers every request.
type Interception struct {
	Patterns           []json.RawMessage `json:"patterns"`
	HandleAuthRequests bool              `json:"handleAuthRequests"`
}

// interceptions has what each feature wants of a Watch, on which a second Fetch.enable would replace the first.
type interceptions struct {
	mu        sync.Mutex
	byFeature map[string]*Interception
	settled   chan struct{}
}

// Intercept sets a feature's share of the session's interception, or with nil takes it back. Each feature hears of the
// requests of all.
func (w *Watch) Intercept(feature string, wanted *Interception) {
	all := &w.interceptions
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byFeature[feature] = wanted
	if wanted == nil {
		delete(all.byFeature, feature)
	}
	if len(all.byFeature) == 0 {
		w.Post("Fetch.disable", nil, nil)
		return
	}
	sum := Interception{Patterns: []json.RawMessage{}}
	for _, share := range all.byFeature {
		if share.Patterns == nil {
			sum.Patterns = append(sum.Patterns, envelope.Marshal(cdp.Params{"urlPattern": "*"}))
		}
		sum.Patterns = append(sum.Patterns, share.Patterns...)
		sum.HandleAuthRequests = sum.HandleAuthRequests || share.HandleAuthRequests
	}
	all.settled = make(chan struct{})
	settled := all.settled
	w.Post("Fetch.enable", sum, func(envelope.Message) { close(settled) })
}

// Intercepted waits until the latest share has taken effect.
func (w *Watch) Intercepted(ctx context.Context) {
	w.interceptions.mu.Lock()
	settled := w.interceptions.settled
	w.interceptions.mu.Unlock()
	wait.On(ctx, settled)
}
