package standin

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// releaseTimeout bounds the wait for the broker to confirm a release.
const releaseTimeout = 30 * time.Second

// browser is the host's side of one stand-in.
type browser struct {
	Config
	request request
	args    arguments
	pipes   []*os.File // commands and replies, if it has them
	orders  *gob.Encoder
}

// serve ends ctx when the stand-in ends, however it does.
func (h *Host) serve(ctx context.Context, conn *net.UnixConn) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	defer conn.Close()
	context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })

	pipes, err := receivePipes(conn)
	for _, pipe := range pipes {
		defer pipe.Close()
	}
	b := &browser{Config: h.config, pipes: pipes, orders: gob.NewEncoder(conn)}
	if err != nil || gob.NewDecoder(conn).Decode(&b.request) != nil {
		return // the stand-in has gone, or has said itself what is wrong
	}
	watching.Go(func() {
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	})

	b.args = parseArguments(b.request.Args)
	switch {
	case slices.Contains(driverNames, b.request.Name) && b.Disk == "":
		err = b.runDriver(ctx)
	case b.args.query != "":
		err = b.printVersion(ctx)
	default:
		h.asked.Store(true)
		err = b.run(ctx)
	}
	if err != nil {
		b.order(order{Stderr: errorLine(errors.New(printable.Line(err.Error()))), Exit: true, Code: 1})
	} else {
		b.order(order{Exit: true})
	}
}

// order ignores errors, since serve notices when the stand-in has gone.
func (b *browser) order(o order) { _ = b.orders.Encode(o) }

// report passes an error on to the user, who may never see the stand-in's output.
func (b *browser) report(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		b.Notice(err.Error())
	}
	return err
}

func (b *browser) printVersion(ctx context.Context) error {
	number, err := b.Version(ctx, b.args.kind(b.request.Name))
	if err != nil {
		return err
	}
	if b.args.query == "--version" {
		number = "Chromium " + number
	}
	b.order(order{Stdout: printable.Line(number) + "\n"})
	return nil
}

// run holds a lease until it or the stand-in ends, and returns nil after a clean end.
func (b *browser) run(ctx context.Context) error {
	launch, err := b.plan()
	if err != nil {
		return b.report(ctx, err)
	}
	if !b.args.headless && b.Disk == "" && (b.args.forPerson || b.request.Debugging || b.Attended) {
		return b.report(ctx, b.runLocally(launch.Kind, errors.New("a person must see its window")))
	}
	lease, err := b.Acquire(ctx, launch)
	if b.onlyLocal(launch, err) {
		return b.report(ctx, b.runLocally(launch.Kind, err))
	} else if err != nil {
		return b.report(ctx, fmt.Errorf("no lease: %w", err))
	}
	windowless := launch.ProfileFolder != "" || strings.Contains(lease.Grant().GetBrowser().GetUserAgent(), "Headless")
	if !b.args.headless && b.Disk == "" && windowless {
		b.Notice("a client asked for a browser with a window, and gets a headless one")
	}

	ctx, stop := context.WithCancel(ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	if b.args.hasCommand() {
		err = b.runCommands(ctx, lease)
	} else if err = b.open(ctx, lease, &serving, stop); err == nil {
		select {
		case <-ctx.Done():
		case <-lease.Done():
		}
	} else if ctx.Err() != nil || lease.Err() != nil {
		err = nil // the lease's end tells more
	}
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout+lease.SaveTime())
	defer cancel()
	return errors.Join(b.report(ctx, err), lease.Release(releasing))
}

