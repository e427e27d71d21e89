package fileagent_test

import (
	"context"
	"encoding/json"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/fileagent"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// broker asks a worker for whatever the test likes.
type broker struct {
	pb.UnimplementedLeaseServiceServer
	*fileagent.Agent
	tasks   chan *pb.FileTask
	streams chan stream
	lastID  uint64
}

type stream struct {
	pb.LeaseService_FilesServer
	done chan struct{}
}

func (s stream) Send(part *pb.FilePart) error {
	return s.LeaseService_FilesServer.Send(&pb.FilesResponse{Message: &pb.FilesResponse_Part{Part: part}})
}

func (s stream) Recv() (*pb.FilePart, error) {
	request, err := s.LeaseService_FilesServer.Recv()
	return request.GetPart(), err
}

func (b *broker) Files(s pb.LeaseService_FilesServer) error {
	_, _ = s.Recv()
	if purpose, _ := s.Recv(); purpose.GetListen() == nil {
		done := make(chan struct{})
		b.streams <- stream{s, done}
		<-done
		return nil
	}
	for task := range b.tasks {
		_ = s.Send(&pb.FilesResponse{Message: &pb.FilesResponse_Task{Task: task}})
	}
	return nil
}

func start(t *testing.T, dir string) *broker {
	b := &broker{tasks: make(chan *pb.FileTask), streams: make(chan stream)}
	listener, server := bufconn.Listen(1<<20), grpc.NewServer()
	pb.RegisterLeaseServiceServer(server, b)
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient("passthrough:///", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	check(t, err)
	b.Agent = fileagent.Start(fileagent.Config{
		Dir: dir, Warn: func(string) {},
		Keep: func(ctx context.Context, serve func(fileagent.Stream) error) error {
			stream, err := pb.NewLeaseServiceClient(conn).Files(ctx)
			if err != nil {
				return err
			}
			_ = stream.Send(&pb.FilesRequest{})
			return serve(stream)
		},
		Carry: func(ctx context.Context, serve func(fileagent.Stream) error) {
			if stream, err := pb.NewLeaseServiceClient(conn).Files(ctx); err == nil {
				_ = stream.Send(&pb.FilesRequest{})
				_ = serve(stream)
			}
		},
	})
	t.Cleanup(func() {
		close(b.tasks)
		b.Stop()
		conn.Close()
		server.Stop()
	})
	return b
}

func (b *broker) ask(task *pb.FileTask) stream {
	b.lastID++
	task.Id = b.lastID
	b.tasks <- task
	return <-b.streams
}

// read returns each entry's path, and its content.
func (b *broker) read(path string) (string, error) {
	s := b.ask(&pb.FileTask{Kind: &pb.FileTask_UploadPath{UploadPath: path}})
	defer close(s.done)
	var got strings.Builder
	for from := filestream.NewReceiver(s); ; {
		entry, err := from.Next()
		if entry == nil {
			return got.String(), err
		}
		got.WriteString("[" + string(entry.GetPath()) + "]")
		if err := from.Content(&got); err != nil {
			return "", err
		}
	}
}

func (b *broker) write(folder string, names ...string) (err error) {
	s := b.ask(&pb.FileTask{Kind: &pb.FileTask_DownloadFolder{DownloadFolder: folder}})
	defer close(s.done)
	to := filestream.NewSender(s)
	for _, name := range names {
		if err := to.Add(&pb.FileEntry{Path: []byte(name)}, strings.NewReader("written")); err != nil {
			return err
		}
	}
	_, err = to.Finish()
	return err
}

type params = map[string]any

func (b *broker) client(method string, p params) {
	command, _ := json.Marshal(params{"id": 1, "method": method, "params": p})
	b.Observe(command)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newDisk has links from named/ to what lies beside it.
func newDisk(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.MkdirAll(dir+"/named/sub", 0o755))
	for _, name := range []string{"secret", "dropped", "named/sub/file"} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte("text"), 0o644))
	}
	check(t, os.Symlink("../secret", dir+"/named/link"))
	check(t, os.Symlink("..", dir+"/named/up"))
	return dir
}

