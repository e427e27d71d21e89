package launchflags

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func classify(t *testing.T, allowed []string, flags ...string) (Launch, error) {
	t.Helper()
	return Policy{Allowed: allowed}.Classify(flags)
}

// The end-to-end tests launch the clients that are installed. These are recorded from other versions.
func TestRecordedDefaultSetsAreAllowed(t *testing.T) {
	recorded, err := os.ReadFile("testdata/default-sets.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(recorded)) {
		client, flags, _ := strings.Cut(line, ": ")
		launch, err := classify(t, nil, strings.Fields(flags)...)
		if err != nil || len(launch.Special)+len(launch.Own) > 0 || len(launch.Browser) == 0 {
			t.Errorf("%s: got %+v, %v", client, launch, err)
		}
	}
}

// Some of these weaken their browser, or change what pages see.
func TestOtherToolsLaunchWithoutANotice(t *testing.T) {
	recorded, err := os.ReadFile("testdata/other-tools.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(recorded)) {
		tool, flags, _ := strings.Cut(line, ": ")
		if launch, err := classify(t, nil, strings.Fields(flags)...); err != nil ||
			len(launch.Unknown)+len(launch.LeftOut) > 0 {
			t.Errorf("%s: the table lacks %q, and %q are left out: %v", tool, launch.Unknown, launch.LeftOut, err)
		}
	}
}

func TestFlagsThatMeanTheSameShareABrowser(t *testing.T) {
	want := []string{"--disable-features=HttpsUpgrades", "--disable-features=PaintHolding", "--hide-scrollbars"}
	for _, flags := range [][]string{
		{"--hide-scrollbars", "--disable-features=PaintHolding,HttpsUpgrades"},
		{"--disable-features=HttpsUpgrades, Translate,,", "-hide-scrollbars=1", "--disable-features=PaintHolding"},
		append([]string{"--no-sandbox", "--disable-gpu", "--window-size=1,1", "--hide-scrollbars=x"}, want...),
	} {
		if launch, err := classify(t, nil, flags...); err != nil || !slices.Equal(launch.Browser, want) {
			t.Errorf("%q: got %q, %v", flags, launch.Browser, err)
		}
	}
}

func TestValues(t *testing.T) {
	for flags, want := range map[string]Launch{
		"--window-size=1,2|--window-size=1280x720":   {Width: 1280, Height: 720},
		"--user-agent=A b=c":                         {UserAgent: "A b=c"},
		"--lang=de_CH.UTF-8":                         {Locale: "de-CH", Languages: "de-CH"},
		"--lang=fr|--accept-lang=de-CH, en;q=0.8":    {Locale: "fr", Languages: "de-CH,en"},
		"--proxy-server=p:1|--proxy-bypass-list=a;b": {Proxy: "p:1", ProxyBypass: "a;b"},
		"--proxy-server='direct://'":                 {},
		"--proxy-server=p:1|--no-proxy-server":       {noProxy: true},
		"--host-resolver-rules=MAP a b":              {MapsHosts: true},
		"--ignore-certificate-errors-spki-list":      {},

		`--host-resolver-rules="MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"`: {},
	} {
		if got, err := classify(t, nil, strings.Split(flags, "|")...); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", flags, got, err)
		}
	}
}

const leftOut = 5

func rung(policy Policy, flag string) int {
	launch, err := policy.Classify([]string{flag})
	switch {
	case errors.As(err, new(*RefusedError)):
		return 4
	case err != nil:
		return 0
	case len(launch.LeftOut) > 0 && len(launch.Browser) == 0:
		return leftOut
	case len(launch.Own) > 0:
		return 3
	case len(launch.Browser) > 0:
		return 2
	}
	return 1
}

