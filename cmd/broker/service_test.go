package main

import (
	"encoding/xml"
	"reflect"
	"strings"
	"testing"
	"time"
)

// awkward has text that means something to XML, to templates or on a Windows command line. e2e/deploy tests systemd.
var awkward = program{
	Path: `C:\Program Files\R&D\broker.exe`, Dir: "/home/<a> b", Env: map[string]string{"PATH": "/a&b"},
	StopTime: 330 * time.Second,
	Args:     []string{"--state-dir", `C:\my state\`, `--browser-flag=--x=a\"b </string> {{Name}} 5%`, ""},
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

func TestLaunchdAgent(t *testing.T) {
	type element struct {
		XMLName  xml.Name
		Text     string    `xml:",chardata"`
		Children []element `xml:",any"`
	}
	var plist element
	if err := xml.Unmarshal([]byte(launchdAgent(awkward, "/logs/a&b.log")), &plist); err != nil {
		t.Fatal(err)
	}
	values := map[string]element{}
	for pairs := plist.Children[0].Children; len(pairs) > 0; pairs = pairs[2:] {
		same(t, "the element before a value", pairs[0].XMLName.Local, "key")
		values[pairs[0].Text] = pairs[1]
	}
	var command []string
	for _, word := range values["ProgramArguments"].Children {
		command = append(command, word.Text)
	}
	same(t, "the command", command, append([]string{awkward.Path}, awkward.Args...))
	same(t, "RunAtLoad", values["RunAtLoad"].XMLName.Local, "true")
	same(t, "PATH", values["EnvironmentVariables"].Children[1].Text, "/a&b")
	for key, want := range map[string]string{
		"Label": serviceName, "WorkingDirectory": awkward.Dir, "ExitTimeOut": "330", "StandardErrorPath": "/logs/a&b.log",
	} {
		same(t, key, values[key].Text, want)
	}
}

func TestLogonTask(t *testing.T) {
	type task struct {
		At        string `xml:"Triggers>LogonTrigger>UserId"`
		Every     string `xml:"Triggers>TimeTrigger>Repetition>Interval"`
		Again     string `xml:"Settings>MultipleInstancesPolicy"`
		As        string `xml:"Principals>Principal>UserId"`
		Command   string `xml:"Actions>Exec>Command"`
		Arguments string `xml:"Actions>Exec>Arguments"`
	}
	var got task
	text, err := taskDefinition(awkward, `R&D\ci`)
	if err == nil {
		err = xml.Unmarshal([]byte(text), &got)
	}
	same(t, "the error", err, nil)
	same(t, "the task", got, task{
		`R&D\ci`, "PT1M", "IgnoreNew", `R&D\ci`, `"` + awkward.Path + `"`,
		`"--state-dir" "C:\my state\\" "--browser-flag=--x=a\\\"b </string> {{Name}} 5%" ""`,
	})
	if _, err := taskDefinition(program{Args: []string{"--state-dir=%TEMP%"}}, "ci"); err == nil {
		t.Error("a flag that the Task Scheduler would change was taken")
	}
}

func TestServiceMistakesAreFoundAtInstall(t *testing.T) {
	t.Setenv("BROKER_LEASE_TTL", "1m")
	for args, want := range map[string]string{
		"--lease-ttl=1m --max-laeses=2":   "unknown flag",
		"--lease-ttl=1m now":              `"now" is not a flag`,
		"--lease-ttl=1m --listen=:7070":   "--tokens-file",
		"--lease-ttl=1m --config=no.yaml": "no.yaml",
		"--max-leases=2":                  "would not get the variable BROKER_LEASE_TTL",
	} {
		if _, err := serviceConfig(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", args, err, want)
		}
	}
	if _, err := thisProgram([]string{"--replica=a\nExecStartPre=/bin/false"}, 0); err == nil {
		t.Error("a flag with a second line was taken")
	}
}