func TestReadsOnlyWhatItsClientNamed(t *testing.T) {
	dir := newDisk(t)
	b := start(t, dir)
	b.client("DOM.setFileInputFiles", params{"files": []string{"named", ""}})
	b.client("Input.dispatchDragEvent", params{"data": params{"files": []string{dir + "/dropped"}}})
	b.client("Runtime.evaluate", params{"files": []string{"secret"}})
	b.client("DOM.setFileInputFiles", params{"Files": []string{"secret"}, "other": params{"files": []string{"secret"}}})
	b.client("Browser.setDownloadBehavior", params{"behavior": "allow", "downloadPath": dir})

	for path, want := range map[string]string{
		"named": "[named][named/sub][named/sub/file]text", dir + "/dropped": "[dropped]text",
	} {
		if got, err := b.read(path); got != want || err != nil {
			t.Errorf("%s gave %q and %v, want %q", path, got, err, want)
		}
	}
	for _, path := range []string{"secret", dir + "/secret", "named/../secret", "named/link", "named/up", "", ".", dir} {
		if got, err := b.read(path); got != "" || err == nil || !strings.Contains(err.Error(), "has not named") {
			t.Errorf("%q gave %q and %v, want a refusal", path, got, err)
		}
	}
}

func TestWritesOnlyWhereItsClientAsked(t *testing.T) {
	const guid = "0a1b2c3d-0000-4000-8000-000000000000"
	dir := newDisk(t)
	b := start(t, dir)
	b.client("Page.setDownloadBehavior", params{"behavior": "allow", "downloadPath": "named"})
	b.client("Browser.setDownloadBehavior", params{"behavior": "allowAndName", "downloadPath": "guids"})
	b.client("Browser.setDownloadBehavior", params{"behavior": "deny", "downloadPath": "denied"})
	b.client("Browser.setDownloadBehavior", params{"behavior": "allow", "downloadPath": ""})
	b.client("DOM.setFileInputFiles", params{"files": []string{"uploaded"}})

	for _, c := range [][]string{
		{dir, "x"}, {"", "x"}, {"denied", "x"}, {"uploaded", "x"}, {"named/sub", "x"}, {"named/..", "x"}, {"guids", "x"},
		{"named", "../x"}, {"named", "sub/x"}, {"named", "up/x"}, {"named", dir + "/x"}, {"named", ".bashrc"},
		{"named", ".."}, {"named", ""}, {"named", "sub"}, {"named", "x\x00"}, {"named", "x", "y"}, {"named"},
	} {
		if b.write(c[0], c[1:]...) == nil {
			t.Errorf("%q was accepted", c)
		}
	}
	check(t, b.write("guids", guid))
	check(t, b.write("named", "link")) // replaces the link, and not its target

	var written []string
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(filepath.Join(dir, name)); entry.Type().IsRegular() && string(text) != "text" {
			written = append(written, name)
		}
		return err
	}))
	if want := []string{"guids/" + guid, "named/link"}; !slices.Equal(written, want) {
		t.Errorf("the worker wrote %q, want %q", written, want)
	}
}

func BenchmarkObserve(b *testing.B) {
	var agent fileagent.Agent
	command := []byte(`{"id":7,"method":"Runtime.evaluate","params":{"expression":"` + strings.Repeat("f(d);", 40) + `"}}`)
	b.ReportAllocs()
	for b.Loop() {
		agent.Observe(command)
	}
}

func TestAnExtensionIsReadThroughItsLinks(t *testing.T) {
	dir := t.TempDir()
	check(t, os.MkdirAll(dir+"/shared/lib", 0o755))
	check(t, os.Mkdir(dir+"/extension", 0o755))
	check(t, os.WriteFile(dir+"/shared/lib/a.js", []byte("script"), 0o644))
	for name, target := range map[string]string{"b.js": "../shared/lib/a.js", "lib": "../shared/lib", "loop": ".",
		"lost": "missing"} {
		check(t, os.Symlink(target, dir+"/extension/"+name))
	}
	b := start(t, dir)
	b.client("Extensions.loadUnpacked", params{"path": dir + "/extension"})
	const want = "[folder][folder/b.js]script[folder/lib][folder/lib/a.js]script"
	if got, err := b.read(dir + "/extension"); got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
