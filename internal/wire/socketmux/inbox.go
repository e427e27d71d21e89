package socketmux

import (
	"net"
	"slices"
)

// inbox keeps what a socket has received in its frames. One buffer would grow to several times the window, and stay so.
type inbox struct {
	parts net.Buffers
	size  int
}

// add keeps data. It joins small parts, so that they cost no more memory than their size.
func (in *inbox) add(data []byte) {
	if last := len(in.parts) - 1; last >= 0 && len(in.parts[last]) < 1<<10 {
		in.parts[last] = append(in.parts[last], data...)
	} else {
		in.parts = append(in.parts, slices.Clip(data))
	}
	in.size += len(data)
}

func (in *inbox) take(p []byte) int {
	n, _ := in.parts.Read(p) // its only error is EOF
	in.size -= n
	return n
}
