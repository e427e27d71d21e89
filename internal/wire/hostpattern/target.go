package hostpattern

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Target is where a connection goes. Equal targets compare equal if they come from NewTarget or ParseTarget.
type Target struct {
	Host string // a name, or an IP address without brackets
	Port uint16
}

// NewTarget brings a host into its one form.
func NewTarget(host string, port uint16) Target {
	host = strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"))
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	}
	return Target{host, port}
}

// ParseTarget reads HOST:PORT, or HOST alone if there is a default port.
func ParseTarget(text string, defaultPort uint16) (Target, error) {
	host, port, err := splitPort(text)
	if port == 0 {
		port = defaultPort
	}
	target := NewTarget(host, port)
	if err != nil || port == 0 || !target.IP().IsValid() && !isName(target.Host, "") {
		return Target{}, fmt.Errorf("%.300q is not HOST:PORT", text)
	}
	return target, nil
}

// splitPort gives port 0 for a text without one.
func splitPort(text string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		return text, 0, nil
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return "", 0, fmt.Errorf("%q is not a port", digits)
	}
	return host, uint16(number), nil
}

func isName(host, more string) bool {
	return host != "" && len(host) <= 255 && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_."+more) == ""
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// IP is the host's address, which is not valid if the host is a name.
func (t Target) IP() netip.Addr {
	ip, _ := netip.ParseAddr(t.Host)
	return ip
}

// IsLocalhost reports whether the host is one of the names that browsers take for loopback without resolving them.
func (t Target) IsLocalhost() bool {
	name := strings.TrimSuffix(t.Host, ".")
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// IsLoopback reports whether the target is on the machine that dials it. So is 0.0.0.0, which servers like to print.
func (t Target) IsLoopback() bool {
	ip := t.IP().WithZone("")
	return t.IsLocalhost() || ip.IsLoopback() || ip.IsUnspecified()
}

// LocalhostIPs is what localhost stands for, in Chrome's order.
func LocalhostIPs() []netip.Addr {
	return []netip.Addr{netip.IPv6Loopback(), netip.AddrFrom4([4]byte{127, 0, 0, 1})}
}
