package evidence

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
)

// maxContexts is how many of a lease's contexts are stored, if no test has claimed them.
const maxContexts = 32

// part is what becomes one piece of evidence: a test's attempt, a context, or a whole lease.
type part struct {
	Manifest
	log             activity.Log
	pictures        []picture
	droppedPictures int
	videos          []*video
	videoErr        error
}

// firstTime is when a part began, which a client may have said.
func (p *part) firstTime(said *timestamppb.Timestamp) time.Time {
	if said != nil {
		return said.AsTime()
	}
	var times []time.Time
	for _, line := range slices.Concat(p.log.Events, p.log.Console) {
		if line.Page.Context != 0 {
			times = append(times, line.Time)
		}
	}
	for _, request := range p.log.Requests {
		times = append(times, request.Time)
	}
	return slices.MinFunc(append(times, time.Now()), time.Time.Compare)
}

// byContext splits what no test has claimed. Contexts that logged errors come first, and then the latest. marked says
// that tests have taken their parts, so that an idle page or nothing at all may be left.
func (p *part) byContext(marked bool) []*part {
	var parts []*part
	seen := map[int]bool{}
	for _, page := range slices.Backward(p.log.Pages) {
		if seen[page.Context] {
			continue
		}
		seen[page.Context] = true
		one := p.of(page.Context)
		shows := slices.ContainsFunc(one.log.Pages, func(page activity.Page) bool { return !activity.Blank(page.URL) })
		if len(one.log.Console)+len(one.log.Requests) > 0 || shows && !marked {
			parts = append(parts, one)
		}
	}
	if !marked && len(parts) < 2 || len(parts) == 0 && p.Reason != lease.Released {
		return []*part{p}
	}
	slices.SortStableFunc(parts, func(a, b *part) int { return min(len(b.PageError), 1) - min(len(a.PageError), 1) })
	if len(parts) > maxContexts {
		parts[0].note("the lease had %d more contexts, which are not kept", len(parts)-maxContexts)
		parts = parts[:maxContexts]
	}
	for i := 1; i < len(parts); i++ {
		parts[i].ID = fmt.Sprint(p.ID, "-", i+1)
	}
	return parts
}

func (p *part) of(context int) *part {
	one := *p
	one.Notes, one.log = slices.Clone(p.Notes), p.log.Of(context)
	one.Started, one.PageError = one.firstTime(nil), one.log.LikelyCause()
	one.pictures = slices.DeleteFunc(slices.Clone(p.pictures), func(p picture) bool { return !p.page.In(context) })
	one.videos = slices.DeleteFunc(slices.Clone(p.videos), func(v *video) bool { return v.context != context })
	return &one
}

// write writes all but the videos and the manifest, which it completes.
func (p *part) write(dir string) error {
	p.noteLosses()
	p.PageError = p.log.LikelyCause()
	for _, page := range p.log.Pages {
		if !activity.Blank(page.URL) {
			p.PageURL = fmt.Sprintf("%.300s", page.URL)
		}
	}
	return errors.Join(writeLog(dir, p.log, p.Browser), p.writePictures(dir))
}

func (p *part) noteLosses() {
	lost := p.log.Lost
	kinds := []string{"console lines", "events", "requests", "screenshots"}
	for i, count := range []int{lost.Console, lost.Events, lost.Requests, p.droppedPictures} {
		if count > 0 {
			p.note("the lease's oldest %d %s made room for newer ones", count, kinds[i])
		}
	}
	if lost.Passwords > 0 {
		p.note("password fields held too many values, and %d are not masked", lost.Passwords)
	}
	if lost.Messages > 0 {
		p.note("%d messages of the browser's came too fast to be recorded", lost.Messages)
	}
}

func (p *part) writePictures(dir string) error {
	slices.SortFunc(p.pictures, func(a, b picture) int { return a.page.Number - b.page.Number })
	for _, taken := range p.pictures {
		if taken.err != nil {
			p.note("page %d has no screenshot: %v", taken.page.Number, taken.err)
			continue
		}
		shot := Capture{File: pageName(taken.page) + ".jpg", Page: taken.page.Number, Time: taken.time}
		if i := slices.IndexFunc(p.log.Pages, func(page activity.Page) bool { return page.Origin == taken.page }); i >= 0 {
			shot.URL = p.log.Pages[i].URL
		}
		if err := writeBytes(dir, shot.File, taken.jpeg); err != nil {
			return err
		}
		p.Screenshots = append(p.Screenshots, shot)
	}
	return nil
}

// writeVideos notes what went wrong, and returns that too.
func (p *part) writeVideos(dir string) (problems error) {
	if p.videoErr != nil {
		p.note("a video is missing: %s", plainCause(p.videoErr))
	} else if p.Options.Video && len(p.videos) == 0 {
		p.note("there is no video: no page drew anything, or it made room for newer ones")
	}
	for i, v := range p.videos {
		name := videoName(i + 1)
		p.Videos = append(p.Videos, Capture{File: name, Time: v.began})
		if problem := v.finish(filepath.Join(dir, name)); problem != nil {
			p.note("%v", problem)
			problems = errors.Join(problems, problem)
		}
	}
	return errors.Join(problems, p.videoErr)
}
