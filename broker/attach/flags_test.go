package attach

import (
	"encoding/json"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

func TestMergeFlags(t *testing.T) {
	got := mergeFlags(strings.Fields(`--disable-features=A,B --disable-extensions --enable-features=C,D --x
		--blink-settings=p=1,q=1 --disable-features=D,A, --enable-features=B:k/v --blink-settings=q=2 --load-extension=e`))
	want := strings.Fields(`--x --load-extension=e --blink-settings=p=1,q=2 --disable-features=D,A ` +
		`--enable-features=C,B:k/v`)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestV8Flags(t *testing.T) {
	const asked = "--js-flags=--expose-gc"
	for name, c := range map[string]struct {
		shell bool
		spec  Spec
		want  string
	}{
		"a shared shell":          {true, Spec{}, ForRecycling},
		"a shell of one's own":    {true, Spec{Exclusive: true}, ""},
		"full Chrome":             {false, Spec{}, ""},
		"a launch that has flags": {true, Spec{Flags: []string{asked}}, asked},
	} {
		launcher := Launcher{builds: []builds.Build{{Shell: c.shell}}, spec: c.spec}
		last := "" // is the one that Chrome reads
		for _, flag := range launcher.commandLine("profile") {
			if strings.HasPrefix(flag, "--js-flags=") {
				last = flag
			}
		}
		if last != c.want {
			t.Errorf("%s gets %q, want %q", name, last, c.want)
		}
	}
}

func TestTheNetworkKeepsItsProcessUnderALowLimit(t *testing.T) {
	for descriptors, want := range map[uint64]bool{0: false, 4096: false, 8192: runtime.GOOS == "linux"} {
		if got := slices.Contains(forSharing(descriptors), "--enable-features=NetworkServiceInProcess2"); got != want {
			t.Errorf("with %d descriptors, the network is in the browser's process: %v", descriptors, got)
		}
	}
}

func TestRefusedFlags(t *testing.T) {
	for _, flag := range []string{"no-sandbox", "https://x.test", "--", "--lang de", "--user-data-dir=/x",
		"--remote-debugging-pipe"} {
		_, err := NewLauncher(LaunchOptions{Flags: []string{flag}})
		wantError(t, err, flag)
	}
}

// A new Playwright that changes its flags fails this test.
func TestFlagsArePlaywrights(t *testing.T) {
	cmd := exec.Command("node", "-e", `(async () => {
		const server = await require('playwright-core').chromium.launchServer({ executablePath: process.argv[1] });
		console.log(JSON.stringify(server.process().spawnargs.slice(1)));
		await server.kill();
	})()`, testbrowser.HeadlessShell(t))
	cmd.Dir = testbrowser.Root(t)
	var theirs []string
	if err := json.Unmarshal(must(cmd.Output()), &theirs); err != nil || len(theirs) == 0 {
		t.Fatal(theirs, err)
	}
	items := func(flags []string) (all []string) {
		for _, flag := range flags {
			name, list, _ := strings.Cut(flag, "=")
			for item := range strings.SplitSeq(list, ",") {
				all = append(all, name+"="+item)
			}
		}
		return all
	}
	unwanted := []string{
		"--no-sandbox=", "--unsafely-disable-devtools-self-xss-warnings=",
		"--do-not-de-elevate=", "--edge-skip-compat-layer-relaunch=", "--disable-features=TcpPortRandomizationWin", // Windows
	}
	known := append(items(slices.Concat(baseFlags, launchflags.Default)), unwanted...)
	for _, item := range items(theirs) {
		if !slices.Contains(known, item) && !strings.HasPrefix(item, "--user-data-dir=") {
			t.Errorf("Playwright passes %s, and the broker does not", item)
		}
	}
	for _, item := range items(launchflags.Default) {
		if !slices.Contains(items(theirs), item) {
			t.Errorf("the broker passes %s, and Playwright does not", item)
		}
	}
}
