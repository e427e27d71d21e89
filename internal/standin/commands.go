package standin

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// Headless Chrome's own commands, and their options.
const (
	dumpDOM, screenshot, printToPDF = "--dump-dom", "--screenshot", "--print-to-pdf"
	timeLimit, virtualTime          = "--timeout", "--virtual-time-budget"
	noHeader, oldNoHeader, noTags   = "--no-pdf-header-footer", "--print-to-pdf-no-header", "--disable-pdf-tagging"
)

func (a arguments) has(command string) bool {
	_, given := a.commands[command]
	return given
}

func (a arguments) hasCommand() bool { return a.has(dumpDOM) || a.has(screenshot) || a.has(printToPDF) }

// runCommands loads the page, and writes what the commands ask for on this machine.
func (b *browser) runCommands(ctx context.Context, lease Lease) error {
	urls := b.args.startPages(b.request.Dir)
	if len(urls) != 1 {
		return errors.New("--dump-dom, --screenshot and --print-to-pdf take one URL")
	}
	leased, err := lease.Connect(ctx)
	if err != nil {
		return err
	}
	events := make(chan string, 16)
	conn := cdp.NewConn(cdp.Over(leased), new(sync.Mutex), func(m envelope.Message) {
		if m.Method == loaded || m.Method == budgetExpired {
			wait.Offer(events, m.Method)
		}
	})
	defer conn.Close(io.EOF)
	var ids struct{ TargetID, SessionID string }
	if err := conn.Call(ctx, "", "Target.createTarget", cdp.Params{"url": blankPage}, &ids); err != nil {
		return err
	}
	attach := cdp.Params{"targetId": ids.TargetID, "flatten": true}
	if err := conn.Call(ctx, "", "Target.attachToTarget", attach, &ids); err != nil {
		return err
	}
	page := cdp.Session{Conn: conn, ID: ids.SessionID}
	if err := b.load(ctx, page, urls[0], events); err != nil {
		return err
	}
	return errors.Join(b.dump(ctx, page), b.print(ctx, page), b.capture(ctx, page))
}

const loaded, budgetExpired = "Page.loadEventFired", "Emulation.virtualTimeBudgetExpired"

func (b *browser) load(ctx context.Context, page cdp.Session, url string, events <-chan string) error {
	limit, _ := strconv.Atoi(b.args.commands[timeLimit])
	budget, _ := strconv.Atoi(b.args.commands[virtualTime])
	loading, cancel := context.WithTimeout(ctx, cmp.Or(time.Duration(limit)*time.Millisecond, math.MaxInt64))
	defer cancel()
	defer context.AfterFunc(page.Conn.Context(), cancel)()
	b.paintBackground(page)
	page.Post("Page.enable", nil, nil)
	awaited := loaded
	if budget > 0 {
		page.Post("Emulation.setVirtualTimePolicy", cdp.Params{"policy": "pause"}, nil)
	}
	var navigation struct{ ErrorText string }
	failure := page.Call(loading, "Page.navigate", cdp.Params{"url": url}, &navigation)
	if failure != nil && loading.Err() == nil {
		return failure
	}
	if navigation.ErrorText != "" {
		return fmt.Errorf("cannot load the page: %s", navigation.ErrorText)
	}
	if budget > 0 {
		awaited = budgetExpired
		page.Post("Emulation.setVirtualTimePolicy", cdp.Params{
			"policy": "pauseIfNetworkFetchesPending", "budget": budget, "maxVirtualTimeTaskStarvationCount": 9999,
		}, nil)
	}
	for {
		select {
		case event := <-events:
			if event == awaited {
				return nil
			}
		case <-loading.Done():
			return page.Call(ctx, "Page.stopLoading", nil, nil)
		}
	}
}

// paintBackground applies --default-background-color, which is RRGGBB or RRGGBBAA.
func (b *browser) paintBackground(page cdp.Session) {
	for _, flag := range b.args.flags {
		digits, given := strings.CutPrefix(flag, "--default-background-color=")
		if c, err := hex.DecodeString(digits + "ff"); given && err == nil && len(c) >= 4 {
			color := cdp.Params{"r": c[0], "g": c[1], "b": c[2], "a": float64(c[3]) / 255}
			page.Post("Emulation.setDefaultBackgroundColorOverride", cdp.Params{"color": color}, nil)
		}
	}
}

func (b *browser) dump(ctx context.Context, page cdp.Session) error {
	if !b.args.has(dumpDOM) {
		return nil
	}
	const script = `(document.doctype ? new XMLSerializer().serializeToString(document.doctype) + "\n" : "") +
		document.documentElement.outerHTML`
	var reply struct{ Result struct{ Value string } }
	err := page.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": script}, &reply)
	if err == nil {
		b.order(order{Stdout: reply.Result.Value + "\n"})
	}
	return err
}

func (b *browser) print(ctx context.Context, page cdp.Session) error {
	if !b.args.has(printToPDF) {
		return nil
	}
	return b.save(ctx, page, cmp.Or(b.args.commands[printToPDF], "output.pdf"), "Page.printToPDF", cdp.Params{
		"displayHeaderFooter": !b.args.has(noHeader) && !b.args.has(oldNoHeader), "generateTaggedPDF": !b.args.has(noTags),
		"generateDocumentOutline": slices.Contains(b.args.flags, "--generate-pdf-document-outline"),
		"printBackground":         true, "preferCSSPageSize": true,
	})
}

func (b *browser) capture(ctx context.Context, page cdp.Session) error {
	if !b.args.has(screenshot) {
		return nil
	}
	path := cmp.Or(b.args.commands[screenshot], "screenshot.png")
	formats := map[string]string{".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}
	format := formats[strings.ToLower(filepath.Ext(path))]
	if format == "" {
		return fmt.Errorf("--screenshot=%s must end in .png, .jpg or .webp", path)
	}
	if launch, _ := (launchflags.Policy{}).Classify(b.args.flags); launch.Width > 0 { // the picture has the window's size
		size := cdp.Params{"width": launch.Width, "height": launch.Height, "deviceScaleFactor": 0, "mobile": false}
		page.Post("Emulation.setDeviceMetricsOverride", size, nil)
	}
	return b.save(ctx, page, path, "Page.captureScreenshot", cdp.Params{"format": format})
}

func (b *browser) save(ctx context.Context, page cdp.Session, path, method string, params cdp.Params) error {
	var reply struct{ Data []byte }
	if err := page.Call(ctx, method, params, &reply); err != nil {
		return err
	}
	if err := os.WriteFile(absolute(path, b.request.Dir), reply.Data, 0o666); err != nil {
		return err
	}
	b.order(order{Stderr: fmt.Sprintf("%d bytes written to file %s\n", len(reply.Data), path)})
	return nil
}
