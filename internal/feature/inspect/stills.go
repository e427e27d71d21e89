package inspect

import (
	"context"
	"errors"

	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Visible is a running lease that people can look at.
type Visible interface {
	// Inspect reports the pages, and the last n console lines and requests.
	Inspect(ctx context.Context, n int) Report
	// Screenshot takes a picture of a page, which is named by its number or its id. No name means the active one.
	Screenshot(ctx context.Context, page string, format screen.Format) ([]byte, error)
	// Thumbnail is a JPEG of the active page, or nil.
	Thumbnail(ctx context.Context, width int) (Page, []byte)
}

// Stills is a lease whose browser speaks no CDP. People see the window that its client is using, and cannot take over.
type Stills struct {
	ctx    context.Context // ends with the lease
	camera screen.Camera
}

// Show lists such a lease until ctx ends. camera may be nil.
func (all *Leases) Show(ctx context.Context, id string, camera screen.Camera) {
	if camera == nil {
		camera = func(context.Context) (screen.Still, error) {
			return screen.Still{}, errors.New("cannot be seen: its browser speaks no CDP")
		}
	}
	all.byID.Store(id, &Stills{ctx, camera})
	context.AfterFunc(ctx, func() { all.byID.Delete(id) })
}

// onlyPage is the id of the window.
const onlyPage = "window"

func (s *Stills) look(ctx context.Context) (Page, screen.Still) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	still, err := s.camera(ctx)
	title := activity.Title{Title: still.Title, URL: still.URL}.Masked(nil)
	page := Page{ID: onlyPage, Number: 1, Active: true, Title: shown(title.Title), URL: shown(title.URL)}
	if err != nil {
		page.Problem = shown(err.Error())
	}
	return page, still
}

// Inspect implements Visible.
func (s *Stills) Inspect(ctx context.Context, _ int) Report {
	page, _ := s.look(ctx)
	return Report{Open: []Page{page}}
}

// Screenshot implements Visible.
func (s *Stills) Screenshot(ctx context.Context, name string, format screen.Format) ([]byte, error) {
	if name != "" && name != "1" && name != onlyPage {
		return nil, refuse.NoPage.Errorf("this lease shows only the window that its client is using, as page 1")
	}
	page, still := s.look(ctx)
	if page.Problem != "" {
		return nil, refuse.NoPage.Errorf("the page %s", page.Problem)
	}
	return still.In(format)
}

// Thumbnail implements Visible.
func (s *Stills) Thumbnail(ctx context.Context, _ int) (Page, []byte) {
	page, still := s.look(ctx)
	jpeg, _ := still.In(screen.JPEG) // the page has the problem
	return page, jpeg
}

// Follow tells of a new picture now and then, until tell fails, or ctx or the lease ends.
func (s *Stills) Follow(ctx context.Context, tell func(News) error) {
	for more := true; more && s.ctx.Err() == nil; more = wait.For(ctx, viewBeat) {
		_, jpeg := s.Thumbnail(ctx, viewWidth)
		if tell(News{Page: onlyPage, JPEG: jpeg}) != nil {
			return
		}
	}
}

// Visible finds a lease of any kind that the gate has let the caller see.
func (s Service) Visible(id string) (Visible, error) {
	found, _ := s.all.byID.Load(id)
	if stills, ok := found.(*Stills); ok {
		return stills, nil
	}
	return s.Running(id)
}
