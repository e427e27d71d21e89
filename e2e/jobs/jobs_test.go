// Package jobs_test checks a job from its start to its summary, with real runners.
package jobs_test

import (
	"image"
	_ "image/jpeg"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// secret is in every value that must not reach the disk.
const secret = "s3cret"

func newSite(t *testing.T) h.Site {
	routes := h.Routes{"/broken": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	})}
	routes["/missing.png"] = http.NotFoundHandler()
	for _, colour := range []string{"red", "lime", "blue"} {
		routes["/"+colour] = h.HTML("<!doctype html><body style='background:" + colour + "'>.")
	}
	return h.NewSite(t, routes)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	h.Check(t, err)
	return string(data)
}

func namesIn(dir string) (names []string) {
	for _, path := range h.Entries(dir) {
		names = append(names, filepath.Base(path))
	}
	return names
}

// logged lists the tests whose pages wrote to a folder's console.
func logged(t *testing.T, dir string) []string {
	t.Helper()
	return regexp.MustCompile(`inside-\w+`).FindAllString(read(t, dir, "console.log"), -1)
}

// pictured names the colour in the middle of each of a folder's screenshots.
func pictured(t *testing.T, dir string) (colours []string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*.jpg"))
	for _, path := range paths {
		picture, _, err := image.Decode(strings.NewReader(read(t, path)))
		h.Check(t, err)
		r, g, b, _ := picture.At(picture.Bounds().Dx()/2, picture.Bounds().Dy()/2).RGBA()
		colours = append(colours, colourOf(byte(r>>8), byte(g>>8), byte(b>>8)))
	}
	return colours
}

func colourOf(r, g, b byte) string {
	return map[[3]bool]string{{true, false, false}: "red", {false, true, false}: "lime",
		{false, false, true}: "blue"}[[3]bool{r > 128, g > 128, b > 128}]
}

// keepsNoSecret needs a folder that nobody writes to.
func keepsNoSecret(t *testing.T, dir string) {
	t.Helper()
	h.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			h.Omits(t, path, read(t, path), secret)
		}
		return err
	}))
}

// labelled finds a job, or nil.
func labelled(t *testing.T, b *h.Broker, name string) *pb.Job {
	t.Helper()
	list, err := pb.NewJobServiceClient(b.Conn).ListJobs(h.Context(t), &pb.ListJobsRequest{})
	h.Check(t, err)
	if i := slices.IndexFunc(list.GetJobs(), func(job *pb.Job) bool { return job.GetLabels()["job"] == name }); i >= 0 {
		return list.GetJobs()[i]
	}
	return nil
}

func awaitState(t *testing.T, b *h.Broker, name string, want pb.JobState) *pb.Job {
	t.Helper()
	h.UntilEqual(t, "the state of "+name, func() pb.JobState { return labelled(t, b, name).GetState() }, want)
	return labelled(t, b, name)
}

func evidenceOf(t *testing.T, b *h.Broker, job *pb.Job) []*pb.Evidence {
	t.Helper()
	list, err := pb.NewEvidenceServiceClient(b.Conn).ListEvidence(h.Context(t),
		&pb.ListEvidenceRequest{JobId: job.GetId()})
	h.Check(t, err)
	return list.GetEvidence()
}

// idle starts a job that prints its URL and then waits for a signal.
func idle(t *testing.T, b *h.Broker, name string, flags ...string) *h.Process {
	t.Helper()
	return b.Ctl(t, slices.Concat([]string{"run", "--job", name}, flags,
		[]string{"--", "sh", "-c", "echo $BROKER_CDP_URL; exec sleep 600"})...)
}

func urlOf(run *h.Process) string { return strings.TrimSpace(run.AwaitStdout(`ws://\S+\n`)) }

func mark(title, outcome string) h.P {
	return h.P{"brokerTest": h.P{"title": title, "outcome": outcome}}
}
