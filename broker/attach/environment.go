package attach

import (
	"regexp"
	"slices"
)

// notForBrowsers matches the broker's own variables, and those that lead to the user's desktop: its display, buses,
// sound, keyring, agents, input methods and printers. A wrapper may need any other.
var notForBrowsers = regexp.MustCompile(`^(BROKER_|WAYLAND_|DBUS_|XDG_SESSION_|XDG_SEAT|GNOME_|KDE_|GDK_BACKEND|` +
	`PULSE_|PIPEWIRE_|ALSA_|JACK_|SPEECHD_|AT_SPI_|IBUS_|CUPS_|SSH_A|GPG_|KRB5CCNAME|` +
	`(DISPLAY|XAUTHORITY|ICEAUTHORITY|SESSION_MANAGER|DESKTOP_SESSION|XDG_CURRENT_DESKTOP|XDG_RUNTIME_DIR|XDG_VTNR|` +
	`SWAYSOCK|GTK_IM_MODULE|QT_IM_MODULE|XMODIFIERS|PRINTER|LPDEST|NOTIFY_SOCKET)=)`)

// withoutDesktop is an environment for a program that works for others, from that of the broker.
func withoutDesktop(environment []string) []string {
	// Without an address, these libraries would look in the usual places.
	return append(slices.DeleteFunc(slices.Clone(environment), notForBrowsers.MatchString),
		"DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:",
		"PULSE_SERVER=unix:/nonexistent", "CUPS_SERVER=/nonexistent")
}
