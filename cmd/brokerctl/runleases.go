package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// leasesVariable names a folder with an empty file for each lease that `run` holds. A browser's client has no other way
// to learn its lease's id, and a worker's token may not list leases.
const leasesVariable = "BROKERCTL_LEASES"

// heldLeases keeps that folder. It does its best, since few commands look.
type heldLeases struct{ dir atomic.Pointer[string] }

// open returns the variable for the command.
func (h *heldLeases) open(parent string) string {
	dir := filepath.Join(parent, "leases")
	_ = os.Mkdir(dir, 0o700)
	h.dir.Store(&dir)
	return leasesVariable + "=" + dir
}

func (h *heldLeases) add(id string) (remove func()) {
	dir := h.dir.Load()
	if dir == nil {
		return func() {}
	}
	path := filepath.Join(*dir, filepath.Base(id))
	_ = os.WriteFile(path, nil, 0o600)
	return func() { _ = os.Remove(path) }
}

// namedOrOwnLease is the lease that args name, or else the only one of the `run` that this process is under.
func namedOrOwnLease(args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	entries, _ := os.ReadDir(os.Getenv(leasesVariable))
	var ids []string
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	switch len(ids) {
	case 0:
		return "", errors.New("name a lease by its id: only a `brokerctl run` that has a browser open needs none")
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("this `brokerctl run` has several leases, so name one: %s", strings.Join(ids, ", "))
}
