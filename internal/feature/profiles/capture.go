package profiles

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
)

// livePatience is how long open pages have to answer. One may be busy, or showing a dialog.
const livePatience = time.Second

type storage map[storagestate.Area][]storagestate.Item

// capture reads a context that began with start. An origin that it never showed is as it was.
func capture(ctx context.Context, s scope.Access, contextID string, areas map[storagestate.Area]*scope.Watch,
	start *storagestate.State,
) (*storagestate.State, error) {
	cookies, err := getCookies(ctx, s.Browser().Root(), contextID)
	if err != nil {
		return nil, err
	}
	shown := map[string]bool{}
	for area := range areas {
		shown[area.Origin] = true
	}
	found := readOpenPages(ctx, areas)
	for _, origin := range start.Origins {
		// By origin, since a browser without partitions has one localStorage for all of them.
		if shown[origin.Origin] {
			areas[origin.Area] = nil
		} else {
			found[origin.Area] = origin.LocalStorage
		}
	}

	v := visitor{scope: s, contextID: contextID}
	defer v.close()
	for area := range areas {
		if _, known := found[area]; known {
			continue
		}
		if found[area], err = v.visit(ctx, area, nil); err != nil {
			return nil, fmt.Errorf("reading the localStorage of %d origins: %w", len(areas), err)
		}
	}
	return &storagestate.State{Cookies: cookies, Origins: found.origins()}, nil
}

// readOpenPages reads the areas that still have a document, which is much cheaper than a visit.
func readOpenPages(ctx context.Context, areas map[storagestate.Area]*scope.Watch) storage {
	ctx, cancel := context.WithTimeout(ctx, livePatience)
	defer cancel()
	found := storage{}
	var mu sync.Mutex
	var reading sync.WaitGroup
	for area, w := range areas {
		if w == nil {
			continue
		}
		reading.Go(func() {
			var result struct{ Entries [][2]storagestate.Text }
			id := cdp.Params{"storageKey": storageKey(area), "isLocalStorage": true}
			if w.Call(ctx, "DOMStorage.getDOMStorageItems", cdp.Params{"storageId": id}, &result) != nil {
				return
			}
			items := make([]storagestate.Item, len(result.Entries))
			for i, entry := range result.Entries {
				items[i] = storagestate.Item{Name: entry[0], Value: entry[1]}
			}
			slices.SortFunc(items, func(a, b storagestate.Item) int { return cmp.Compare(a.Name, b.Name) })
			mu.Lock()
			defer mu.Unlock()
			found[area] = items
		})
	}
	reading.Wait()
	return found
}

func (s storage) origins() (origins []storagestate.Origin) {
	for area, items := range s {
		if len(items) > 0 {
			origins = append(origins, storagestate.Origin{Area: area, LocalStorage: items})
		}
	}
	slices.SortFunc(origins, func(a, b storagestate.Origin) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.PartitionKey, b.PartitionKey))
	})
	return origins
}
