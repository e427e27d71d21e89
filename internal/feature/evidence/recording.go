package evidence

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
)

const (
	// A lease keeps the pictures of the pages that closed last.
	maxPictures     = 32
	maxPictureBytes = 16 << 20
	picturesAtOnce  = 4
	// lastWordTime bounds the wait for bodies and cookies, which a page that hangs never gives.
	lastWordTime = 3 * time.Second
	// doubtfulTime bounds the wait for a page that may have nothing to draw, which holds up its client.
	doubtfulTime = 1500 * time.Millisecond
)

// recording is one lease's evidence in the making.
type recording struct {
	config   Config
	scope    *scope.Scope
	recorder *activity.Recorder
	video    *video // may be nil
	manifest Manifest

	closing  sync.RWMutex // read-locked while pages are being closed, so that the end waits for their pictures
	mu       sync.Mutex
	pictures []picture
	dropped  int
}

// picture is the last look at a page, or why there was none.
type picture struct {
	page int
	time time.Time
	jpeg []byte
	err  error
}

// wanted reports whether the evidence may still be kept.
func (r *recording) wanted() bool {
	end, ended := r.scope.Ending()
	options := r.manifest.Options
	return !ended || end.Reason != lease.Released || options.Mode == lease.Always || options.AwaitExitCode
}

func (r *recording) beforeClose(ctx context.Context, closing scope.Closing) {
	if !r.wanted() || r.scope.Browser().Context().Err() != nil {
		return
	}
	r.closing.RLock()
	defer r.closing.RUnlock()
	active := r.recorder.Active()
	pages := slices.DeleteFunc(r.scope.Pages(), func(p scope.Page) bool { return !slices.Contains(closing.Pages, p.ID) })
	var takers errgroup.Group
	takers.SetLimit(picturesAtOnce)
	for _, page := range slices.Backward(pages[max(0, len(pages)-maxPictures):]) {
		takers.Go(func() error {
			r.scope.Contain(func() { r.lookLast(ctx, page, page.ID == active) })
			return nil
		})
	}
	_ = takers.Wait()
}

func (r *recording) lookLast(ctx context.Context, page scope.Page, active bool) {
	p := picture{time: time.Now()}
	var reading sync.WaitGroup
	reading.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, lastWordTime)
		defer cancel()
		p.page = r.recorder.Closing(ctx, page.ID)
	})
	// A crashed page may have been reloaded, and a blank one that is in use written to. If not, they never draw.
	if blank := activity.Blank(page.URL); active || !blank {
		taking := ctx
		if blank || page.Crashed {
			var cancel context.CancelFunc
			taking, cancel = context.WithTimeoutCause(ctx, doubtfulTime, screen.ErrNoPicture)
			defer cancel()
		}
		p.jpeg, p.err = screen.Capture(taking, r.scope, page.ID, screen.JPEG)
		if p.err != nil && page.Crashed {
			p.err = errors.New("it has crashed")
		}
	}
	reading.Wait()
	if p.page == 0 || p.jpeg == nil && p.err == nil {
		return
	}
	r.keep(p)
	if active && r.video != nil && p.jpeg != nil {
		r.video.show(p.jpeg) // the page may close before the screencast has reached it
	}
}

func (r *recording) keep(p picture) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.pictures, func(old picture) bool { return old.page == p.page }); i >= 0 && p.err != nil {
		return
	} else if i >= 0 {
		r.pictures = slices.Delete(r.pictures, i, i+1)
	}
	r.pictures = append(r.pictures, p)
	bytes := 0
	for i, p := range slices.Backward(r.pictures) {
		bytes += len(p.jpeg)
		if i < len(r.pictures)-1 && (bytes > maxPictureBytes || len(r.pictures)-i > maxPictures) {
			r.pictures, r.dropped = slices.Delete(r.pictures, 0, i+1), r.dropped+i+1
			return
		}
	}
}

