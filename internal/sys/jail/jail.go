// Package jail runs a server that only this process can reach. Where Linux allows it, the server gets a network of its
// own with nothing but loopback, and sees no other process. The program's main function must call Main.
package jail

import (
	"context"
	"fmt"
	"net"
	"os/exec"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/procgroup"
)

// Jail is a command and its descendants.
type Jail struct {
	*procgroup.Group
	sockets *socketSource // nil if the command is on the host's network
}

// Start runs cmd, confined by policy unless that is nil. The litter folders are removed if this process dies first.
func Start(cmd *exec.Cmd, policy *confine.Policy, litter ...string) (j *Jail, err error) {
	j = &Jail{}
	if policy != nil && PrivateNetwork() {
		j.sockets, err = isolate(cmd, *policy, namespaces())
	} else if policy != nil {
		policy.Apply(cmd)
	}
	if err != nil {
		return nil, err
	}
	j.Group, err = procgroup.Start(cmd, litter...)
	for _, file := range cmd.ExtraFiles {
		_ = file.Close()
	}
	if err != nil {
		j.sockets.close()
		return nil, err
	}
	return j, nil
}

// PrivateNetwork reports whether a confined command gets a network of its own. Otherwise it listens on the host's
// loopback, and Landlock keeps it to the ports of its policy.
func PrivateNetwork() bool { return namespaces() != 0 }

// Private reports whether this command has a network of its own.
func (j *Jail) Private() bool { return j.sockets != nil }

// Dial connects to a port on the command's loopback.
func (j *Jail) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	if j.Private() {
		return j.sockets.dial(port)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", loopback(port))
}

// Listen opens a port on the command's loopback.
func (j *Jail) Listen(port uint16) (net.Listener, error) {
	if j.Private() {
		return j.sockets.listen(port)
	}
	return net.Listen("tcp", loopback(port))
}

// Kill ends all the processes and waits for them. It can be called twice.
func (j *Jail) Kill() {
	j.Group.Kill()
	j.sockets.close()
}

// FreePorts finds ports for a command that has not started.
func FreePorts(count int) (ports []uint16, err error) {
	for range count {
		listener, err := net.Listen("tcp", loopback(0))
		if err != nil {
			return nil, err
		}
		defer listener.Close() // until then the system cannot offer it again
		ports = append(ports, listener.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	return ports, nil
}

func loopback(port uint16) string { return fmt.Sprint("127.0.0.1:", port) }
