package tunnel

import (
	"net"
	"net/netip"
	"slices"
)

// guard judges the addresses that the broker would dial for a lease.
type guard struct {
	own          []uint16
	routes       *ports
	openLoopback bool
}

const blocked = "ERR_BLOCKED_BY_ADMINISTRATOR"

var (
	errOwnPort   = &failure{blocked, "a lease may not reach the broker's own ports"}
	errLinkLocal = &failure{blocked, "a lease may not reach link-local addresses"}
	errLoopback  = &failure{blocked, "the loopback of the broker's host is closed: connect through brokerctl or " +
		"the SDK to reach the worker's, or start the broker with --allow-host-loopback"}
)

var (
	// These IPv6 ranges end in an IPv4 address, to which a gateway or the system may take the connection.
	nat64, compatible = netip.MustParsePrefix("64:ff9b::/96"), netip.MustParsePrefix("::/96")
	// EC2's metadata service has this address beside its link-local one.
	metadataIPv6 = netip.MustParseAddr("fd00:ec2::254")
)

func newGuard(config Config, routes *ports) guard {
	g := guard{routes: routes, openLoopback: true}
	for _, listener := range config.Listeners {
		if tcp, ok := listener.(*net.TCPAddr); ok {
			g.own = append(g.own, tcp.AddrPort().Port())
			g.openLoopback = g.openLoopback && (tcp.IP.IsLoopback() || config.AllowHostLoopback)
		}
	}
	return g
}

// plain strips what lets one address be written in several ways.
func plain(ip netip.Addr) netip.Addr {
	ip = ip.WithZone("").Unmap()
	if nat64.Contains(ip) || compatible.Contains(ip) && !isLoopback(ip) {
		bytes := ip.As16()
		return netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return ip
}

// isLoopback counts the unspecified address, which reaches the machine that dials it.
func isLoopback(ip netip.Addr) bool { return ip.IsLoopback() || ip.IsUnspecified() }

func (g guard) judge(address netip.AddrPort) error {
	switch ip := plain(address.Addr()); {
	case ip.IsLinkLocalUnicast() || ip == metadataIPv6:
		return errLinkLocal
	case g.isOwn(address):
		return errOwnPort
	case isLoopback(ip) && !g.openLoopback:
		return errLoopback
	}
	return nil
}

// isOwn reports whether an address is a port of the broker's, on any address of its host.
func (g guard) isOwn(address netip.AddrPort) bool {
	if !slices.Contains(g.own, address.Port()) && !g.routes.isOpen(address.Port()) {
		return false
	}
	ip := plain(address.Addr())
	if isLoopback(ip) {
		return true
	}
	addresses, err := net.InterfaceAddrs() // asked afresh, as they change
	return err != nil || slices.ContainsFunc(addresses, func(address net.Addr) bool {
		local, ok := address.(*net.IPNet)
		return ok && local.IP.Equal(ip.AsSlice())
	})
}
