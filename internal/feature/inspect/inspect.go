// Package inspect lets people look into running leases, take over their mouse and keyboard, and learn how they ended.
// It asks nothing of a browser until somebody looks.
package inspect

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// answerTime is how long a page may take before it is said not to answer.
const answerTime = 3 * time.Second

// Leases are those that run, and the last that have ended.
type Leases struct {
	ended      endedLeases
	recorderOf func(id string) *activity.Recorder
	byID       sync.Map // of *Lease or *Stills
}

// New takes the way to a lease's recorder, which is nil for a lease without one.
func New(recorderOf func(id string) *activity.Recorder) *Leases {
	return &Leases{recorderOf: recorderOf, ended: endedLeases{byKind: map[endKind][]*pb.EndedLease{}}}
}

// Feature lists each lease while it runs.
func (all *Leases) Feature() pool.Feature { return pool.Feature{Join: all.join} }

func (all *Leases) join(ctx context.Context, placed *pool.Lease) error {
	l := &Lease{Tenant: placed.Tenant, borrowed: placed.Options.Borrow, scope: placed.Scope}
	l.desk.viewers, l.desk.dialogs = map[string]*Viewer{}, map[string]*Dialog{}
	l.recorder = all.recorderOf(placed.ID)
	all.byID.Store(placed.ID, l)
	l.scope.Use(scope.Hooks{
		Observe:  map[string]scope.Rule{answerDialog: l.leaveDialogToPerson},
		Disposed: func() { all.byID.Delete(placed.ID) },
	})
	if l.recorder == nil && !placed.Browser.Launched() {
		return nil // nobody else watches it, so it can wait until a person takes over
	}
	return l.hearDialogs(ctx)
}

// get returns a lease that has not been disposed of, or nil.
func (all *Leases) get(id string) *Lease {
	found, _ := all.byID.Load(id)
	l, _ := found.(*Lease)
	return l
}

// Lease is one running lease.
type Lease struct {
	Tenant   string
	borrowed bool
	scope    scope.Access
	recorder *activity.Recorder // may be nil
	desk     desk
	hearing  sync.Once
}

// Err is how the lease has ended, if it has.
func (l *Lease) Err() error { return context.Cause(l.scope.Context()) }

// Page is an open page. Its title and URL are masked.
type Page struct {
	ID      string
	Number  int
	Title   string
	URL     string
	Active  bool
	Problem string
}

// Report is what a lease is doing.
type Report struct {
	activity.Log
	Open     []Page
	Recorded bool
}

func (l *Lease) active(pages []scope.Page) string {
	if l.recorder != nil {
		if id := l.recorder.Active(); slices.ContainsFunc(pages, func(p scope.Page) bool { return p.ID == id }) {
			return id
		}
	}
	return activity.Newest(pages)
}

// page returns the id of the page with a number or an id. An empty name means the active one.
func (l *Lease) page(name string) (string, error) {
	pages := l.scope.Pages()
	if len(pages) == 0 {
		return "", refuse.NoPage.Errorf("the lease has no page open")
	} else if name == "" {
		return l.active(pages), nil
	}
	for i, page := range pages {
		if name == page.ID || name == strconv.Itoa(i+1) {
			return page.ID, nil
		}
	}
	return "", refuse.NoPage.Errorf("the lease has no page %.64q: its pages are numbered from 1 to %d", name, len(pages))
}

// describe asks the browser and not the page, which may hang. Its events leave out some changes of title.
func (l *Lease) describe(ctx context.Context, page scope.Page) activity.Title {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	described := struct{ TargetInfo activity.Title }{activity.Title{URL: page.URL}}
	params := cdp.Params{"targetId": page.ID}
	_ = l.scope.Browser().Root().Call(ctx, "Target.getTargetInfo", params, &described) // it may have closed
	return described.TargetInfo
}

// Inspect reports the pages, and the last n console lines and requests.
func (l *Lease) Inspect(ctx context.Context, n int) Report {
	open := l.scope.Pages()
	report, titles, active := Report{Recorded: l.recorder != nil}, make([]activity.Title, len(open)), l.active(open)
	report.Open = make([]Page, len(open))
	var asking sync.WaitGroup
	for i, page := range open {
		asking.Go(func() { titles[i] = l.describe(ctx, page) })
		asking.Go(func() {
			report.Open[i] = Page{ID: page.ID, Number: i + 1, Active: page.ID == active, Problem: l.problem(ctx, page)}
		})
	}
	asking.Wait()
	if l.recorder != nil {
		report.Log = l.recorder.Latest(ctx, n, titles)
	} else {
		report.Log = l.recall(ctx, report.Open, n, titles)
	}
	for i, title := range report.Titles {
		report.Open[i].Title, report.Open[i].URL = title.Title, title.URL
	}
	return report
}

func (l *Lease) recall(ctx context.Context, pages []Page, n int, titles []activity.Title) activity.Log {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	var answering []activity.Origin
	for _, page := range pages {
		if page.Problem == "" {
			answering = append(answering, activity.Origin{Number: page.Number, ID: page.ID})
		}
	}
	return activity.Recall(ctx, l.scope, answering, n, titles)
}

// problem says why a page's picture may not be live, if it is not.
func (l *Lease) problem(ctx context.Context, page scope.Page) string {
	if l.dialog(page.ID) != nil {
		return "does not answer: a dialog holds it"
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	err := l.scope.Visit(ctx, page.ID, func(s cdp.Session) error {
		return s.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": "0"}, nil)
	})
	late := errors.Is(err, context.DeadlineExceeded)
	switch {
	case err != nil && page.Crashed:
		return "crashed"
	case late && l.scope.Browser().Silence() >= answerTime: // the pool asks a silent one sooner
		return "does not answer, and neither does its browser"
	case late:
		return "does not answer: a script, a dialog or a navigation holds it"
	}
	return ""
}

// Screenshot takes a picture of a page, named as for page.
func (l *Lease) Screenshot(ctx context.Context, name string, format screen.Format) ([]byte, error) {
	id, err := l.page(name)
	if err != nil {
		return nil, err
	}
	picture, err := screen.Capture(ctx, l.scope, id, format)
	if err != nil {
		return nil, refuse.NoPage.Errorf("cannot take a screenshot: %v", err)
	}
	return picture, nil
}

// Thumbnail is a small JPEG of the active page. There is none of a page that has a problem or draws nothing.
func (l *Lease) Thumbnail(ctx context.Context, width int) (page Page, jpeg []byte) {
	open := l.scope.Pages()
	page.ID = l.active(open)
	i := slices.IndexFunc(open, func(p scope.Page) bool { return p.ID == page.ID })
	if i < 0 {
		return page, nil
	}
	title := l.describe(ctx, open[i]).Masked(l.recorder)
	page.Title, page.URL, page.Problem = shown(title.Title), shown(title.URL), l.problem(ctx, open[i])
	if page.Problem != "" {
		return page, nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	jpeg, _ = screen.Thumbnail(ctx, l.scope, page.ID, width)
	return page, jpeg
}
