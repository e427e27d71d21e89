package server

import (
	"maps"
	"net/http"
	"slices"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionalphapb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// rules has every RPC and every pattern of the HTTP port. What has no line here is refused.
var rules = map[string]rule{
	pb.LeaseService_Hold_FullMethodName:     {who: workers, lease: "resume.id", resumes: true},
	pb.LeaseService_Devtools_FullMethodName: {who: workers, lease: "open.lease.id", resumes: true},
	pb.LeaseService_Link_FullMethodName:     {who: workers, lease: "open.lease.id", resumes: true},
	pb.LeaseService_Tunnel_FullMethodName:   {who: workers, lease: "lease.id"},
	pb.LeaseService_Files_FullMethodName:    {who: workers, lease: "lease.id"},

	pb.AdminService_GetStatus_FullMethodName:   {who: workers},
	pb.AdminService_ListLeases_FullMethodName:  {who: operators},
	pb.AdminService_RevokeLease_FullMethodName: {who: operators, lease: "id"},
	pb.AdminService_WatchEvents_FullMethodName: {who: operators},
	pb.AdminService_Drain_FullMethodName:       {who: brokerOperators, replica: "replica", resumes: true},

	pb.ProfileService_ListProfiles_FullMethodName:       {who: workers},
	pb.ProfileService_ImportProfile_FullMethodName:      {who: workers},
	pb.ProfileService_ExportProfile_FullMethodName:      {who: workers},
	pb.ProfileService_DeleteProfile_FullMethodName:      {who: workers},
	pb.ProfileService_FinishProfileDraft_FullMethodName: {who: workers},

	pb.EvidenceService_ListEvidence_FullMethodName:     {who: workers},
	pb.EvidenceService_GetEvidence_FullMethodName:      {who: workers},
	pb.EvidenceService_ReadEvidenceFile_FullMethodName: {who: workers},
	pb.EvidenceService_DeleteEvidence_FullMethodName:   {who: workers},
	pb.EvidenceService_FinishEvidence_FullMethodName:   {who: workers},

	pb.JobService_HoldJob_FullMethodName:         {who: workers, resumes: true},
	pb.JobService_ListJobs_FullMethodName:        {who: workers},
	pb.JobService_GetJob_FullMethodName:          {who: workers},
	pb.JobService_ListTests_FullMethodName:       {who: workers},
	pb.JobService_ListTestHistory_FullMethodName: {who: workers},
	pb.JobService_ListTestRuns_FullMethodName:    {who: workers},
	pb.JobService_GetUsage_FullMethodName:        {who: workers},

	pb.InspectService_InspectLease_FullMethodName:   {who: workers, lease: "id"},
	pb.InspectService_TakeScreenshot_FullMethodName: {who: workers, lease: "id"},
	pb.InspectService_GetCookies_FullMethodName:     {who: workers, lease: "id"},
	pb.InspectService_AwaitHandoff_FullMethodName:   {who: workers, lease: "id"},

	pb.InspectService_ListEndedLeases_FullMethodName: {who: operators},

	pb.FleetService_DescribeReplica_FullMethodName:                         {who: anyone},
	reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName:      {who: workers},
	reflectionalphapb.ServerReflection_ServerReflectionInfo_FullMethodName: {who: workers},
	healthpb.Health_Check_FullMethodName:                                   {who: probes},
	healthpb.Health_List_FullMethodName:                                    {who: probes},
	healthpb.Health_Watch_FullMethodName:                                   {who: probes},

	"GET /{$}":            {who: anyone},
	"GET /healthz":        {who: probes},
	"GET /readyz":         {who: probes},
	"GET /metrics":        {who: monitors},
	"GET /install":        {who: anyone},
	"GET /install/{file}": {who: anyone},
	"/cdp":                {who: workers},
	"/cdp/":               {who: workers},
	"/json":               {who: workers},
	"/json/":              {who: workers},
	// A grant's cdp_url holds the lease's secret, which stands in for a token.
	"/devtools/browser/{key}":  {who: anyone, lease: "key"},
	"/devtools/browser/{key}/": {who: anyone, lease: "key"},

	"GET /playwright":  {who: workers},
	"GET /playwright/": {who: workers},

	// Selenium Grid serves these with and without /wd/hub, so clients have either.
	"GET /wd/hub/status":                {who: anyone, webDriver: true},
	"GET /status":                       {who: anyone, webDriver: true},
	"POST /wd/hub/session":              {who: workers, webDriver: true},
	"POST /session":                     {who: workers, webDriver: true},
	"/wd/hub/session/{id}":              {who: workers, webDriver: true, lease: "id"},
	"/session/{id}":                     {who: workers, webDriver: true, lease: "id"},
	"/wd/hub/session/{id}/{command...}": {who: workers, webDriver: true, lease: "id"},
	"/session/{id}/{command...}":        {who: workers, webDriver: true, lease: "id"},
	// Clients send no token to a session's WebSockets, so their URLs hold the lease's secret.
	"GET /wd/socket/{key}/se/{protocol}": {who: anyone, lease: "key"},

	"GET /ui/{file}":                    {who: anyone},
	"GET /ui/api/status":                {who: operators},
	"GET /ui/api/leases":                {who: operators},
	"GET /ui/api/leases/{id}":           {who: operators, lease: "id"},
	"GET /ui/api/leases/{id}/thumbnail": {who: operators, lease: "id"},
	"GET /ui/api/leases/{id}/view":      {who: operators, lease: "id", resumes: true},
	"POST /ui/api/leases/{id}/view":     {who: operators, lease: "id"},
	"POST /ui/api/leases/{id}/revoke":   {who: operators, lease: "id"},
	"GET /ui/api/jobs":                  {who: operators},
	"GET /ui/api/jobs/{id}":             {who: operators},
	"GET /ui/api/jobs/{id}/tests":       {who: operators},
	"GET /ui/api/jobs/{id}/test":        {who: operators},
	"GET /ui/api/tests":                 {who: operators},
	"GET /ui/api/tests/runs":            {who: operators},
	"GET /ui/api/usage":                 {who: operators},
	"GET /ui/api/ended":                 {who: operators},
	"GET /ui/api/evidence":              {who: operators},
	"GET /ui/api/evidence/{id}":         {who: operators},
	"GET /ui/api/evidence/{id}/{file}":  {who: operators},
	"DELETE /ui/api/evidence/{id}":      {who: operators},
}

// rule says who may make a request, and which replica serves it.
type rule struct {
	who audience
	// lease says where a request has the id of the lease that it is about: a path of fields in an RPC's first message,
	// or a wildcard of an HTTP pattern. The gate then hides other tenants' leases, and forwards to the lease's replica.
	lease string
	// replica is the field in which an RPC names the replica that is to serve it.
	replica string
	// resumes says that a client loses nothing if the stream is cut. A draining replica does not wait for such a
	// stream that it only relays.
	resumes bool
	// webDriver says that its clients read a refusal only as a W3C error.
	webDriver bool
}

func (r rule) refuse(w http.ResponseWriter, err error) {
	if r.webDriver {
		webdriver.Refuse(w, err)
	} else {
		RefuseHTTP(w, err)
	}
}

// audience is a set of callers.
type audience struct {
	name          string // for refusals
	roles         []auth.Role
	allTenants    bool // an operator needs it
	noToken       bool
	noCertificate bool // even under mutual TLS
}

var (
	probes          = audience{noToken: true, noCertificate: true}
	anyone          = audience{noToken: true}
	workers         = audience{name: "the role worker or operator", roles: []auth.Role{auth.Worker, auth.Operator}}
	operators       = audience{name: "the role operator", roles: []auth.Role{auth.Operator}}
	brokerOperators = audience{name: "the role operator with all-tenants", roles: operators.roles, allTenants: true}
	monitors        = audience{
		name: "the role metrics, or operator with all-tenants", allTenants: true,
		roles: []auth.Role{auth.Metrics, auth.Operator},
	}
)

func (a audience) has(caller auth.Caller) bool {
	return slices.Contains(a.roles, caller.Role) && (caller.AllTenants || !a.allTenants || caller.Role != auth.Operator)
}

// Ruled lists the RPCs, by full name, and the HTTP patterns that anyone may be allowed. Tests check that they try each.
func Ruled() []string { return slices.Sorted(maps.Keys(rules)) }
