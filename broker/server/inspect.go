package server

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/activity"
	"github.com/browserbroker/browserbroker/broker/auth"
	"github.com/browserbroker/browserbroker/broker/inspect"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/screen"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

const (
	defaultLatest, maxLatest = 20, 200
	// maxShownText keeps the longest report under gRPC's 4 MiB.
	maxShownText = 4 << 10
)

type inspectService struct {
	pb.UnimplementedInspectServiceServer
	*Server
}

// running finds a lease that the gate has let the caller see.
func (s *Server) running(id string) (*inspect.Lease, error) {
	if id == "" {
		return nil, lease.ErrInvalid.Errorf("the lease's id is missing")
	}
	listed := s.leases.Get(id)
	if listed == nil {
		return nil, sessions.ErrNoLease
	}
	if l := s.inspected.Get(id); l != nil && l.Err() == nil {
		return l, nil
	} else if end := listed.End(); end != nil {
		return nil, *end
	}
	return nil, sessions.ErrNoLease
}

func (s inspectService) InspectLease(ctx context.Context, request *pb.InspectLeaseRequest) (*pb.InspectLeaseResponse, error) {
	if limit := request.GetLimit(); limit < 0 || limit > maxLatest {
		return nil, lease.ErrInvalid.Errorf("the limit %d is not from 1 to %d", limit, maxLatest)
	}
	l, err := s.running(request.GetId())
	if err != nil {
		return nil, err
	}
	report := l.Inspect(ctx, cmp.Or(int(request.GetLimit()), defaultLatest))
	number := func(page activity.Origin) int32 {
		return int32(1 + slices.IndexFunc(report.Open, func(p inspect.Page) bool { return p.ID == page.ID }))
	}
	response := &pb.InspectLeaseResponse{Recorded: report.Recorded}
	for _, p := range report.Open {
		response.Pages = append(response.Pages, &pb.Page{
			Id: p.ID, Number: int32(p.Number), Title: shown(p.Title), Url: shown(p.URL), Active: p.Active, Problem: p.Problem,
		})
	}
	for _, line := range report.Console {
		response.Console = append(response.Console, &pb.ConsoleLine{
			Time: timestamppb.New(line.Time), Page: number(line.Page), Level: line.Kind, Text: shown(line.Text), Source: shown(line.Source),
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
	return validText(text)
}

func (s inspectService) TakeScreenshot(request *pb.TakeScreenshotRequest, stream pb.InspectService_TakeScreenshotServer) error {
	l, err := s.running(request.GetId())
	if err != nil {
		return err
	}
	format := screen.PNG
	if request.GetJpeg() {
		format = screen.JPEG
	}
	picture, err := l.Screenshot(stream.Context(), request.GetPage(), format)
	for chunk := range slices.Chunk(picture, exportChunk) {
		err = cmp.Or(err, stream.Send(&pb.TakeScreenshotResponse{Data: chunk}))
	}
	return err
}

func (s inspectService) GetCookies(ctx context.Context, request *pb.GetCookiesRequest) (*pb.GetCookiesResponse, error) {
	l, err := s.running(request.GetId())
	if err != nil {
		return nil, err
	}
	if l.Tenant != auth.From(ctx).Tenant {
		return nil, lease.ErrNotAllowed.Errorf("a lease's cookies are only for a token of its own tenant, %s", l.Tenant)
	}
	header, err := l.CookieHeader(ctx, request.GetPage(), request.GetUrl())
	return &pb.GetCookiesResponse{Header: header}, err
}

func (s inspectService) AwaitHandoff(request *pb.AwaitHandoffRequest, stream pb.InspectService_AwaitHandoffServer) error {
	l, err := s.running(request.GetId())
	if err != nil {
		return err
	}
	link := s.pageURL(stream.Context(), "/leases/"+request.GetId())
	err = l.AwaitHandoff(stream.Context(), request.GetMessage(), func(h inspect.Handoff) error {
		return stream.Send(&pb.AwaitHandoffResponse{Handoff: handoffToProto(h), Url: link})
	})
	if err != nil {
		return err
	}
	return stream.Send(&pb.AwaitHandoffResponse{Url: link, Done: true})
}

// pageURL leads to a view of the web page, by the same host as a cdp_url. It has the broker's key, if there is one.
func (s *Server) pageURL(ctx context.Context, view string) string {
	base := s.advertised
	if addr, ok := s.httpAddr.(*net.TCPAddr); ok && base == nil {
		base = socketURL(s.secures(addr), net.JoinHostPort(s.httpHost(ctx, addr), strconv.Itoa(addr.Port)))
	}
	if base == nil {
		return ""
	}
	path := strings.TrimSuffix(base.Path, "/") + "/"
	page := &url.URL{Scheme: strings.Replace(base.Scheme, "ws", "http", 1), Host: base.Host, Path: path, Fragment: view}
	if s.key != "" {
		page.RawQuery = "key=" + s.key
	}
	return page.String()
}

func (s *Server) handoffOf(id string) *pb.Handoff {
	if l := s.inspected.Get(id); l != nil {
		return handoffToProto(l.Handoff())
	}
	return nil
}

func handoffToProto(h inspect.Handoff) *pb.Handoff {
	if h == (inspect.Handoff{}) {
		return nil
	}
	out := &pb.Handoff{Message: h.Message, Taken: h.Taken, TakenBy: h.TakenBy}
	if !h.Asked.IsZero() {
		out.AskTime = timestamppb.New(h.Asked)
	}
	return out
}
