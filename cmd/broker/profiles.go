package main

import (
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/feature/profiles"
)

type profileFeature struct{}

func (profileFeature) addFlags(*pflag.FlagSet) {}

func (profileFeature) wire(w *wiring) error {
	store := profiles.NewStore(filepath.Join(w.dataDir, "profiles"))
	w.use(profiles.Feature(store, w.log))
	w.serve(store.API)
	return nil
}
