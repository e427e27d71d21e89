package server

import (
	"encoding/json"
	"io"
	"net/http"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/broker/auth"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/web"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

const (
	thumbnailWidth = 560
	webLatest      = 100
	maxWebRequest  = 1 << 20
)

// webRoutes are the web page, and what it asks. They call the gRPC services, so both tell a caller the same.
func (s *Server) webRoutes() []Route {
	admin, stored := adminService{Server: s}, evidenceService{Server: s}
	return []Route{
		{"GET /{$}", s.servePage},
		{"GET /ui/{file}", func(w http.ResponseWriter, r *http.Request) { web.Serve(w, r, r.PathValue("file")) }},
		{"GET /ui/api/status", forPage(func(r *http.Request) (any, error) {
			return admin.GetStatus(r.Context(), &pb.GetStatusRequest{})
		})},
		{"GET /ui/api/leases", forPage(func(r *http.Request) (any, error) {
			return admin.ListLeases(r.Context(), &pb.ListLeasesRequest{PageToken: r.URL.Query().Get("after")})
		})},
		{"GET /ui/api/leases/{id}", forPage(func(r *http.Request) (any, error) {
			return inspectService{Server: s}.InspectLease(r.Context(), &pb.InspectLeaseRequest{Id: r.PathValue("id"), Limit: webLatest})
		})},
		{"GET /ui/api/leases/{id}/thumbnail", forPage(s.thumbnail)},
		{"GET /ui/api/leases/{id}/view", fromPage(s.serveView)},
		{"POST /ui/api/leases/{id}/view", forPage(s.commandView)},
		{"POST /ui/api/leases/{id}/revoke", forPage(func(r *http.Request) (any, error) {
			var words struct{ Message string }
			if err := readJSON(r, &words); err != nil {
				return nil, err
			}
			return admin.RevokeLease(r.Context(), &pb.RevokeLeaseRequest{Id: r.PathValue("id"), Message: words.Message})
		})},
		{"GET /ui/api/evidence", forPage(func(r *http.Request) (any, error) {
			return stored.ListEvidence(r.Context(), &pb.ListEvidenceRequest{})
		})},
		{"GET /ui/api/evidence/{id}", forPage(func(r *http.Request) (any, error) {
			return stored.GetEvidence(r.Context(), &pb.GetEvidenceRequest{Id: r.PathValue("id")})
		})},
		{"DELETE /ui/api/evidence/{id}", forPage(func(r *http.Request) (any, error) {
			return stored.DeleteEvidence(r.Context(), &pb.DeleteEvidenceRequest{Id: r.PathValue("id")})
		})},
		{"GET /ui/api/evidence/{id}/{file}", fromPage(s.serveEvidenceFile)},
	}
}

// servePage leaves a CDP client that was given no path to serveIndex, which corrects it.
func (s *Server) servePage(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		s.serveIndex(w, r)
	} else {
		web.Serve(w, r, "index.html")
	}
}

// fromPage refuses other sites. serve returns an error only before it has written.
func fromPage(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if web.Protect(w.Header()); web.Foreign(r) {
			refuseHTTP(w, lease.ErrNotAllowed.Errorf("this is only for the broker's own web page"))
		} else if err := serve(w, r); err != nil {
			refuseHTTP(w, err)
		}
	}
}

// forPage is fromPage for an answer in JSON.
func forPage(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return fromPage(func(w http.ResponseWriter, r *http.Request) error {
		value, err := answer(r)
		if message, isMessage := value.(proto.Message); isMessage && err == nil {
			var data []byte
			data, err = protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
			value = json.RawMessage(data)
		}
		if err == nil {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value) // the page has gone
		}
		return err
	})
}

// readJSON insists on the type, which no form of another site's can send.
func readJSON(r *http.Request, into any) error {
	if r.Header.Get("Content-Type") != "application/json" {
		return lease.ErrInvalid.Errorf("the request's Content-Type must be application/json")
	}
	if err := json.NewDecoder(io.LimitReader(r.Body, maxWebRequest)).Decode(into); err != nil {
		return lease.ErrInvalid.Errorf("the request is not JSON of up to 1 MiB: %v", err)
	}
	return nil
}

func (s *Server) thumbnail(r *http.Request) (any, error) {
	l, err := s.running(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	title, jpeg := l.Thumbnail(r.Context(), thumbnailWidth)
	return map[string]any{"title": shown(title.Title), "url": shown(title.URL), "jpeg": jpeg}, nil
}

// serveEvidenceFile names no type, so that no browser would run what a page has written.
func (s *Server) serveEvidenceFile(w http.ResponseWriter, r *http.Request) error {
	file, err := s.evidence.Open(auth.From(r.Context()).Sees, r.PathValue("id"), r.PathValue("file"))
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}
