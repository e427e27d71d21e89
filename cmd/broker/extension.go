package main

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/feature/extension"
)

// extensionEndpoint is the value of --attach that asks for the extension.
const extensionEndpoint = "extension"

// extensionConfig follows the browsers' feature, whose ledger keeps any other broker out of the state folder.
type extensionConfig struct{ browsers *browserConfig }

func (extensionConfig) addFlags(*pflag.FlagSet) {}

func (c extensionConfig) wire(w *wiring) error {
	if !slices.Contains(c.browsers.endpoints, extensionEndpoint) {
		w.use(extension.Absent())
		return nil
	}
	if !w.pool.AllowBorrow {
		return errors.New("--attach extension needs --allow-borrow: an extension cannot create isolated contexts, " +
			"so every lease works with the logins of the browser's owner")
	}
	source, err := extension.Start(filepath.Join(w.stateDir, "extension"), w.log)
	if err != nil {
		return err
	}
	w.onClose(source.Close)
	w.use(source.Feature(len(w.pool.Attach) == 0 && w.pool.Launch == nil))
	w.pool.Attach = append(w.pool.Attach, source)
	return nil
}
