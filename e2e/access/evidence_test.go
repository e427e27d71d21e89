package access

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// leaveEvidence returns the id of a lease that has ended and left some.
func leaveEvidence(t *testing.T, as caller) string {
	hold := as.Lease(t,
		&pb.LeaseOptions{Evidence: &pb.EvidenceOptions{Mode: pb.EvidenceMode_EVIDENCE_MODE_ALWAYS, AwaitExitCode: true}})
	hold.Release()
	return hold.ID()
}

func startOf(requestID string) *pb.HoldJobRequest {
	return &pb.HoldJobRequest{Message: &pb.HoldJobRequest_Start{Start: &pb.StartJob{RequestId: requestID}}}
}

// leaveJob returns the id of a job that has started.
func leaveJob(t *testing.T, as caller) string {
	stream, err := pb.NewJobServiceClient(as.Conn).HoldJob(h.Context(t))
	h.Check(t, err)
	h.Check(t, stream.Send(startOf("of the tenant's own job")))
	response, err := stream.Recv()
	h.Check(t, err)
	return response.GetJob().GetId()
}

// send tries a path with its route's method and an empty object, and reads one line, since the answer may never end.
func send(path string) func(*testing.T, caller) string {
	return func(t *testing.T, as caller) string {
		method, _, _ := strings.Cut(as.route, " ")
		request, err := http.NewRequestWithContext(h.Context(t), method, as.URL(path), strings.NewReader("{}"))
		h.Check(t, err)
		request.Header.Set("Content-Type", "application/json")
		if request.Close = true; as.token != "" {
			request.Header.Set("Authorization", "Bearer "+as.token)
		}
		response, err := http.DefaultClient.Do(request)
		h.Check(t, err)
		defer response.Body.Close()
		line, _ := bufio.NewReader(response.Body).ReadString('\n')
		if response.StatusCode == http.StatusOK {
			return ok + line
		}
		return line
	}
}

// ownTenantOnly is for a route that lets an operator of all tenants through the gate, and then refuses it.
func ownTenantOnly(try func(*testing.T, caller) string) func(*testing.T, caller) string {
	return func(t *testing.T, as caller) string {
		answer := try(t, as)
		if status, _ := as.Admin().GetStatus(h.Context(t), &pb.GetStatusRequest{}); status.GetCaller().GetAllTenants() {
			h.Contains(t, "the answer to "+root, answer, notAllowed, "own tenant")
			return ""
		}
		return answer
	}
}
