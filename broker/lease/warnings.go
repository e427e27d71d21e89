package lease

import (
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// maxWarnings bounds what a lease keeps. Later ones are dropped.
const maxWarnings = 100

// Warnings are what the user of a running lease should know, and CDP cannot say. The zero value is ready for use.
type Warnings struct {
	mu    sync.Mutex
	texts []string
	added wait.Change
}

// Add skips a text that the lease has had.
func (w *Warnings) Add(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.texts) == maxWarnings || slices.Contains(w.texts, text) {
		return
	}
	w.texts = append(w.texts, text)
	w.added.Notify()
}

// After returns all but the first so many, and a channel that is closed at the next.
func (w *Warnings) After(count int) (texts []string, added <-chan struct{}) {
	if w == nil {
		return nil, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.texts[count:], w.added.Next()
}
