// Package core_test checks a broker with a launched browser as its workers and its operator see it.
package core_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// shortTTL is for a lease that is meant to expire, and that has little to do before.
const shortTTL = 3 * time.Second

func withTTL(ttl time.Duration) *pb.LeaseOptions { return &pb.LeaseOptions{Ttl: durationpb.New(ttl)} }
