package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/testkit/reference"
)

// inputs is what a user gives the broker. An empty file means no --config.
type inputs struct {
	args, env []string
	file      string
}

func (in inputs) setUp(t *testing.T) (args []string) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, envPrefix) {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	for _, entry := range in.env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	if in.file != "" {
		path := filepath.Join(t.TempDir(), "broker.conf")
		if err := os.WriteFile(path, []byte(in.file), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("BROKER_CONFIG", path)
	}
	return append([]string{}, in.args...)
}

func (in inputs) parse(t *testing.T) (parsed *config, err error) {
	t.Helper()
	command := newCommand(func(c *config) error { parsed = c; return nil })
	command.SetArgs(in.setUp(t))
	err = command.Execute()
	return parsed, err
}

func TestFlagThenVariableThenFile(t *testing.T) {
	c, err := inputs{
		args: []string{"--max-leases", "1"},
		env:  []string{"BROKER_MAX_LEASES=2", "BROKER_MAX_QUEUE=2", "BROKER_LEASE_TTL="},
		file: "\uFEFF# saved on Windows\r\nmax-leases: 3\r\nmax-queue: 3\r\nlease-ttl: 3s\r\nlisten: unix:///tmp/b.sock\r\n",
	}.parse(t)
	if err != nil {
		t.Fatal(err)
	}
	if l := c.leases.limits; l.MaxLeases != 1 || l.MaxQueue != 2 || l.TTL != 3*time.Second || l.MaxWait != 10*time.Minute {
		t.Errorf("got %+v", l)
	}
	if c.network.grpc != (address{"unix", "/tmp/b.sock"}) || c.network.http != (address{"tcp", "127.0.0.1:7071"}) {
		t.Errorf("got %+v", c.network)
	}
}

func TestVariablesOfOthersAreLeftAlone(t *testing.T) {
	_, err := inputs{env: []string{
		"BROKER_ADDR=x", "BROKER_TOKEN=x", "BROKER_CDP_URL=x",
		"BROKER_PORT=tcp://10.0.0.1:7070", "BROKER_PORT_7070_TCP_ADDR=x", "BROKER_SERVICE_HOST=x",
		"BROKER_SERVICE_PORT_GRPC=1",
		"BROKER_PEERS_PORT=tcp://10.0.0.1:7070", "BROKER_PEERS_PORT_7070_TCP=x", "BROKER_PEERS_SERVICE_HOST=x",
	}}.parse(t)
	if err != nil {
		t.Error(err)
	}
}

func TestMistakesAreNamedWithTheirSource(t *testing.T) {
	for want, in := range map[string]inputs{
		`unknown flag: --max-lease `:                     {args: []string{"--max-lease=1"}},
		`unknown command "start"`:                        {args: []string{"start"}},
		`--max-leases.*"0" is not a whole number from 1`: {args: []string{"--max-leases=0"}},
		`--lease-ttl.*5ms is less than 1s`:               {args: []string{"--lease-ttl=5ms"}},
		`--listen.*needs an IP address`:                  {args: []string{"--listen=broker.example:7070"}},
		`--advertise-url.*scheme "ftp"`:                  {args: []string{"--advertise-url=ftp://host"}},
		`configuration file missing.yaml`:                {args: []string{"--config=missing.yaml"}},
		`^unknown variable BROKER_MAXLEASES: [^=]*$`:     {env: []string{"BROKER_MAXLEASES=1"}},
		`unknown variable BROKER_HTTP_PORT`:              {env: []string{"BROKER_HTTP_PORT=80"}},
		`variable BROKER_LOG_LEVEL: "loud" is not one`:   {env: []string{"BROKER_LOG_LEVEL=loud"}, file: "log-level: info"},
		`unknown key "max_leases" in .*broker.conf`:      {file: "max_leases: 1"},
		`unknown key "log.level"`:                        {file: "log:\n  level: info"},
		`unknown key "help"`:                             {file: "help: true"},
		`unknown key "config"`:                           {file: "config: other.yaml"},
		`lease-ttl in .*broker.conf: "30" is not a dur`:  {file: "lease-ttl: 30"},
		`max-queue in .*"1.5" is not a whole`:            {file: "max-queue: 1.5"},
		`max-leases in .*: it has no value`:              {file: "max-leases:"},
		`listen in .*a list or a map`:                    {file: "listen: [a, b]"},
		`state-dir in .*a list or a map`:                 {file: "state-dir: {a: b}"},
		`(?s)broker.conf.*line 2.*already defined`:       {file: "max-queue: 1\nmax-queue: 2"},
		`broker.conf: it has a second YAML document`:     {file: "max-queue: 1\n---\ntls-client-ca: ca.crt"},
		`(?s)"first".*"second".*max-queue`:               {file: "first: 1\nsecond: 2\nmax-queue: -1"},
	} {
		t.Run("", func(t *testing.T) {
			if _, err := in.parse(t); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}

func TestAFeatureOnlyRegistersItsFlags(t *testing.T) {
	flags := (&config{}).flags()
	fromFile, fromVariable := flags.StringArray("a", []string{"default"}, ""), flags.StringArray("b-c", nil, "")
	on := flags.Bool("on", false, "")
	inputs{env: []string{"BROKER_B_C=--x=1,2\n--y z"}, file: "a: [one, 2]\non: true"}.setUp(t)
	if err := loadSettings(flags); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(*fromFile, []string{"one", "2"}) ||
		!slices.Equal(*fromVariable, []string{"--x=1,2", "--y z"}) || !*on {
		t.Errorf("got %q, %q and %v", *fromFile, *fromVariable, *on)
	}
}

func TestReference(t *testing.T) {
	var text strings.Builder
	headings, groups := grouped((&config{}).flags())
	for _, heading := range headings {
		var flags []*pflag.Flag
		groups[heading].VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag) })
		text.WriteString("\n### " + heading + "\n\n" + reference.Flags(flags))
	}
	reference.Check(t, "../../docs/configuration.md", text.String())
}

func TestDefaultMaxLeases(t *testing.T) {
	for _, test := range []struct {
		memory, descriptors uint64
		want                int
	}{
		{2 << 30, 1 << 20, 13}, {64 << 30, 1024, 24}, {64 << 30, 1 << 20, 248}, {256 << 20, 1024, 1},
		{1 << 30, 64, 1}, {0, 0, 29},
	} {
		if got := defaultMaxLeases(test.memory, test.descriptors); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestLeasesAreSpreadOverBrowsers(t *testing.T) {
	for args, want := range map[string][2]int{
		"": {8, 39}, "--max-browsers 2": {93, 2}, "--max-browser-leases 100 --browsers 3": {100, 18},
	} {
		c, err := inputs{args: strings.Fields(args)}.parse(t)
		if err != nil {
			t.Fatal(err)
		}
		browsers := &c.browsers
		browsers.fit(newCapacity(0, 1<<20, 185, 1000))
		if got := [2]int{browsers.pool.PerBrowser, browsers.pool.Most}; got != want {
			t.Errorf("%q: got %v leases on each and browsers, want %v", args, got, want)
		}
	}
}

func TestHelpBeginsWithTheCommonFlags(t *testing.T) {
	var help strings.Builder
	command := newCommand(nil)
	command.SetOut(&help)
	command.SetArgs([]string{"--help"})
	if err := command.Execute(); err != nil {
		t.Fatal(err)
	}
	_, groups, _ := strings.Cut(help.String(), "Common flags:\n")
	common, rest, _ := strings.Cut(groups, "\n\n")
	if got, want := strings.Count(common, "\n")+1, len(commonFlags)+2; got != want { // with --help and --version
		t.Errorf("%d flags come first, want %d:\n%s", got, want, common)
	}
	(&config{}).flags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(commonFlags, flag.Name) && !strings.Contains(rest, "      --"+flag.Name+" ") {
			t.Errorf("--%s is in no group", flag.Name)
		}
	})
}
