package client

import (
	"context"
	"fmt"
	"os"

	"github.com/browserbroker/browserbroker/client/files"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/printable"
)

// filesCompanion moves a lease's uploads and downloads.
type filesCompanion struct {
	dir, downloadFolder string
	warn                func(string)
}

func (c filesCompanion) Ask(options *v1.LeaseOptions) {
	options.Files, options.DownloadFolder = true, c.downloadFolder
}

// Start listens even where the grant has no files, to hear why a download was cancelled.
func (c filesCompanion) Start(_ context.Context, lease *Lease) (Attendant, error) {
	if c.warn == nil {
		c.warn = func(text string) { fmt.Fprintln(os.Stderr, "browserbroker:", printable.Line(text)) }
	}
	keep := func(ctx context.Context, serve files.StreamFunc) error { return lease.KeepStream(ctx, serve) }
	return files.Start(files.Config{Keep: keep, Dir: c.dir, DownloadFolder: c.downloadFolder, Warn: c.warn}), nil
}
