package web

import (
	"context"
	"net/http"

	"google.golang.org/grpc"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// fileResponse lets ReadEvidenceFile, which also finds another replica's files, answer over HTTP.
type fileResponse struct {
	grpc.ServerStream // nil: the service uses only the methods below
	w                 http.ResponseWriter
	r                 *http.Request
	begun             bool
}

func (f *fileResponse) Context() context.Context { return f.r.Context() }

func (f *fileResponse) Send(piece *pb.ReadEvidenceFileResponse) error {
	if !f.begun { // with no type of its own, no browser would run what a page has written
		f.w.Header().Set("Content-Type", "application/octet-stream")
		f.w.Header().Set("Content-Disposition", "attachment")
	}
	f.begun = true
	_, err := f.w.Write(piece.GetData())
	return err
}

func (s *page) serveEvidenceFile(w http.ResponseWriter, r *http.Request) error {
	response := &fileResponse{w: w, r: r}
	request := &pb.ReadEvidenceFileRequest{Id: r.PathValue("id"), Name: r.PathValue("file")}
	err := s.evidence.ReadEvidenceFile(request, response)
	if err != nil && response.begun {
		panic(http.ErrAbortHandler) // so that half a file does not pass for the whole
	}
	return err
}
