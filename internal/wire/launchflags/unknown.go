package launchflags

import (
	"regexp"
	"strings"
)

// These judge, by its name and value, a flag that the table does not have. A name cannot tell that a flag is safe, so
// they are only a second guard, behind the confinement of its browser.
var (
	plainValue = regexp.MustCompile(`^(-?\w[\w+-]*(\.\d+)*([, ] ?-?\w[\w+-]*(\.\d+)*)*)?$`)
	switchName = regexp.MustCompile(`^--[a-z0-9][a-z0-9_-]*$`)

	// guarded names speak of what keeps a page from the host.
	guarded = regexp.MustCompile(`(?i)sandbox|seccomp|zygote|process($|[^io])|debug|internal($|[^i])|mojo|devtools|` +
		`for.?testing|web.?tests`)
	// acting switches write, run or reach something, even without a value.
	acting = words("trace|tracing|profiling|dump|logs|log-net|install|uninstall|pack|import|export|remote|native|" +
		"make|quic|ozone|test|enrollment")
	// locating switches take a place or a program, which a plain word can name.
	locating = words("cmd|command|exe|exec|prefix|launcher|library|plugin|paths?|dir|directory|folder|location|" +
		"files?|json|config|output|log|load|launch|socket|pipe|fd|handle|display|device|server|proxy|host|port|auth|" +
		"key|type|flags|switches|args|fieldtrials?|variations")
	// selecting switches and features choose a screen, a device, a keyring, a printer or a proxy.
	selecting = regexp.MustCompile(`(?i)capture|desktop|wayland|x11|pipewire|portal|dbus|camera|microphone|alsa|` +
		`pulse|usb|bluetooth|midi|(^|-)(hid|serial|cast|pac|dns|vr|xr)(-|$)|keyring|keychain|wallet|password|secret|` +
		`printer|printing|cups|proxy|wpad|resolver`)

	// An item of a list is a name, with a value or with a trial and parameters.
	listItem = regexp.MustCompile(`^\*?\w[\w-]*([=<:/.]-?\w[\w-]*)*$`)

	v8Flag = regexp.MustCompile(`^--?([\w-]+)(=\w+)?$`)
	// guardedV8 flags write files, or give scripts more than JavaScript has.
	guardedV8 = regexp.MustCompile(`log|prof|trace|print|dump|file|dir|path|gdb|perf|etw|snapshot|native|expose|fuzz|` +
		`test|unsafe|check|verify|protect|trap|cage|redirect|stats|abort|bounds|barrier|experimental|mock|inspect`)
)

func words(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`-(` + alternatives + `)(-|$)`)
}

func judge(f flag) kind {
	isSafe := switchName.MatchString(f.name) && plainValue.MatchString(f.value) &&
		!guarded.MatchString(f.name) && !acting.MatchString(f.name) && (f.value == "" || !locating.MatchString(f.name))
	if isList(f.name) {
		isSafe = listItem.MatchString(f.value) && !guarded.MatchString(f.value)
	}
	turnsOff := strings.HasPrefix(f.name, "--disable-")
	if isSafe && (turnsOff || !selecting.MatchString(f.name[2:]+"-"+f.value)) {
		return unknown
	}
	return doubtful
}

// safeForV8 judges the value of --js-flags.
func safeForV8(value string) bool {
	for _, flag := range strings.FieldsFunc(unquote(value), func(r rune) bool { return r == ' ' || r == ',' }) {
		match := v8Flag.FindStringSubmatch(flag)
		if match == nil {
			return false
		}
		name := strings.ReplaceAll(strings.ToLower(match[1]), "_", "-")
		if name != "expose-gc" && name != "stack-trace-limit" && (guarded.MatchString(name) || guardedV8.MatchString(name)) {
			return false
		}
	}
	return true
}
