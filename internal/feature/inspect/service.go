package inspect

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	defaultLatest, maxLatest = 20, 200
	// maxShownText keeps the longest report under gRPC's 4 MiB.
	maxShownText = 4 << 10
)

// Service is InspectService.
type Service struct {
	pb.UnimplementedInspectServiceServer
	all  *Leases
	host *server.Server
}

// Service serves these leases.
func (all *Leases) Service(host *server.Server) Service { return Service{all: all, host: host} }

// API is InspectService, and each lease's handoff in lists.
func (all *Leases) API(host *server.Server) server.API {
	return server.API{Service: &pb.InspectService_ServiceDesc, Impl: all.Service(host), Describe: func(listed *pb.Lease) {
		if l := all.get(listed.GetId()); l != nil {
			listed.Handoff = handoffToProto(l.Handoff())
		}
	}}
}

// Running finds a lease that the gate has let the caller see.
func (s Service) Running(id string) (*Lease, error) {
	if id == "" {
		return nil, refuse.Invalid.Errorf("the lease's id is missing")
	}
	listed := s.host.Leases().Get(id)
	if listed == nil {
		return nil, sessions.ErrNoLease
	}
	if l := s.all.get(id); l != nil && l.Err() == nil {
		return l, nil
	} else if end := listed.End(); end != nil {
		return nil, *end
	} else if listed.Placement().BrowserID == "" {
		return nil, refuse.NoPage.Errorf("the lease's browser speaks no CDP, or its driver has not launched it yet")
	}
	return nil, sessions.ErrNoLease
}

// InspectLease implements the RPC.
func (s Service) InspectLease(ctx context.Context, request *pb.InspectLeaseRequest) (*pb.InspectLeaseResponse, error) {
	if limit := request.GetLimit(); limit < 0 || limit > maxLatest {
		return nil, refuse.Invalid.Errorf("the limit %d is not from 1 to %d", limit, maxLatest)
	}
	l, err := s.Visible(request.GetId())
	if err != nil {
		return nil, err
	}
	report := l.Inspect(ctx, cmp.Or(int(request.GetLimit()), defaultLatest))
	number := func(page activity.Origin) int32 {
		return int32(1 + slices.IndexFunc(report.Open, func(p Page) bool { return p.ID == page.ID }))
	}
	response := &pb.InspectLeaseResponse{Recorded: report.Recorded}
	for _, p := range report.Open {
		response.Pages = append(response.Pages, &pb.Page{
			Id: p.ID, Number: int32(p.Number), Title: shown(p.Title), Url: shown(p.URL), Active: p.Active, Problem: p.Problem,
		})
	}
	for _, line := range report.Console {
		response.Console = append(response.Console, &pb.ConsoleLine{
			Time: timestamppb.New(line.Time), Page: number(line.Page), Level: line.Kind,
			Text: shown(line.Text), Source: shown(line.Source),
		})
	}
	for _, r := range report.Requests {
		out := &pb.PageRequest{
			Time: timestamppb.New(r.Time), Page: number(r.Page), Method: shown(r.Method), Url: shown(r.URL),
			Status: int32(r.Response.Status), Error: r.Error,
		}
		if r.Done {
			out.Duration = durationpb.New(r.Duration)
		}
		response.Requests = append(response.Requests, out)
	}
	return response, nil
}

func shown(text string) string {
	if len(text) > maxShownText {
		text = text[:maxShownText] + "…"
	}
	return server.ValidText(text)
}

// TakeScreenshot implements the RPC.
func (s Service) TakeScreenshot(r *pb.TakeScreenshotRequest, stream pb.InspectService_TakeScreenshotServer) error {
	l, err := s.Visible(r.GetId())
	if err != nil {
		return err
	}
	format := screen.PNG
	if r.GetJpeg() {
		format = screen.JPEG
	}
	picture, err := l.Screenshot(stream.Context(), r.GetPage(), format)
	for chunk := range slices.Chunk(picture, server.ChunkBytes) {
		err = cmp.Or(err, stream.Send(&pb.TakeScreenshotResponse{Data: chunk}))
	}
	return err
}

// GetCookies implements the RPC.
func (s Service) GetCookies(ctx context.Context, request *pb.GetCookiesRequest) (*pb.GetCookiesResponse, error) {
	l, err := s.Running(request.GetId())
	if err != nil {
		return nil, err
	}
	if l.Tenant != auth.From(ctx).Tenant {
		return nil, refuse.NotAllowed.Errorf("a lease's cookies are only for a token of its own tenant, %s", l.Tenant)
	}
	header, err := l.CookieHeader(ctx, request.GetPage(), request.GetUrl())
	return &pb.GetCookiesResponse{Header: header}, err
}

// AwaitHandoff implements the RPC.
func (s Service) AwaitHandoff(request *pb.AwaitHandoffRequest, stream pb.InspectService_AwaitHandoffServer) error {
	l, err := s.Running(request.GetId())
	if err != nil {
		return err
	}
	link := s.host.PageURL(stream.Context(), "/leases/"+request.GetId())
	err = l.AwaitHandoff(stream.Context(), request.GetMessage(), func(h Handoff) error {
		return stream.Send(&pb.AwaitHandoffResponse{Handoff: handoffToProto(h), Url: link})
	})
	if err != nil {
		return err
	}
	return stream.Send(&pb.AwaitHandoffResponse{Url: link, Done: true})
}

func handoffToProto(h Handoff) *pb.Handoff {
	if h == (Handoff{}) {
		return nil
	}
	out := &pb.Handoff{Message: h.Message, Taken: h.Taken, TakenBy: h.TakenBy}
	if !h.Asked.IsZero() {
		out.AskTime = timestamppb.New(h.Asked)
	}
	return out
}
