package evidence

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/internal/observe/activity"
)

// maxVideos is how many a lease keeps, of the contexts that began last.
const maxVideos = 32

// films are a lease's videos. One starts with the first frame after the last mark. A nil films records nothing.
type films struct {
	config    Config
	byContext bool // each context has its own
	folder    func() (string, error)

	mu      sync.Mutex
	videos  []*video
	growing map[int]*video // by context
	made    int
	err     error // why one could not start
}

func (f *films) show(page activity.Origin, jpeg []byte) {
	if f == nil || page.Number == 0 {
		return
	}
	if !f.byContext {
		page.Context = 0
	}
	dir, err := f.folder()
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.err = err
		return
	}
	if f.growing[page.Context] == nil {
		f.made++
		v := startVideo(f.config, page.Context, filepath.Join(dir, videoName(f.made)))
		f.growing[page.Context], f.videos = v, append(f.videos, v)
	}
	f.growing[page.Context].show(jpeg)
}

// videoName is that of the nth, from 1.
func videoName(n int) string {
	if n == 1 {
		return "video.webm"
	}
	return fmt.Sprintf("video-%d.webm", n)
}

// end lets the video of a context that has closed come to its end.
func (f *films) end(context int) {
	if f == nil {
		return
	}
	f.mu.Lock()
	if v := f.growing[context]; v != nil {
		delete(f.growing, context)
		v.end()
	}
	oldest := slices.IndexFunc(f.videos, func(v *video) bool { return f.growing[v.context] != v })
	var surplus []*video
	if len(f.videos) > maxVideos && oldest >= 0 {
		surplus = append(surplus, f.videos[oldest])
		f.videos = slices.Delete(f.videos, oldest, oldest+1)
	}
	f.mu.Unlock()
	closeVideos(surplus)
}

// take hands over a context's videos, which must then be closed, and why one may be missing.
func (f *films) take(context int) (taken []*video, err error) {
	if f == nil {
		return nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.videos = slices.DeleteFunc(f.videos, func(v *video) bool {
		if context != activity.AllContexts && v.context != context {
			return false
		}
		taken = append(taken, v)
		delete(f.growing, v.context)
		v.end()
		return true
	})
	return taken, f.err
}

// captures describes the videos as they lie in the folder.
func (f *films) captures() (all []Capture) {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, v := range f.videos {
		all = append(all, Capture{File: filepath.Base(v.path), Time: v.began})
	}
	return all
}

func closeVideos(videos []*video) {
	for _, v := range videos {
		v.close()
	}
}
