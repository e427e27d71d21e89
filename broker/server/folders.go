package server

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/fleet"
)

// folderID is the same for the replicas that share a data folder. One that cannot be written counts as nobody else's.
func folderID(dataDir string) string {
	path, own := filepath.Join(dataDir, "folder-id"), rand.Text()
	_ = os.MkdirAll(dataDir, 0o700)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, _ = file.WriteString(own)
		_ = file.Close()
	}
	for tries := 0; errors.Is(err, fs.ErrExist) && tries < 50; tries++ {
		if stored, _ := os.ReadFile(path); len(stored) == len(own) {
			return ValidText(string(stored))
		}
		time.Sleep(20 * time.Millisecond) // another replica is just writing it
	}
	return own
}

// Peer is the connection to another replica.
type Peer = grpc.ClientConnInterface

// Ask is a question for one.
type Ask[T any] func(ctx context.Context, peer Peer) (T, error)

// AskOtherFolders asks one replica for each data folder that is not this one's, which is none on a shared volume.
func AskOtherFolders[T any](ctx context.Context, s *Server, ask Ask[T]) (answers []T, missing []*pb.MissingReplica) {
	if !s.router.mayForward(ctx) {
		return nil, nil
	}
	members, covered := s.router.fleet.Members(), map[string]bool{"": true, s.folder: true}
	var chosen []fleet.Member
	for _, answering := range []bool{true, false} {
		for _, m := range members {
			if answering == (m.Err == nil) && !covered[m.Folder] {
				chosen, covered[m.Folder] = append(chosen, m), true
			}
		}
	}
	return askEach(ctx, chosen, ask)
}

// OrInOtherFolder returns this replica's answer, unless that is the refusal miss and another data folder has the thing.
func OrInOtherFolder[T any](ctx context.Context, s *Server, own T, err error, miss error, ask Ask[T]) (T, error) {
	if errors.Is(err, miss) {
		if found, _ := AskOtherFolders(ctx, s, ask); len(found) > 0 {
			return found[0], nil
		}
	}
	return own, err
}
