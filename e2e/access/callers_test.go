package access

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// The callers.
const (
	nobody   = "no token"
	impostor = "a wrong token"
	monitor  = "a metrics token"
	worker   = "the tenant's worker"
	operator = "the tenant's operator"
	root     = "an operator of all tenants"
	stranger = "another tenant's operator"
)

// The starts of answers.
const ok, unauthenticated, notAllowed = "OK: ", "UNAUTHENTICATED", "NOT_ALLOWED"

var (
	anyone          = []string{nobody, impostor, monitor, worker, operator, root}
	workers         = []string{worker, operator, root}
	operators       = []string{operator, root}
	brokerOperators = []string{root}
	monitors        = []string{monitor, root}

	// refusals are what a caller hears from a route that is not for it.
	refusals = map[string]string{
		nobody: unauthenticated, impostor: unauthenticated,
		monitor: notAllowed, worker: notAllowed, operator: notAllowed, root: notAllowed,
	}
)

type caller struct {
	*h.Broker
	token string
	route string // the one that is being tried
}

// startShared starts a broker with a token for each caller.
func startShared(t *testing.T) (*h.Broker, map[string]caller) {
	file := h.NewTokensFile(t, "")
	tokens := map[string]string{
		nobody:   "",
		impostor: h.NewTokensFile(t, "").Add(t, tenant),
		monitor:  file.Add(t, tenant, "--role", "metrics"),
		worker:   file.Add(t, tenant),
		operator: file.Add(t, tenant, "--role", "operator"),
		root:     file.Add(t, "platform", "--role", "operator", "--all-tenants"),
		stranger: file.Add(t, "shop", "--role", "operator"),
	}
	b := h.StartBroker(t, "--tokens-file", string(file), "--log-level", "debug", "--max-leases", "10",
		"--warm-contexts", "0")
	callers := map[string]caller{}
	for who, token := range tokens {
		callers[who] = caller{Broker: b.As(t, token), token: token}
	}
	return b, callers
}

// What the tenant has, by names that no answer has by chance.
const (
	tenant       = "team-web"
	profile      = "alice"
	spareProfile = "bob"
	cookie       = "alices-session"
	login        = `{"cookies": [{"name": "id", "value": "` + cookie +
		`", "domain": "shop.example", "path": "/", "expires": -1}]}`
)

// property is the tenant's leases. A route may use up what is spare.
type property struct {
	key        *pb.LeaseKey
	spareLease string

	job, evidence string
	spareEvidence [2]string
}

func acquireProperty(t *testing.T, callers map[string]caller) property {
	as := callers[worker]
	as.route = pb.ProfileService_ImportProfile_FullMethodName
	for _, name := range []string{profile, spareProfile} {
		h.Contains(t, "the import", call(&pb.ImportProfileRequest{Name: name, Data: []byte(login)})(t, as), ok)
	}
	grant := as.Lease(t, nil).Grant()
	return property{&pb.LeaseKey{Id: grant.GetId(), Secret: grant.GetSecret()}, as.Lease(t, nil).ID(),
		leaveJob(t, as), leaveEvidence(t, as), [2]string{leaveEvidence(t, as), leaveEvidence(t, as)}}
}

// call tries an RPC of any kind with one message.
func call(request proto.Message) func(*testing.T, caller) string {
	return func(t *testing.T, as caller) string {
		ctx, cancel := context.WithCancel(h.Context(t))
		defer cancel()
		stream, err := as.Conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, as.route)
		h.Check(t, err)
		_, _ = stream.SendMsg(request), stream.CloseSend() // RecvMsg has the cause
		response := &emptypb.Empty{}
		if err := stream.RecvMsg(response); err != nil && !errors.Is(err, io.EOF) {
			return h.Reason(err) + ": " + status.Convert(err).Message()
		}
		return ok + string(response.ProtoReflect().GetUnknown())
	}
}

// get tries a path of the HTTP port, with more headers given as name and value.
func get(path string, headers ...string) func(*testing.T, caller) string {
	return func(_ *testing.T, as caller) string {
		all := headers
		if as.token != "" {
			all = append([]string{"Authorization", "Bearer " + as.token}, headers...)
		}
		code, body := h.Get(as.URL(path), all...)
		if code == http.StatusOK || code == http.StatusSwitchingProtocols {
			return ok + body
		}
		return body
	}
}

// upgrade tries a WebSocket.
func upgrade(path string) func(*testing.T, caller) string {
	return get(path, "Connection", "Upgrade", "Upgrade", "websocket",
		"Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ==")
}

// isHTTP tells a pattern from an RPC's name, which starts with its package.
func isHTTP(route string) bool {
	return !strings.HasPrefix(route, "/browserbroker.") && !strings.HasPrefix(route, "/grpc.")
}

// servedMethods asks the broker itself, which also knows of a service that nobody has written a rule for.
func servedMethods(t *testing.T, as caller) (names []string) {
	stream, err := reflectionpb.NewServerReflectionClient(as.Conn).ServerReflectionInfo(h.Context(t))
	h.Check(t, err)
	list := &reflectionpb.ServerReflectionRequest_ListServices{}
	h.Check(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: list}))
	response, err := stream.Recv()
	h.Check(t, errors.Join(err, stream.CloseSend()))
	for _, service := range response.GetListServicesResponse().GetService() {
		descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))
		h.Check(t, err)
		methods := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			names = append(names, "/"+service.GetName()+"/"+string(methods.Get(i).Name()))
		}
	}
	slices.Sort(names)
	return names
}
