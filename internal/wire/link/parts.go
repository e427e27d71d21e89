package link

import (
	"bytes"
	"net"
	"slices"
)

// Parts keeps received bytes in their frames. One buffer would grow to several times their size, and stay so.
type Parts struct {
	all  net.Buffers
	size int
}

// Add keeps data. It joins small parts, so that they cost no more memory than their size.
func (p *Parts) Add(data []byte) {
	const small = 1 << 10
	if last := len(p.all) - 1; last >= 0 && len(p.all[last]) < small {
		p.all[last] = append(p.all[last], data...)
	} else {
		p.all = append(p.all, slices.Clip(data))
	}
	p.size += len(data)
}

// Len counts the bytes that have not been taken.
func (p *Parts) Len() int { return p.size }

// Take moves the oldest bytes into buffer, and counts them.
func (p *Parts) Take(buffer []byte) int {
	n, _ := p.all.Read(buffer) // its only error is EOF
	p.size -= n
	return n
}

func (p *Parts) takeAll() []byte {
	whole := bytes.Join(p.all, nil)
	*p = Parts{}
	return whole
}
