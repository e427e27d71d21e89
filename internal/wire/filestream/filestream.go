// Package filestream carries one transfer of files over a stream, in either direction, with bounded memory.
// files.proto describes the exchange.
package filestream

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// Wire is the stream of one transfer.
type Wire interface {
	Send(*pb.FilePart) error
	Recv() (*pb.FilePart, error)
}

// BrokenError means that the stream failed, and not the transfer: another stream may do better.
type BrokenError struct{ Cause error }

func (e *BrokenError) Error() string { return "the stream broke: " + e.Cause.Error() }

// IsBroken reports whether err is a *BrokenError.
func IsBroken(err error) bool { return errors.As(err, new(*BrokenError)) }

var errOutOfTurn = errors.New("a piece of the transfer came out of turn")

// End sends a direction's last piece. path may be empty, and so may failure.
func End(wire Wire, path string, failure error) error {
	end := &pb.FileEnd{Path: strings.ToValidUTF8(path, "\uFFFD")}
	if failure != nil {
		end.Error = strings.ToValidUTF8(failure.Error(), "\uFFFD")
	}
	return send(wire, &pb.FilePart{Kind: &pb.FilePart_End{End: end}})
}

// send returns the other side's reason, if that has ended the stream. gRPC gives it only to Recv.
func send(wire Wire, part *pb.FilePart) (err error) {
	if wire.Send(part) == nil {
		return nil
	}
	for err == nil {
		_, err = receive(wire)
	}
	return err
}

// receive turns an end that tells of a failure into an error.
func receive(wire Wire) (*pb.FilePart, error) {
	part, err := wire.Recv()
	if err != nil {
		return nil, &BrokenError{err}
	}
	if failure := part.GetEnd().GetError(); failure != "" {
		return nil, errors.New(failure)
	}
	return part, nil
}

// StaysBehind reports whether a file or folder in a profile is of one run or one machine, and does not travel.
func StaysBehind(name string) bool {
	return strings.HasPrefix(name, "Singleton") || strings.HasPrefix(name, ".brokerctl") || slices.Contains([]string{
		".lock", "lockfile", "DevToolsActivePort", "Crashpad", "BrowserMetrics", "BrowserMetrics-spare.pma", "GPUCache",
		"component_crx_cache", "ShaderCache", "GrShaderCache", "GraphiteDawnCache", "DawnGraphiteCache", "DawnWebGPUCache",
	}, name)
}

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// Unescape decodes the path of a file: URL. As Chrome, it leaves a stray % alone.
func Unescape(path string) string {
	return escape.ReplaceAllStringFunc(path, func(code string) string {
		plain, _ := url.PathUnescape(code)
		return plain
	})
}
