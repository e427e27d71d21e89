package files

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/filestream"
)

// script is a worker that sends fixed pieces.
type script []*pb.FilePart

func (*script) Send(*pb.FilePart) error { return nil }

func (s *script) Recv() (part *pb.FilePart, err error) {
	if len(*s) == 0 {
		return nil, io.EOF
	}
	part, *s = (*s)[0], (*s)[1:]
	return part, nil
}

func file(path string, size int64) *pb.FilePart {
	return &pb.FilePart{Kind: &pb.FilePart_Entry{Entry: &pb.FileEntry{Path: []byte(path), Size: size}}}
}

func folder(path string) *pb.FilePart {
	return &pb.FilePart{Kind: &pb.FilePart_Entry{Entry: &pb.FileEntry{Path: []byte(path), Folder: true}}}
}

func data(size int) *pb.FilePart {
	return &pb.FilePart{Kind: &pb.FilePart_Data{Data: make([]byte, size)}}
}

func TestUnpackRefuses(t *testing.T) {
	const badName = "not a valid name"
	outside := t.TempDir()
	var deep, many script
	for i := range maxDepth + 2 {
		deep = append(deep, folder("d"+strings.Repeat("/d", i)))
		many = append(many, file("d/"+strings.Repeat("a", i/2+1)+string(rune('x'+i%2)), 1000))
	}
	for name, c := range map[string]struct {
		pieces script
		want   string
	}{
		"a parent":            {script{file("../out", 0)}, badName},
		"the parent itself":   {script{folder("..")}, badName},
		"the folder itself":   {script{folder(".")}, badName},
		"no name":             {script{file("", 0)}, badName},
		"an absolute path":    {script{file(outside+"/out", 0)}, badName},
		"one at the root":     {script{file("/out", 0)}, badName},
		"a way out and in":    {script{folder("d"), file("d/../../out", 0)}, badName},
		"a second top":        {script{folder("d"), file("e", 0)}, badName},
		"a file below a file": {script{file("f", 0), file("f/g", 0)}, badName},
		"a NUL":               {script{file("a\x00b", 0)}, "invalid argument"},
		"one name twice":      {script{folder("d"), file("d/f", 0), file("d/f", 0)}, "exists"},
		"data first":          {script{data(1)}, "out of turn"},
		"data for a folder":   {script{folder("d"), data(1)}, "out of turn"},
		"an empty piece":      {script{nil}, "out of turn"},
		"a large size":        {script{file("f", 1<<62)}, "--max-file-size"},
		"more than announced": {script{file("f", -5), data(600), data(600)}, "--max-file-size"},
		"many files":          {append(script{folder("d")}, many...), "--max-staged-size"},
		"deep folders":        {deep, "folders deep"},
		"no end":              {script{file("f", 2), data(1)}, "the stream broke"},
	} {
		dir, err := os.MkdirTemp(outside, "upload")
		if err != nil {
			t.Fatal(err)
		}
		service := &Service{limits: Limits{File: 1000, Lease: (maxDepth + 5) * entryCost}, log: slog.Default()}
		s := service.newStaging(dir, "lease")
		room := &claim{staging: s, area: s.area("")}
		if _, err := unpack(dir, room, filestream.NewReceiver(&c.pieces)); err == nil ||
			!strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
		room.release()
		s.remove()
		if left, _ := filepath.Glob(outside + "/*"); len(left) > 0 || s.used != 0 {
			t.Fatalf("%s left %q, and %d bytes on the account", name, left, s.used)
		}
	}
}
