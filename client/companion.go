package client

import (
	"context"
	"time"

	"github.com/browserbroker/browserbroker/client/internal/tunnel"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/fileagent"
)

// Companion is a feature that works on the worker's side for as long as a lease lives. One value may serve many
// leases at once.
type Companion interface {
	// Ask adds what the companion needs to the request for a lease.
	Ask(*v1.LeaseOptions)
	// Start is called with the grant, and Acquire waits for it; ctx is Acquire's. An error releases the lease.
	// A companion that the grant has no use for returns nil, nil.
	Start(ctx context.Context, lease *Lease) (Attendant, error)
}

// Attendant is a Companion at work for one lease. Lease.KeepStream gives it a stream that is reopened after a cut.
type Attendant interface {
	// Observe sees each command of each connection before it leaves. It is on the hot path, is called
	// concurrently, and must neither change nor keep command.
	Observe(command []byte)
	// Stop is called when the lease has ended, and returns when the attendant has cleaned up.
	Stop()
}

// filesCompanion moves a lease's uploads and downloads.
type filesCompanion struct {
	dir, downloadFolder string
	roots               []string
}

func (c filesCompanion) Ask(options *v1.LeaseOptions) {
	options.Files, options.DownloadFolder = true, c.downloadFolder
}

// Start listens even where the grant has no files, to hear why a download was cancelled.
func (c filesCompanion) Start(_ context.Context, lease *Lease) (Attendant, error) {
	return fileagent.Start(fileagent.Config{
		Dir: c.dir, DownloadFolder: c.downloadFolder, Warn: lease.warn, FileRoots: c.roots,
		Profile: lease.profile, LaunchFlags: lease.asked.GetLaunchFlags(),
		Keep: lease.keepFiles,
		Carry: func(ctx context.Context, serve func(fileagent.Stream) error) {
			carry(ctx, lease, v1.LinkKind_LINK_KIND_FILES, serve)
		},
	}), nil
}

func (l *Lease) keepFiles(ctx context.Context, serve func(fileagent.Stream) error) error {
	return l.KeepStream(ctx, func(ctx context.Context, service v1.LeaseServiceClient, key *v1.LeaseKey) error {
		stream, err := service.Files(ctx)
		if err != nil {
			return err
		}
		_ = stream.Send(&v1.FilesRequest{Message: &v1.FilesRequest_Lease{Lease: key}}) // Recv gets the cause
		return serve(stream)
	})
}

// tunnelCompanion gives one lease this machine's localhost.
type tunnelCompanion struct{ expose []string }

func (c tunnelCompanion) Ask(options *v1.LeaseOptions) {
	options.Tunnel = &v1.TunnelOptions{Expose: c.expose, Hosts: tunnel.OwnHosts()}
}

func (c tunnelCompanion) Start(_ context.Context, lease *Lease) (Attendant, error) {
	if !lease.Grant().GetCapabilities().GetTunnel() {
		return nil, nil
	}
	worker, err := tunnel.New(lease.asked, lease.warn)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	attendant := &tunnelAttendant{Worker: worker, cancel: cancel, stopped: make(chan struct{})}
	go func() {
		defer close(attendant.stopped)
		carry(ctx, lease, v1.LinkKind_LINK_KIND_TUNNEL, worker.Serve)
	}()
	return attendant, nil
}

type tunnelAttendant struct {
	*tunnel.Worker
	cancel  context.CancelFunc
	stopped chan struct{}
}

// lastBytes is how long a release waits for what pages send as they close.
const lastBytes = time.Second

func (a *tunnelAttendant) Stop() {
	defer time.AfterFunc(lastBytes, a.cancel).Stop()
	defer a.cancel()
	<-a.stopped
}
