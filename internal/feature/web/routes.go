package web

import (
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/broker/server"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/feature/inspect"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	thumbnailWidth = 560
	listedAtOnce   = 50
	webLatest      = 100
	maxWebRequest  = 1 << 20
)

type page struct {
	leases   inspect.Service
	evidence pb.EvidenceServiceServer
	log      *slog.Logger
}

// API is the web page, and what it asks. That calls the gRPC services, so both tell a caller the same.
func API(
	host *server.Server, leases *inspect.Leases,
	stored pb.EvidenceServiceServer, jobs pb.JobServiceServer, log *slog.Logger,
) server.API {
	s := &page{leases.Service(host), stored, log}
	routes := s.routes(host.Admin())
	maps.Copy(routes, jobRoutes(jobs))
	return server.API{
		Home:   func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, "index.html") },
		Routes: routes,
	}
}

func (s *page) routes(admin pb.AdminServiceServer) map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /ui/{file}": func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, r.PathValue("file")) },
		"GET /ui/api/status": forPage(func(r *http.Request) (any, error) {
			return admin.GetStatus(r.Context(), &pb.GetStatusRequest{})
		}),
		"GET /ui/api/leases": forPage(func(r *http.Request) (any, error) {
			return admin.ListLeases(r.Context(), &pb.ListLeasesRequest{PageToken: r.FormValue("after")})
		}),
		"GET /ui/api/leases/{id}": forPage(func(r *http.Request) (any, error) {
			return s.leases.InspectLease(r.Context(), &pb.InspectLeaseRequest{Id: r.PathValue("id"), Limit: webLatest})
		}),
		"GET /ui/api/leases/{id}/thumbnail": forPage(s.thumbnail),
		"GET /ui/api/leases/{id}/view":      fromPage(s.serveView),
		"POST /ui/api/leases/{id}/view":     forPage(s.commandView),
		"POST /ui/api/leases/{id}/revoke": forPage(func(r *http.Request) (any, error) {
			var words struct{ Message string }
			if err := readJSON(r, &words); err != nil {
				return nil, err
			}
			return admin.RevokeLease(r.Context(), &pb.RevokeLeaseRequest{Id: r.PathValue("id"), Message: words.Message})
		}),
		"GET /ui/api/ended": forPage(func(r *http.Request) (any, error) {
			return s.leases.ListEndedLeases(r.Context(), &pb.ListEndedLeasesRequest{Id: r.FormValue("id")})
		}),
		"GET /ui/api/evidence": forPage(func(r *http.Request) (any, error) {
			return s.evidence.ListEvidence(r.Context(), &pb.ListEvidenceRequest{
				PageSize: listedAtOnce, PageToken: r.FormValue("after"), Query: r.FormValue("search"), JobId: r.FormValue("job"),
			})
		}),
		"GET /ui/api/evidence/{id}": forPage(func(r *http.Request) (any, error) {
			return s.evidence.GetEvidence(r.Context(), &pb.GetEvidenceRequest{Id: r.PathValue("id")})
		}),
		"DELETE /ui/api/evidence/{id}": forPage(func(r *http.Request) (any, error) {
			return s.evidence.DeleteEvidence(r.Context(), &pb.DeleteEvidenceRequest{Id: r.PathValue("id")})
		}),
		"GET /ui/api/evidence/{id}/{file}": fromPage(s.serveEvidenceFile),
	}
}

// fromPage refuses other sites. serve returns an error only before it has written.
func fromPage(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		protect(w.Header())
		if foreign(r) {
			server.RefuseHTTP(w, refuse.NotAllowed.Errorf("this is only for the broker's own web page"))
		} else if err := serve(w, r); err != nil {
			server.RefuseHTTP(w, err)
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
		return refuse.Invalid.Errorf("the request's Content-Type must be application/json")
	}
	if err := json.NewDecoder(io.LimitReader(r.Body, maxWebRequest)).Decode(into); err != nil {
		return refuse.Invalid.Errorf("the request is not JSON of up to 1 MiB: %v", err)
	}
	return nil
}

func (s *page) thumbnail(r *http.Request) (any, error) {
	l, err := s.leases.Visible(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	active, jpeg := l.Thumbnail(r.Context(), thumbnailWidth)
	return map[string]any{"title": active.Title, "url": active.URL, "problem": active.Problem, "jpeg": jpeg}, nil
}
