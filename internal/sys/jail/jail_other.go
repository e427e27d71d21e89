//go:build !linux

package jail

import (
	"errors"
	"net"
	"os/exec"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
)

// Main does nothing on this system.
func Main() {}

func namespaces() uintptr { return 0 }

type socketSource struct{}

func isolate(*exec.Cmd, confine.Policy, uintptr) (*socketSource, error) {
	return nil, errors.ErrUnsupported
}

func (*socketSource) dial(uint16) (net.Conn, error)       { return nil, errors.ErrUnsupported }
func (*socketSource) listen(uint16) (net.Listener, error) { return nil, errors.ErrUnsupported }
func (*socketSource) close()                              {}
