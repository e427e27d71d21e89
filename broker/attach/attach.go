// Package attach turns a way of reaching a browser into one raw CDP transport.
package attach

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
)

// Backend is a kind of transport.
type Backend string

// The backends.
const (
	BackendLaunch     Backend = "launch"
	BackendCDP        Backend = "cdp"
	BackendPlaywright Backend = "playwright"
)

// Source reaches a browser, afresh on each call.
type Source interface {
	// Open connects. ctx bounds the attempt and not the connection.
	Open(ctx context.Context) (*Browser, error)
	// String names the source for people, with tokens masked.
	String() string
}

// Browser is an open transport and what is known of its far end. Closing it ends a launched browser, and leaves
// any other as it was found.
type Browser struct {
	cdp.Transport
	Backend Backend
	Name    string // the executable or the endpoint that was reached, with tokens masked
	PID     int    // of a launched browser's first process, which leads its process group; otherwise 0
}
