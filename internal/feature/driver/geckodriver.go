package driver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/webdriver"
)

// The ports of a geckodriver, after its own.
const (
	marionettePort = iota + 1
	bidiPort
	proxyPort
)

// firefoxVariables keep Firefox off the display, and let a preference turn off Mozilla's settings service.
var firefoxVariables = []string{"MOZ_HEADLESS=1", "MOZ_REMOTE_SETTINGS_DEVTOOLS=1", "MOZ_CRASHREPORTER_DISABLE=1"}

func startGeckodriver(ctx context.Context, s *session) error {
	w, err := newWebDriver(s, proxyPort+1)
	if err != nil {
		return err
	}
	w.adapt = s.adaptForFirefox
	ports := s.process.ports
	cmd := exec.Command(s.path, "--binary", s.browserPath, "--log", "error", fmt.Sprint("--port=", ports[0]),
		fmt.Sprint("--marionette-port=", ports[marionettePort]), fmt.Sprint("--websocket-port=", ports[bidiPort]))
	cmd.Env = slices.Concat(firefoxVariables, s.zone())
	if err := w.start(ctx, cmd, needsOfBrowser(s.browserPath)...); err != nil {
		return err
	}
	s.open(w, w.look)
	return nil
}

// plainVariable matches those that a client may set for Firefox.
var plainVariable = regexp.MustCompile(`^(TZ|LANG|LANGUAGE|LC_\w+|MOZ_HEADLESS(_WIDTH|_HEIGHT)?)$`)

func (s *session) adaptForFirefox(asked webdriver.Object) error {
	options := asked.Object(webdriver.FirefoxOptions)
	kept := []string{"args", "prefs", "profile", "env", "log"}
	if err := s.keepOnly(options, webdriver.FirefoxOptions, kept); err != nil {
		return err
	}
	variables := options.Object("env")
	for name := range variables {
		if !plainVariable.MatchString(name) {
			delete(variables, name)
			s.leaveOut("variables", name)
		}
	}
	preferences := options.Object("prefs")
	clients, err := firefoxProxy(asked.Object("proxy"), preferences)
	if err != nil {
		return err
	}
	if _, err := s.routeFirefox(preferences, clients); err != nil {
		return err
	}
	maps.Copy(preferences, webdriver.Object{
		"browser.download.dir": s.downloads(), "browser.download.folderList": 2, "browser.download.useDownloadDir": true,
		"marionette.port": s.process.ports[marionettePort],
	})
	delete(asked, "proxy")
	delete(asked, "moz:debuggerAddress")
	options["args"], options["prefs"] = s.plainArguments(options.Texts("args")), preferences
	asked[webdriver.FirefoxOptions] = options
	return nil
}

// plainArgument matches the flags of Firefox that name nothing of the host's, and their numbers.
var plainArgument = regexp.MustCompile(`^(--?(headless|width|height|window-size|private|private-window|kiosk|` +
	`safe-mode|no-remote|new-instance)([= ]|$))?[\d,x]*$`)

// plainArguments are those for a browser that is no Chromium. Chrome's, which suites pass to all, do nothing there.
func (s *session) plainArguments(arguments []string) []string {
	kept := []string{}
	for _, argument := range arguments {
		name, _ := launchflags.Split(argument)
		if plainArgument.MatchString(argument) {
			kept = append(kept, argument)
		} else if name != "" && name != "--no-sandbox" && !strings.HasPrefix(name, "--disable-") {
			s.leaveOut("flags", name)
		}
	}
	return kept
}

// routeFirefox sends all of its traffic to the broker, by name, and localhost as a secure context.
func (s *session) routeFirefox(preferences webdriver.Object, clients *proxyrules.Rules) (proxyrules.Protocol, error) {
	port := s.process.ports[proxyPort]
	protocol, err := s.routeBrowser(port, clients)
	maps.DeleteFunc(preferences, func(name string, _ any) bool { return strings.HasPrefix(name, "network.proxy.") })
	settings := webdriver.Object{"socks": "127.0.0.1", "socks_port": port, "http": "", "ssl": ""}
	if protocol == proxyrules.HTTP {
		settings = webdriver.Object{"socks": "", "http": "127.0.0.1", "http_port": port, "ssl": "127.0.0.1", "ssl_port": port}
	}
	maps.Copy(settings, webdriver.Object{
		"type": 1, "socks_version": 5, "socks5_remote_dns": true, "no_proxies_on": "", "failover_direct": false,
		"allow_hijacking_localhost": true, "testing_localhost_is_secure_when_hijacked": true,
	})
	for name, value := range settings {
		preferences["network.proxy."+name] = value
	}
	preferences["services.settings.server"] = "data:,#remote-settings-dummy/v1"
	return protocol, err
}

// firefoxProxy reads the proxy that a client asks for, by its capability or by preferences. The broker follows that.
func firefoxProxy(capability, preferences webdriver.Object) (*proxyrules.Rules, error) {
	kind := cmp.Or(capability.Text("proxyType"), fmt.Sprint(preferences["network.proxy.type"]))
	if slices.Contains([]string{"pac", "autodetect", "2", "4"}, kind) {
		return nil, refuse.Unsupported.Errorf("the broker cannot run a proxy script: name the proxy itself")
	} else if kind != "manual" && kind != "1" {
		return nil, nil
	}
	socksVersion := cmp.Or[any](capability["socksVersion"], preferences["network.proxy.socks_version"], 5)
	socks := fmt.Sprint("socks=socks", socksVersion, "://")
	var servers []string
	for name, rule := range map[string]string{"http": "http=", "ssl": "https=", "socks": socks} {
		address := capability.Text(name + "Proxy")
		if host := preferences.Text("network.proxy." + name); address == "" && host != "" {
			address = net.JoinHostPort(host, fmt.Sprint(preferences["network.proxy."+name+"_port"]))
		}
		if address != "" {
			servers = append(servers, rule+address)
		}
	}
	bypass := append(capability.Texts("noProxy"), preferences.Text("network.proxy.no_proxies_on"))
	if preferences["network.proxy.allow_hijacking_localhost"] == true {
		bypass = slices.Insert(bypass, 0, "<-loopback>")
	}
	rules, err := proxyrules.Parse(strings.Join(servers, ";"), strings.Join(bypass, ","))
	if err != nil {
		return nil, refuse.Invalid.Errorf("%v", err)
	}
	return rules, nil
}