// save follows the lease's end.
func (r *recording) save() error {
	if !r.wanted() {
		return nil
	}
	r.closing.Lock()
	defer r.closing.Unlock()
	end, _ := r.scope.Ending()
	m := &r.manifest
	m.Ended, m.Reason, m.Message = time.Now(), end.Reason, end.Message
	r.recorder.Note("ended", string(end.Reason)+": "+end.Message)
	log := r.recorder.Log(context.Background())
	r.noteLosses(log.Lost)
	if end.Reason == lease.BrowserLost {
		r.note("the pages that were open have no screenshot, since the browser was lost")
	}
	return r.config.Store.save(m, func(dir string) error {
		err := errors.Join(
			writeFile(dir, "console.log", func(w io.Writer) error { return writeLines(w, log.Console) }),
			writeFile(dir, "events.log", func(w io.Writer) error { return writeLines(w, log.Events) }),
			writeFile(dir, "network.har", func(w io.Writer) error { return writeHAR(w, log, m.Browser) }),
			r.writePictures(dir, log.Pages),
		)
		if err == nil && r.video != nil {
			if problem := r.video.finish(filepath.Join(dir, videoName)); problem != nil {
				r.config.Log.Warn("a lease's video is missing or cut short", "lease", m.ID, "error", problem)
				r.note("%v", problem)
			}
		}
		return err
	})
}

func (r *recording) note(format string, args ...any) {
	r.manifest.Notes = append(r.manifest.Notes, fmt.Sprintf(format, args...))
}

func (r *recording) noteLosses(lost activity.Lost) {
	for _, loss := range []struct {
		count int
		what  string
	}{{lost.Console, "console lines"}, {lost.Events, "events"}, {lost.Requests, "requests"}, {r.dropped, "screenshots"}} {
		if loss.count > 0 {
			r.note("the oldest %d %s made room for newer ones", loss.count, loss.what)
		}
	}
	if lost.Passwords > 0 {
		r.note("password fields held too many values, and %d are not masked", lost.Passwords)
	}
	if lost.Messages > 0 {
		r.note("%d messages of the browser's came too fast to be recorded", lost.Messages)
	}
}

func (r *recording) writePictures(dir string, pages []activity.Page) error {
	slices.SortFunc(r.pictures, func(a, b picture) int { return a.page - b.page })
	for _, p := range r.pictures {
		if p.err != nil {
			r.note("page %d has no screenshot: %v", p.page, p.err)
			continue
		}
		shot := Screenshot{File: fmt.Sprintf("page-%d.jpg", p.page), Page: p.page, Time: p.time}
		if i := slices.IndexFunc(pages, func(page activity.Page) bool { return page.Number == p.page }); i >= 0 {
			shot.URL = pages[i].URL
		}
		if err := os.WriteFile(filepath.Join(dir, shot.File), p.jpeg, 0o600); err != nil {
			return err
		}
		r.manifest.Screenshots = append(r.manifest.Screenshots, shot)
	}
	return nil
}

func writeFile(dir, name string, write func(io.Writer) error) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, file.Close())
}

func (r *recording) close() {
	if r.video != nil {
		r.video.close()
	}
	r.recorder.Close()
}

const timeLayout = "2006-01-02T15:04:05.000Z"

// writeLines writes a log that is safe to print. A message's further lines are indented, so none can pass for an entry.
func writeLines(w io.Writer, lines []activity.Line) error {
	for _, line := range lines {
		rows := strings.Split(line.Text, "\n")
		if line.Source != "" {
			rows[0] += "  (" + line.Source + ")"
		}
		for i, row := range rows {
			rows[i] = printable.Line(row)
		}
		head := fmt.Sprintf("%s %s %s", line.Time.UTC().Format(timeLayout), pageName(line.Page), line.Kind)
		if _, err := fmt.Fprintln(w, strings.TrimSpace(head+" "+strings.Join(rows, "\n    "))); err != nil {
			return err
		}
	}
	return nil
}

func pageName(page activity.Origin) string {
	if page.Number == 0 {
		return "lease"
	}
	return fmt.Sprint("page-", page.Number)
}
