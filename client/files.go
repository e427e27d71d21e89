package client

import (
	"context"

	"github.com/browserbroker/browserbroker/client/internal/files"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// filesCompanion moves a lease's uploads and downloads.
type filesCompanion struct{ dir, downloadFolder string }

func (c filesCompanion) Ask(options *v1.LeaseOptions) {
	options.Files, options.DownloadFolder = true, c.downloadFolder
}

// Start listens even where the grant has no files, to hear why a download was cancelled.
func (c filesCompanion) Start(_ context.Context, lease *Lease) (Attendant, error) {
	return files.Start(files.Config{
		Dir: c.dir, DownloadFolder: c.downloadFolder, Warn: lease.warn,
		Keep: func(ctx context.Context, serve files.StreamFunc) error { return lease.KeepStream(ctx, serve) },
		Carry: func(ctx context.Context, serve func(files.Stream) error) {
			carry(ctx, lease, v1.LinkKind_LINK_KIND_FILES, serve)
		},
	}), nil
}
