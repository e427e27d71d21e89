package main

import (
	"fmt"
	"regexp"
	"strings"
	"text/template"
)

// serviceFiles start the broker again after a failure, but not after `brokerctl drain`. The Task Scheduler cannot tell
// the two apart: it takes a task that has started for a success. So it starts one each minute, unless that is running.
var serviceFiles = template.Must(template.New("").Funcs(template.FuncMap{
	"literal": strings.NewReplacer("%", "%%").Replace,
	"quoted":  strings.NewReplacer("%", "%%", `\`, `\\`, `"`, `\"`).Replace,
	"word":    strings.NewReplacer("%", "%%", `\`, `\\`, `"`, `\"`, "$", "$$").Replace,
}).Parse(`
{{- define "systemd" -}}
[Unit]
Description=Browser Broker
StartLimitIntervalSec=60
StartLimitBurst=5

[Service]
ExecStart="{{quoted .Path}}"{{range .Args}} "{{word .}}"{{end}}
WorkingDirectory=-{{literal .Dir}}/
{{range $name, $value := .Env}}Environment="{{$name}}={{quoted $value}}"
{{end -}}
Restart=on-failure
RestartSec=1
# SIGTERM goes to the broker alone, so that its browsers serve the running leases to their end.
KillMode=mixed
TimeoutStopSec={{printf "%.0f" .StopTime.Seconds}}
OOMPolicy=continue

[Install]
WantedBy=default.target
{{end}}

{{- define "launchd" -}}
<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{{.Name}}</string>
  <key>ProgramArguments</key>
  <array><string>{{html .Path}}</string>{{range .Args}}<string>{{html .}}</string>{{end}}</array>
  <key>WorkingDirectory</key><string>{{html .Dir}}</string>
  <key>EnvironmentVariables</key>
  <dict>{{range $name, $value := .Env}}<key>{{$name}}</key><string>{{html $value}}</string>{{end}}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Interactive</string>
  <key>ExitTimeOut</key><integer>{{printf "%.0f" .StopTime.Seconds}}</integer>
  <key>StandardErrorPath</key><string>{{html .Log}}</string>
</dict>
</plist>
{{end}}

{{- define "task" -}}
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Browser Broker</Description></RegistrationInfo>
  <Triggers>
    <LogonTrigger><UserId>{{html .User}}</UserId></LogonTrigger>
    <TimeTrigger><Repetition><Interval>PT1M</Interval></Repetition>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary></TimeTrigger>
  </Triggers>
  <Principals><Principal id="Author"><UserId>{{html .User}}</UserId>
    <LogonType>InteractiveToken</LogonType></Principal></Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
  </Settings>
  <Actions Context="Author"><Exec>
    <Command>"{{html .Path}}"</Command>
    <Arguments>{{html .CommandLine}}</Arguments>
    <WorkingDirectory>{{html .Dir}}</WorkingDirectory>
  </Exec></Actions>
</Task>
{{end}}`))

type serviceFile struct {
	program
	Name, Log, User, CommandLine string
}

func (f serviceFile) render(system string) string {
	var text strings.Builder
	if err := serviceFiles.ExecuteTemplate(&text, system, f); err != nil {
		panic(err) // no value can cause one
	}
	return text.String()
}

func systemdUnit(p program) string { return serviceFile{program: p}.render("systemd") }

func launchdAgent(p program, log string) string {
	return serviceFile{program: p, Name: serviceName, Log: log}.render("launchd")
}

var (
	// Windows doubles only the backslashes before a quote.
	beforeQuote = regexp.MustCompile(`(\\*)("|$)`)
	// The Task Scheduler replaces these, and has no way to escape them.
	taskVariable = regexp.MustCompile(`%[A-Za-z_][\w()]*%|\$\(Arg\d+\)`)
)

func taskDefinition(p program, user string) (string, error) {
	var words []string
	for _, arg := range p.Args {
		if variable := taskVariable.FindString(arg); variable != "" {
			return "", fmt.Errorf("the Task Scheduler would replace %s in a flag: put that into a --config file", variable)
		}
		words = append(words, `"`+strings.ReplaceAll(beforeQuote.ReplaceAllString(arg, "$1$1$2"), `"`, `\"`)+`"`)
	}
	return serviceFile{program: p, User: user, CommandLine: strings.Join(words, " ")}.render("task"), nil
}
