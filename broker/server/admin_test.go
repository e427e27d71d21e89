package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
)

func TestListShowsEveryOptionButNoSecret(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		options := &pb.LeaseOptions{
			Labels: map[string]string{"job": "7"}, Ttl: durationpb.New(time.Minute), Borrow: true, Exclusive: true,
			Context: &pb.ContextOptions{
				Viewport: &pb.Viewport{Width: 800, Height: 600}, UserAgent: "agent", Locale: "de-CH", TimeZone: "Europe/Zurich",
			},
			WorkerTimeZone: "Asia/Tokyo", Tunnel: &pb.TunnelOptions{Expose: []string{"db"}}, Files: true,
			LaunchFlags: []string{"--proxy-server=me:hunter2@proxy"},
		}
		grant := f.hold(acquire(&pb.Acquire{RequestId: "private-request", Options: options})).grant()
		if !slices.Equal(f.browser.Scope(grant.GetId()).Spec.Options.LaunchFlags, options.GetLaunchFlags()) {
			t.Error("the launch flags did not reach the browser")
		}
		listed := f.list()[0]
		if options.LaunchFlags = nil; !proto.Equal(listed.GetOptions(), options) || listed.GetBrowserId() != "fake" ||
			time.Until(listed.GetExpireTime().AsTime()) != time.Minute {
			t.Errorf("listed as %v", listed)
		}

		_, exposed := f.get("/metrics")
		_, wrong := f.get("/devtools/browser/x." + grant.GetSecret())
		f.revoke(grant.GetId())
		for _, secret := range []string{grant.GetSecret(), "private-request", "hunter2"} {
			if strings.Contains(listed.String()+exposed+wrong+f.logs.String(), secret) {
				t.Errorf("%s has leaked", secret)
			}
		}
	})
}

func TestPagesSurviveChangesAndFitInAMessage(t *testing.T) {
	run(t, 150, func(t *testing.T, f *fixture) {
		labels := map[string]string{}
		for i := range 32 {
			labels[fmt.Sprint(i)] = strings.Repeat("x", 1024)
		}
		var want []string
		for range 150 {
			request := sessions.Request{Tenant: auth.DefaultTenant, Options: lease.Options{Labels: labels}}
			want = append(want, must(f.leases.Acquire(t.Context(), request, nil)).Lease.ID())
		}
		for _, size := range []int32{0, 7} {
			var got []string
			for request := (&pb.ListLeasesRequest{PageSize: size}); ; {
				page := must(f.admin.ListLeases(t.Context(), request))
				for _, l := range page.GetLeases() {
					got = append(got, l.GetId())
				}
				if size > 0 {
					f.revoke(got[len(got)-1])
					if len(page.GetLeases()) > int(size) {
						t.Fatalf("a page of %d", len(page.GetLeases()))
					}
				}
				if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
					break
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("pages of %d gave %d leases, or another order", size, len(got))
			}
		}
	})
}

func TestBadAdminCalls(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		_, err := f.admin.ListLeases(t.Context(), &pb.ListLeasesRequest{PageSize: -1})
		wantError(t, err, codes.InvalidArgument, "INVALID_ARGUMENT", "page_size")
		_, err = f.admin.ListLeases(t.Context(), &pb.ListLeasesRequest{PageToken: "?"})
		wantError(t, err, codes.InvalidArgument, "INVALID_ARGUMENT", "page_token")
		_, err = f.admin.RevokeLease(t.Context(), &pb.RevokeLeaseRequest{})
		wantError(t, err, codes.InvalidArgument, "INVALID_ARGUMENT", "missing")
		_, err = f.admin.RevokeLease(t.Context(), &pb.RevokeLeaseRequest{Id: "nope"})
		wantError(t, err, codes.NotFound, "LEASE_NOT_FOUND", "no such lease")
	})
}

func TestHealthFollowsReadiness(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		watch := must(healthpb.NewHealthClient(f.conn).Watch(t.Context(), &healthpb.HealthCheckRequest{}))
		for _, step := range []struct {
			change func()
			ready  bool
			text   string
		}{
			{func() {}, true, "ok"},
			{func() { f.browser.SetConnected(false) }, false, "no browser"},
			{func() { f.browser.SetConnected(true) }, true, "ok"},
			{func() { f.leases.Drain() }, false, "stopping"},
		} {
			step.change()
			serving := must(watch.Recv()).GetStatus() == healthpb.HealthCheckResponse_SERVING
			status := must(f.admin.GetStatus(t.Context(), &pb.GetStatusRequest{}))
			code, body := f.get("/readyz")
			if serving != step.ready || status.GetReady() != step.ready || (code == http.StatusOK) != step.ready ||
				!strings.Contains(body, step.text) {
				t.Errorf("want %q: serving %v, status %v, /readyz %d %s", step.text, serving, status, code, body)
			}
			if code, _ := f.get("/healthz"); code != http.StatusOK {
				t.Errorf("/healthz: %d", code)
			}
		}
	})
}

func TestReflection(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		stream := must(reflectionpb.NewServerReflectionClient(f.conn).ServerReflectionInfo(t.Context()))
		list := &reflectionpb.ServerReflectionRequest_ListServices{}
		_ = stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: list})
		if got := must(stream.Recv()).String(); !strings.Contains(got, "LeaseService") ||
			!strings.Contains(got, "AdminService") {
			t.Errorf("listed %s", got)
		}
	})
}