// plan refuses what would fail, before a lease is taken for it.
func (b *browser) plan() (launch Launch, err error) {
	if b.args.pipe && len(b.pipes) != 2 {
		return launch, errors.New("the client's pipes did not arrive: brokerctl may be out of file descriptors")
	}
	if err := b.checkDisk(); err != nil {
		return launch, err
	}
	launch = Launch{
		Worker: b.request.Worker, Pipe: b.args.pipe,
		Flags: b.args.leaseFlags(b.request.Dir), Dir: b.request.Dir, TimeZone: b.request.TimeZone,
		Language: b.request.Language, Kind: b.args.kind(b.request.Name),
	}
	if !b.Borrow && !b.args.choosesProxy() {
		launch.Flags = append(launch.Flags, b.request.Proxy...)
	}
	if err := checkPort(b.args.port); err != nil || b.args.dataDir == "" {
		return launch, err
	}
	b.args.dataDir = absolute(b.args.dataDir, b.request.Dir)
	wanted, err := readPreferences(b.args.dataDir)
	if errors.Is(err, smallfile.ErrTooLarge) {
		return launch, err
	}
	launch.DownloadFolder = wanted.downloadFolder
	if b.Borrow {
		return launch, nil // the owner's profile takes the folder's place
	}
	launch.Exclusive = isLighthouses(b.args.dataDir)
	if !isClientsOwn(b.args.dataDir) || len(wanted.others) > 0 {
		launch.ProfileFolder, launch.Throwaway = b.args.dataDir, isClientsOwn(b.args.dataDir)
		return launch, nil // Chrome bears damaged preferences
	}
	return launch, err
}

// checkDisk refuses what would have the Host open a file or a port for a driver's client.
func (b *browser) checkDisk() error {
	switch {
	case b.Disk == "":
		return nil
	case b.args.port != "" || b.args.hasCommand():
		return errors.New("a driver's browser can neither open a debugging port nor run commands such as --dump-dom")
	case b.args.dataDir != "" && !confine.Within(absolute(b.args.dataDir, b.request.Dir), b.Disk):
		return errors.New("--user-data-dir names a folder of the broker's host: leave it out")
	}
	return nil
}

// onlyLocal reports whether the broker has refused something that is in the launch itself.
func (b *browser) onlyLocal(launch Launch, refusal error) bool {
	if b.Borrow || b.Disk != "" || !errors.Is(refusal, refuse.NotAllowed) && !errors.Is(refusal, refuse.Unsupported) {
		return false
	}
	needs, err := launchflags.Policy{}.Classify(launch.Flags)
	return err != nil || len(needs.Own) > 0 || launch.ProfileFolder != "" || launch.Exclusive
}

// runLocally has the stand-in become this machine's own browser.
func (b *browser) runLocally(kind string, why error) error {
	own := builds.Installed()
	if !b.args.headless {
		own, kind = slices.DeleteFunc(own, func(build builds.Build) bool { return build.Shell }), builds.Chrome
	}
	if len(own) == 0 {
		return fmt.Errorf("a launch needs a browser on this machine, which has none "+
			"(`npx playwright install chromium` gets one): %w", why)
	}
	path := own[builds.Choose(own, kind, "")].Path
	notice := fmt.Sprintf("a launch runs on this machine's %s, and not on the broker: %v", path, why)
	b.Notice(notice)
	b.Missed(notice)
	b.order(order{Become: path})
	return nil
}

// open makes the first pages, and then lets clients in until ctx ends. It calls left when the pipe's client has.
func (b *browser) open(ctx context.Context, lease Lease, serving *sync.WaitGroup, left func()) error {
	endpoint := lease.Endpoint()
	if err := b.openPages(ctx, endpoint, lease.Grant().GetReused()); err != nil {
		return fmt.Errorf("opening the first page: %w", err)
	}
	if b.args.port != "" {
		if err := b.servePort(ctx, endpoint, serving); err != nil {
			return err
		}
	}
	if !b.args.pipe {
		return nil
	}
	conn, err := lease.Connect(ctx)
	if err != nil {
		return err
	}
	serving.Go(func() {
		defer left() // Chrome, too, exits when its pipe closes
		if err := devtools.ServePipe(ctx, conn, b.pipes[0], b.pipes[1]); errors.Is(err, refuse.ConnectionClosed) {
			_ = b.report(ctx, err)
		}
	})
	return nil
}

// openPages adds no blank page to a reused context that has a page, or they would pile up.
func (b *browser) openPages(ctx context.Context, endpoint devtools.Endpoint, reused bool) error {
	if reused && !b.args.opensSite() {
		type target struct{ Type string }
		var found struct{ TargetInfos []target }
		err := endpoint.Call(ctx, "Target.getTargets", map[string]any{}, &found)
		if err != nil || slices.Contains(found.TargetInfos, target{"page"}) {
			return err
		}
	}
	for _, url := range b.args.startPages(b.request.Dir) {
		if err := endpoint.Call(ctx, "Target.createTarget", map[string]any{"url": url}, nil); err != nil {
			return err
		}
	}
	return nil
}