func TestEachFlagTakesItsRung(t *testing.T) {
	for want, flags := range [][]string{
		0: {"--user-data-dir=/x", "--remote-debugging-port=1", "--window-size=big", "url"},
		1: {"--no-sandbox", "--enable-use-zoom-for-dsf=false", "--lang=de", "--disk-cache-dir=/x", "--single-process"},
		2: {
			"--font-render-hinting=none", "--force-device-scale-factor=1.5", "--use-fake-device-for-media-stream=fps=20",
			"--use-gl=swiftshader",
			"--screen-info={800x600 devicePixelRatio=2}", "--site-per-process", "--ignore-certificate-errors", "--disable-http2",
			"--disable-blink-features=AutomationControlled", "--disable-features=IsolateOrigins,site-per-process",
		},
		3: {
			"--disable-web-security", "--js-flags=--expose-gc --max-old-space-size=4096", "--load-extension=/a,/b",
			"--next-year", "--next-year=1.5",
			"--next-year=plain-words, here", "--enable-features=NextYear:mode/fast", "--enable-new-url-parser",
			"--profile-directory=Profile 1",
			"--blink-settings=preferredColorScheme=0", "--use-file-for-fake-audio-capture=/a.wav%noloop",
			"--enable-features=ImageProcessing",
		},
		4: {
			"--renderer-cmd-prefix=reboot", "--utility-cmd-prefix=id", "--gpu-launcher=id", "--browser-subprocess-path=sh",
			"--type=renderer",
			"--log-net-log", "--log-file=a", "--ssl-key-log-file=a", "--trace-startup", "--pack-extension=a",
			"--gssapi-library-name=a",
			"--disable-features=NetworkServiceSandbox", "--enable-blink-features=MojoJS", "--expose-internals-for-testing",
			"--js-flags=--logfile=a", "--js-flags=--prof", "--js-flags=--allow_natives_syntax",
			"--js-flags=--expose-gc,--sandbox-testing",
			"--proxy-pac-url=a", "--proxy-pac-url", "--profile-directory=../a", "--use-gl=/a.so",
			"--auto-select-screen-capture-source", "--auto-select-desktop-capture-source=Entire screen",
		},
		leftOut: {
			"--next-year=/etc/passwd", "--next-year=../a", "--next-year=a.txt", "--next-year=$(id)", "--disable-next-sandbox",
			"--auth-server-allowlist=a", "--enable-features=A:path//etc", "--Renderer-Cmd-Prefix=id",
			"--remote-debugging-socket-name=a",
			"--proxy-auto-detect", "--password-store=gnome-libsecret", "--kiosk-printing", "--next-year-for-testing",
			"--auto-select-next-capture-source", "--enable-features=WebRtcPipeWireCamera", "--enable-system-keyring",
			"--use-next-proxy",
		},
	} {
		for _, flag := range flags {
			if got := rung(Policy{}, flag); got != want {
				t.Errorf("%s takes rung %d, want %d", flag, got, want)
			}
		}
	}
}

func TestAPolicyMovesFlags(t *testing.T) {
	policy := Policy{Allowed: []string{"--js-flags=--prof", "--log-net-log", "--enable-features=A,B", "--proxy-pac-url",
		"--proxy-auto-detect", "--kiosk-printing"}, Unconfined: true}
	for flag, want := range map[string]int{
		"--js-flags=--prof": 2, "--js-flags=--log": 4, "--log-net-log=/a": 2, "--enable-features=B": 2,
		"--enable-features=C": 1, "--disable-web-security": 3,
		"--proxy-pac-url=a": 4, "--proxy-auto-detect": leftOut, "--kiosk-printing": 2,
	} {
		if got := rung(policy, flag); got != want {
			t.Errorf("%s takes rung %d, want %d", flag, got, want)
		}
	}
	for _, pattern := range []string{"js-flags", "--user-data-dir", "--a b"} {
		if (Policy{Allowed: []string{pattern}}).Check() == nil {
			t.Errorf("%s can be allowed", pattern)
		}
	}
	if _, err := policy.Classify([]string{"--log-file=s3cret"}); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("the refusal is %v", err)
	}
	if _, err := policy.Classify([]string{"--proxy-pac-url=a"}); err == nil || strings.Contains(err.Error(), "--allow") {
		t.Errorf("the refusal of a flag that cannot be allowed is %v", err)
	}
}
