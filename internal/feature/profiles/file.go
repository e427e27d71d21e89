package profiles

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"weak"

	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
)

// format is the version of a profile's file.
const format = 1

type file struct {
	Format int                 `json:"format"`
	State  *storagestate.State `json:"state"`
}

var errDamaged = errors.New("its file is damaged: restore it, or remove it with `brokerctl profile delete`")

func encode(state *storagestate.State) ([]byte, error) {
	data, err := storagestate.Marshal(file{format, state})
	if len(data) > storagestate.MaxBytes {
		return nil, storagestate.ErrTooLarge
	}
	return data, err
}

// decode does not pass on the decoder's errors, which quote the file.
func decode(data []byte) (*storagestate.State, error) {
	var head struct{ Format int }
	if json.Unmarshal(data, &head) == nil && head.Format > format {
		return nil, fmt.Errorf("its file has format %d, and this broker knows format %d: upgrade the broker",
			head.Format, format)
	}
	var f file
	if head.Format != format || json.Unmarshal(data, &f) != nil || f.State == nil {
		return nil, errDamaged
	}
	for _, origin := range f.State.Origins {
		for _, item := range origin.LocalStorage {
			if item.Name == "" || item.Value == "" {
				return nil, errDamaged
			}
		}
	}
	return f.State, nil
}

// decoded lets all leases with one profile share one copy of it. It goes by contents, since another broker may
// replace a file at any time.
type decoded struct{ states sync.Map }

func (d *decoded) of(data []byte) (*storagestate.State, error) {
	sum := sha256.Sum256(data)
	if known, ok := d.states.Load(sum); ok {
		if state := known.(weak.Pointer[storagestate.State]).Value(); state != nil {
			return state, nil
		}
	}
	state, err := decode(data)
	if err == nil {
		pointer := weak.Make(state)
		d.states.Store(sum, pointer)
		runtime.AddCleanup(state, func(sum [sha256.Size]byte) { d.states.CompareAndDelete(sum, pointer) }, sum)
	}
	return state, err
}
