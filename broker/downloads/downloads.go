// Package downloads tells each lease of its own downloads, and of no other's. Chrome tells every browser session that
// listens of every download, and names only its frame. So one session listens, finds the lease, and tells its clients.
//
// The browser's lock guards all state here. Methods expect it to be held, unless they take a context.
package downloads

import (
	"context"
	"encoding/json"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Store takes charge of a lease's files. Its methods are called without the browser's lock, but for Progress.
type Store interface {
	// Folder is where on the browser's host a context's downloads are staged, each named by its GUID. If it is empty,
	// they are denied.
	Folder(contextID string) string
	// DropFolder follows the disposal of a context that a client has closed.
	DropFolder(contextID string)
	// Locate returns the context in whose folder a download lies, if any.
	Locate(guid string) (contextID string)
	// Progress must not block. An error cancels the download.
	Progress(d Download) error
	// Finish is called when a download has ended, and before any client hears so. For a completed one it returns
	// the file's path on the worker's disk. After an error, clients hear that it was cancelled.
	Finish(ctx context.Context, d Download) (path string, err error)
}

// Download is one download of a lease.
type Download struct {
	URL               string
	GUID              string
	SuggestedFilename string
	ContextID         string
	Setting           Setting // of its context when it began
	Borrowed          bool    // it is in the owner's context, and goes where the owner's downloads go
	Size              int64   // as far as it is known
	Completed         bool
	File              string // where the browser says that it has put it
}

// Listener is a client's session.
type Listener interface {
	Emit(method string, params json.RawMessage)
}

// Setting is what a client asked for with setDownloadBehavior.
type Setting struct {
	Behavior string // empty until a client has asked
	Path     string // on the worker's disk
}

// Saves reports whether the client wants downloads at Path.
func (s Setting) Saves() bool { return s.Behavior == "allow" || s.Behavior == "allowAndName" }

// Check gives Chrome's errors.
func (s Setting) Check() error {
	switch {
	case !s.Saves() && s.Behavior != "deny" && s.Behavior != "default":
		return envelope.Errorf(envelope.CodeInvalidParams, "Invalid parameters: unknown behavior")
	case s.Saves() && s.Path == "":
		return envelope.Errorf(envelope.CodeInvalidParams, "downloadPath not provided")
	case len(s.Path) > lease.MaxDownloadPath:
		return envelope.Errorf(envelope.CodeInvalidParams, "downloadPath may be %d bytes long", lease.MaxDownloadPath)
	}
	return nil
}
