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
	policy, err := NewPolicy(allowed)
	if err != nil {
		t.Fatal(err)
	}
	return policy.Classify(flags)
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
		if err != nil || launch.Special || len(launch.Browser) == 0 {
			t.Errorf("%s: got %+v, %v", client, launch, err)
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
		"--window-size=1,2|--window-size=1280x720":      {Width: 1280, Height: 720},
		"--user-agent=A b=c":                            {UserAgent: "A b=c"},
		"--lang=de_CH.UTF-8":                            {Locale: "de-CH", Languages: "de-CH"},
		"--lang=fr|--accept-lang=de-CH, en;q=0.8":       {Locale: "fr", Languages: "de-CH,en"},
		"--proxy-server=p:1|--proxy-bypass-list=a;b":    {Proxy: "p:1", ProxyBypass: "a;b"},
		"--proxy-server='direct://'":                    {},
		"--proxy-server=p:1|--no-proxy-server":          {noProxy: true},
		"--host-resolver-rules=MAP a b":                 {MapsHosts: true},
		"--ignore-certificate-errors":                   {IgnoreCertificateErrors: true},
		"--ignore-certificate-errors-spki-list":         {},
		"--disable-features=site-per-process,Translate": {Withheld: []string{"--disable-features=site-per-process"}},

		`--host-resolver-rules="MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"`: {},
	} {
		if got, err := classify(t, nil, strings.Split(flags, "|")...); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", flags, got, err)
		}
	}
}

func TestRefusalsNameTheFlagAndNoValue(t *testing.T) {
	for flag, name := range map[string]string{
		"--disable-web-security":                          "--disable-web-security",
		"-allow-file-access-from-files":                   "--allow-file-access-from-files",
		"--renderer-cmd-prefix=secret":                    "--renderer-cmd-prefix",
		"--load-extension=secret":                         "--load-extension",
		"--ignore-certificate-errors-spki-list=secret":    "--ignore-certificate-errors-spki-list",
		"--force-fieldtrials=secret/1/":                   "--force-fieldtrials",
		"--force-color-profile=secret":                    "--force-color-profile",
		"--Hide-Scrollbars":                               "--Hide-Scrollbars",
		"--disable-features=Translate,IsolateOrigins":     "--disable-features=IsolateOrigins",
		"--enable-features=PdfOopif<Trial":                "--enable-features=PdfOopif<Trial",
		"--blink-settings=webSecurityEnabled=false":       "--blink-settings=webSecurityEnabled=false",
		"--enable-blink-features=IdleDetection,MojoJS":    "--enable-blink-features=MojoJS",
		"--enable-features=ThirdPartyStoragePartitioning": "--enable-features=ThirdPartyStoragePartitioning",
	} {
		_, err := classify(t, nil, "--headless", flag)
		refused, ok := errors.AsType[*RefusedError](err)
		if !ok || !slices.Equal(refused.Flags, []string{name}) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestFlagsThatMakeNoSense(t *testing.T) {
	for flag, part := range map[string]string{
		"--window-size=0,10":         "WIDTH,HEIGHT",
		"--lang=no such":             "not a language",
		"--user-agent=a\r\nX-B: c":   "control character",
		"--user-data-dir=/x":         "--profile",
		"--remote-debugging-port=80": "through the lease",
		"about:blank":                "--name=value",
		"--":                         "--name=value",
		"--v=a\x00b":                 "--name=value",
	} {
		if _, err := classify(t, nil, flag); err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%q: got %v, want %q", flag, err, part)
		}
	}
}

func TestOperatorsFlags(t *testing.T) {
	allowed := []string{
		"--js-flags", "--force-device-scale-factor=2", "--enable-features=A,B",
		"--disable-site-isolation-trials",
	}
	for _, flag := range []string{
		"--js-flags=--expose-gc", "--force-device-scale-factor=2", "--enable-features=B",
	} {
		if launch, err := classify(t, allowed, flag); err != nil || !launch.Special || !slices.Equal(launch.Browser, []string{flag}) {
			t.Errorf("%s: got %+v, %v", flag, launch, err)
		}
	}
	want := Launch{Browser: []string{"--disable-site-isolation-trials"}}
	if launch, err := classify(t, allowed, want.Browser...); err != nil || !reflect.DeepEqual(launch, want) {
		t.Errorf("a flag that would be withheld: got %+v, %v", launch, err)
	}
	for _, flag := range []string{"--force-device-scale-factor=3", "--enable-features=A,C", "--disable-features=A"} {
		if _, err := classify(t, allowed, flag); err == nil {
			t.Errorf("%s was allowed", flag)
		}
	}
	for _, pattern := range []string{"js-flags", "--a --b", "--user-data-dir", "--remote-debugging-port=1"} {
		if _, err := NewPolicy([]string{pattern}); err == nil {
			t.Errorf("the operator could allow %q", pattern)
		}
	}
}
