package access

import (
	"maps"
	"slices"
	"testing"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionalphapb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/browserbroker/browserbroker/broker/server"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// route says how to try an RPC or an HTTP pattern, and what comes of it. An answer is the reason of a refusal, or else
// OK and the first response.
type route struct {
	callers []string // who passes the gate, from the weakest
	try     func(t *testing.T, as caller) (answer string)
	own     string // part of the answer to the weakest caller
	foreign string // part of the answer to another tenant's operator, which also never names the property of web
}

// routes has a line for each RPC and each HTTP pattern. Where one can name something, it names what is web's.
func routes(web property) map[string]route {
	const noLease, noProfile = "LEASE_NOT_FOUND", "PROFILE_NOT_FOUND"
	const noEvidence, noPage = "EVIDENCE_NOT_FOUND", "PAGE_UNAVAILABLE"
	const noJob = "JOB_NOT_FOUND"
	id := web.key.GetId()
	open := &pb.DevtoolsRequest_Open{Open: &pb.DevtoolsOpen{Lease: web.key, ConnectionId: "1"}}
	listServices := &reflectionpb.ServerReflectionRequest{
		MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{},
	}
	cdpPath := "/devtools/browser/" + web.key.GetId() + "." + web.key.GetSecret()
	return map[string]route{
		pb.LeaseService_Hold_FullMethodName: {workers,
			call(&pb.HoldRequest{Message: &pb.HoldRequest_Resume{Resume: web.key}}), web.key.GetSecret(), noLease},
		pb.LeaseService_Devtools_FullMethodName: {workers, call(&pb.DevtoolsRequest{Message: open}), ok, noLease},
		pb.LeaseService_Link_FullMethodName: {workers, call(&pb.LinkRequest{Message: &pb.LinkRequest_Open{
			Open: &pb.LinkOpen{Lease: web.key, ConnectionId: "a"},
		}}), "cannot carry", noLease},
		pb.LeaseService_Tunnel_FullMethodName: {workers, call(&pb.TunnelRequest{Lease: web.key}), "tunnel", noLease},
		pb.LeaseService_Files_FullMethodName: {workers,
			call(&pb.FilesRequest{Message: &pb.FilesRequest_Lease{Lease: web.key}}), "files", noLease},

		pb.AdminService_GetStatus_FullMethodName:  {workers, call(&pb.GetStatusRequest{}), tenant, ok},
		pb.AdminService_ListLeases_FullMethodName: {operators, call(&pb.ListLeasesRequest{}), web.key.GetId(), ok},
		pb.AdminService_RevokeLease_FullMethodName: {operators, call(&pb.RevokeLeaseRequest{Id: web.spareLease}),
			ok, noLease},
		pb.AdminService_WatchEvents_FullMethodName: {operators, call(&pb.WatchEventsRequest{}), ok, ok},
		pb.AdminService_Drain_FullMethodName: {brokerOperators, call(&pb.DrainRequest{Replica: "none"}),
			"no such peer", notAllowed},

		pb.ProfileService_ListProfiles_FullMethodName: {workers, call(&pb.ListProfilesRequest{}), profile, ok},
		pb.ProfileService_ImportProfile_FullMethodName: {workers,
			call(&pb.ImportProfileRequest{Name: "new", Data: []byte(login)}), ok, ok},
		pb.ProfileService_ExportProfile_FullMethodName: {workers, call(&pb.ExportProfileRequest{Name: profile}),
			cookie, noProfile},
		pb.ProfileService_DeleteProfile_FullMethodName: {workers, call(&pb.DeleteProfileRequest{Name: spareProfile}),
			ok, noProfile},
		pb.ProfileService_FinishProfileDraft_FullMethodName: {workers,
			call(&pb.FinishProfileDraftRequest{Name: profile, Draft: "none"}), ok, ok},

		pb.EvidenceService_ListEvidence_FullMethodName: {workers, call(&pb.ListEvidenceRequest{}), web.evidence, ok},
		pb.EvidenceService_GetEvidence_FullMethodName: {workers, call(&pb.GetEvidenceRequest{Id: web.evidence}),
			tenant, noEvidence},
		pb.EvidenceService_ReadEvidenceFile_FullMethodName: {workers,
			call(&pb.ReadEvidenceFileRequest{Id: web.evidence, Name: "evidence.json"}), tenant, noEvidence},
		pb.EvidenceService_DeleteEvidence_FullMethodName: {workers,
			call(&pb.DeleteEvidenceRequest{Id: web.spareEvidence[0]}), ok, noEvidence},
		pb.EvidenceService_FinishEvidence_FullMethodName: {workers,
			call(&pb.FinishEvidenceRequest{Id: web.evidence, ExitCode: 1}), tenant, noEvidence},

		pb.JobService_HoldJob_FullMethodName:         {workers, call(startOf("of each caller's own")), tenant, ok},
		pb.JobService_ListJobs_FullMethodName:        {workers, call(&pb.ListJobsRequest{}), web.job, ok},
		pb.JobService_GetJob_FullMethodName:          {workers, call(&pb.GetJobRequest{Id: web.job}), tenant, noJob},
		pb.JobService_ListTests_FullMethodName:       {workers, call(&pb.ListTestsRequest{JobId: web.job}), ok, noJob},
		pb.JobService_ListTestHistory_FullMethodName: {workers, call(&pb.ListTestHistoryRequest{}), ok, ok},
		pb.JobService_ListTestRuns_FullMethodName: {workers,
			call(&pb.ListTestRunsRequest{Test: &pb.TestHistory{Tenant: tenant}}), ok, ok},
		pb.JobService_GetUsage_FullMethodName: {workers, call(&pb.GetUsageRequest{}), tenant, ok},

		pb.InspectService_InspectLease_FullMethodName:   {workers, call(&pb.InspectLeaseRequest{Id: id}), ok, noLease},
		pb.InspectService_TakeScreenshot_FullMethodName: {workers, call(&pb.TakeScreenshotRequest{Id: id}), noPage, noLease},
		pb.InspectService_GetCookies_FullMethodName: {workers,
			ownTenantOnly(call(&pb.GetCookiesRequest{Id: id, Url: "http://shop.example"})), ok, noLease},
		pb.InspectService_AwaitHandoff_FullMethodName: {workers, call(&pb.AwaitHandoffRequest{Id: id}), id, noLease},

		pb.InspectService_ListEndedLeases_FullMethodName: {operators, call(&pb.ListEndedLeasesRequest{}), web.evidence, ok},

		pb.FleetService_DescribeReplica_FullMethodName: {anyone,
			call(&pb.DescribeReplicaRequest{}), ok, ok},
		reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName: {workers, call(listServices),
			"LeaseService", ok},
		reflectionalphapb.ServerReflection_ServerReflectionInfo_FullMethodName: {workers, call(listServices),
			"LeaseService", ok},
		healthpb.Health_Check_FullMethodName: {anyone,
			call(&healthpb.HealthCheckRequest{}), ok, ok},
		healthpb.Health_List_FullMethodName: {anyone,
			call(&healthpb.HealthListRequest{}), ok, ok},
		healthpb.Health_Watch_FullMethodName: {anyone,
			call(&healthpb.HealthCheckRequest{}), ok, ok},

		"GET /{$}":     {anyone, get("/"), ok, ok},
		"GET /healthz": {anyone, get("/healthz"), ok, ok},
		"GET /readyz":  {anyone, get("/readyz"), ok, ok},
		"GET /metrics": {monitors, get("/metrics"), "browserbroker_leases", notAllowed},
		"/cdp":         {workers, upgrade("/cdp?profile=" + profile), ok, noProfile},
		"/cdp/":        {workers, get("/cdp/json/version"), "webSocketDebuggerUrl", ok},
		"/json":        {workers, get("/json"), ok, ok},
		"/json/":       {workers, get("/json/version"), "webSocketDebuggerUrl", ok},
		// These take the lease's secret in place of a token.
		"/devtools/browser/{key}": {anyone, upgrade(cdpPath), ok, ok},
		"/devtools/browser/{key}/": {anyone, get("/devtools/browser/" + web.key.GetId() + ".guess/json/version"),
			noLease, noLease},

		"GET /install":        {anyone, get("/install"), "#!/bin/sh", ok},
		"GET /install/{file}": {anyone, get("/install/address"), "grpc://", ok},

		"GET /playwright":                    {workers, get("/playwright"), "connect()", "connect()"},
		"GET /playwright/":                   {workers, get("/playwright/"), "connect()", "connect()"},
		"GET /status":                        {anyone, get("/status"), "ready", ok},
		"GET /wd/hub/status":                 {anyone, get("/wd/hub/status"), "ready", ok},
		"POST /session":                      {workers, send("/session"), "capabilities", "capabilities"},
		"POST /wd/hub/session":               {workers, send("/wd/hub/session"), "capabilities", "capabilities"},
		"/session/{id}":                      {workers, get("/session/" + id), noLease, noLease},
		"/wd/hub/session/{id}":               {workers, get("/wd/hub/session/" + id), noLease, noLease},
		"/session/{id}/{command...}":         {workers, get("/session/" + id + "/title"), noLease, noLease},
		"/wd/hub/session/{id}/{command...}":  {workers, get("/wd/hub/session/" + id + "/title"), noLease, noLease},
		"GET /wd/socket/{key}/se/{protocol}": {anyone, get("/wd/socket/" + id + ".guess/se/bidi"), noLease, noLease},

		"GET /ui/{file}":                    {anyone, get("/ui/index.html"), "Browser Broker", ok},
		"GET /ui/api/status":                {operators, get("/ui/api/status"), tenant, ok},
		"GET /ui/api/leases":                {operators, get("/ui/api/leases"), id, ok},
		"GET /ui/api/leases/{id}":           {operators, get("/ui/api/leases/" + id), ok, noLease},
		"GET /ui/api/leases/{id}/thumbnail": {operators, get("/ui/api/leases/" + id + "/thumbnail"), ok, noLease},
		"GET /ui/api/leases/{id}/view":      {operators, send("/ui/api/leases/" + id + "/view"), "viewer", noLease},
		"POST /ui/api/leases/{id}/view":     {operators, send("/ui/api/leases/" + id + "/view"), "NOT_IN_CONTROL", noLease},
		"POST /ui/api/leases/{id}/revoke":   {operators, send("/ui/api/leases/" + web.spareLease + "/revoke"), ok, noLease},
		"GET /ui/api/jobs":                  {operators, get("/ui/api/jobs"), web.job, ok},
		"GET /ui/api/jobs/{id}":             {operators, get("/ui/api/jobs/" + web.job), tenant, noJob},
		"GET /ui/api/jobs/{id}/tests":       {operators, get("/ui/api/jobs/" + web.job + "/tests"), ok, noJob},
		"GET /ui/api/jobs/{id}/test":        {operators, get("/ui/api/jobs/" + web.job + "/test"), ok, noJob},
		"GET /ui/api/tests":                 {operators, get("/ui/api/tests"), ok, ok},
		"GET /ui/api/tests/runs":            {operators, get("/ui/api/tests/runs?tenant=" + tenant), ok, ok},
		"GET /ui/api/usage":                 {operators, get("/ui/api/usage"), tenant, ok},
		"GET /ui/api/ended":                 {operators, get("/ui/api/ended"), web.evidence, ok},
		"GET /ui/api/evidence":              {operators, get("/ui/api/evidence"), web.evidence, ok},
		"GET /ui/api/evidence/{id}":         {operators, get("/ui/api/evidence/" + web.evidence), tenant, noEvidence},
		"GET /ui/api/evidence/{id}/{file}": {operators, get("/ui/api/evidence/" + web.evidence + "/evidence.json"),
			tenant, noEvidence},
		"DELETE /ui/api/evidence/{id}": {operators, send("/ui/api/evidence/" + web.spareEvidence[1]), ok, noEvidence},
	}
}

func TestEveryRoute(t *testing.T) {
	t.Parallel()
	b, callers := startShared(t)
	web := acquireProperty(t, callers)
	table := routes(web)

	tried := slices.Sorted(maps.Keys(table))
	h.Equal(t, "the routes in this test", tried, server.Ruled())
	h.Omits(t, "the broker's log", b.Stderr(), "has no rule")
	h.Equal(t, "the RPCs in this test", slices.DeleteFunc(slices.Clone(tried), isHTTP), servedMethods(t, callers[worker]))

	for _, name := range tried {
		r := table[name]
		t.Run(name, func(t *testing.T) {
			try := func(who string) string {
				as := callers[who]
				as.route = name
				return r.try(t, as)
			}
			for who, refusal := range refusals {
				if !slices.Contains(r.callers, who) {
					h.Contains(t, "the answer to "+who, try(who), refusal)
				}
			}
			answer := try(stranger)
			h.Contains(t, "the answer to "+stranger, answer, r.foreign)
			h.Omits(t, "the answer to "+stranger, answer, tenant, web.key.GetId(), cookie)

			h.Contains(t, "the answer to "+r.callers[0], try(r.callers[0]), r.own)
			for _, who := range r.callers[1:] {
				h.Omits(t, "the answer to "+who, try(who), unauthenticated, notAllowed)
			}
		})
	}
	for who, as := range callers {
		if who != nobody {
			h.Omits(t, "the broker's log", b.Stderr(), as.token, web.key.GetSecret())
		}
	}
}
