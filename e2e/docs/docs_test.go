// Package docs_test runs the commands of broker and brokerctl that the docs print.
package docs_test

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

var (
	codeBlock   = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	codeSpan    = regexp.MustCompile("`(broker(?:ctl)? [^`]+)`")
	commandLine = regexp.MustCompile(`(?m)^ *(?:\$ )?(broker(?:ctl)?(?: .*?)??)(?: +&)?(?: +#.*)?$`)
	// A mention names a command in a sentence, without its arguments.
	mention = regexp.MustCompile(`^broker(ctl)?( [a-z]+)+$`)
)

// commandsIn lists the commands of a page, and those that it only mentions.
func commandsIn(page string) (commands, mentions []string) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], strings.ReplaceAll(block[2], "\\\n", "")
		for _, line := range commandLine.FindAllStringSubmatch(text, -1) {
			if language == "sh" { // TestGuides runs the console blocks
				commands = append(commands, line[1])
			}
		}
	}
	for _, span := range codeSpan.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		if command := strings.ReplaceAll(span[1], "\n", " "); mention.MatchString(command) {
			mentions = append(mentions, command)
		} else {
			commands = append(commands, command)
		}
	}
	return commands, mentions
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

func TestPrintedCommands(t *testing.T) {
	var commands, mentions []string
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/guides/*.md", "examples/README.md"} {
		files, _ := filepath.Glob(h.Path(t, pattern))
		for _, file := range files {
			page, err := os.ReadFile(file)
			h.Check(t, err)
			printed, mentioned := commandsIn(string(page))
			commands, mentions = append(commands, printed...), append(mentions, mentioned...)
		}
	}
	h.Contains(t, "the commands found", strings.Join(commands, "\n"), "brokerctl run -- npx playwright test",
		"--role metrics", "broker --attach")

	b := h.LaunchedShell.Prepare(t).Start(t, h.BrokerOptions{})
	site := h.NewSite(t, nil)
	for _, command := range distinct(mentions) {
		t.Run(command, func(t *testing.T) {
			words := strings.Fields(command)
			help := h.Command{Path: h.Binary(t, words[0]), Args: append(words[1:], "--help")}.Start(t).Succeeds()
			h.Contains(t, "the help", help, "Usage:\n  "+command)
		})
	}
	for _, command := range distinct(commands) {
		t.Run(command, func(t *testing.T) { newReader(t, b, site).try(command) })
	}
}

// reader has a folder with what the docs assume.
type reader struct {
	t      *testing.T
	broker *h.Broker
	site   h.Site
	dir    string
}

func newReader(t *testing.T, b *h.Broker, site h.Site) reader {
	r := reader{t, b, site, h.TempDir(t)}
	certificate, key := h.Certificate(t, "localhost")
	files := map[string]string{"tls.crt": certificate, "tls.key": key, "order.json": "{}",
		"state.json": `{"cookies": [], "origins": []}`}
	for _, program := range []string{"npx", "npm", "node", "go", "pytest", "jest"} { // the reader's own tests, which pass
		files[program] = "#!/bin/sh\n"
	}
	for name, text := range files {
		h.Check(t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o700))
	}
	return r
}

// fill puts real things where a command has examples or placeholders.
func (r reader) fill(command string) string {
	constant := func(text string) func() string { return func() string { return text } }
	for _, blank := range []struct {
		pattern string
		value   func() string
	}{
		{` \[[^]]*]`, constant("")},
		{`/etc/browserbroker/`, constant("")},
		{`https://shop\.example|\bURL\b`, constant(r.site.URL)},
		{`\bDIR\b`, constant("out")},
		{`\bFILE\b`, constant("state.json")},
		{`\bNAME\b|\badmin\b`, r.profile},
		{`\bID\b|"\$id"|\bddmla7qqysns\b`, func() string { return r.idFor(strings.Fields(command)[1]) }},
	} {
		command = regexp.MustCompile(blank.pattern).ReplaceAllStringFunc(command,
			func(string) string { return blank.value() })
	}
	return command
}

func (r reader) profile() string {
	r.broker.Ctl(r.t, "profile", "import", "admin", filepath.Join(r.dir, "state.json")).Succeeds()
	return "admin"
}

// idFor gives the id of what a command of brokerctl is about.
func (r reader) idFor(command string) string {
	if command == "job" {
		return path.Base(strings.TrimSpace(r.broker.Ctl(r.t, "run", "--", "false").AwaitStderr(`#/jobs/[\w-]+\s`)))
	}
	lease := r.broker.Lease(r.t,
		&pb.LeaseOptions{Evidence: &pb.EvidenceOptions{Mode: pb.EvidenceMode_EVIDENCE_MODE_ALWAYS}})
	lease.Connect().Open(r.site.URL)
	if command == "evidence" {
		lease.Release()
	}
	return lease.ID()
}

func (r reader) try(command string) {
	t := r.t
	shell := h.Command{Path: "bash", Args: []string{"-c", "exec " + r.fill(command)}, Dir: r.dir, Env: []string{
		"HOME=" + r.dir, "XDG_STATE_HOME=", "XDG_CONFIG_HOME=", "TMPDIR=" + h.TempDir(t),
		"PATH=" + r.dir + ":" + filepath.Dir(h.Binary(t, "broker")) + ":" + os.Getenv("PATH"),
	}}
	is := func(words string) bool { return strings.HasPrefix(command+" ", words+" ") }
	if is("brokerctl") {
		shell.Env = append(shell.Env, "BROKER_ADDR="+r.broker.Addr)
	} else { // away from this machine's ports and its service manager
		h.TokensFile(filepath.Join(r.dir, "tokens.yaml")).Add(t, "web")
		shell = shell.Isolated("/run")
	}
	p := shell.Start(t)
	switch {
	case strings.HasSuffix(command, " --help"):
		p.Succeeds()
	case is("broker service"): // its flags have been checked by then; e2e/deploy has the rest
		p.Fails("does not run systemd")
	case is("broker"):
		p.AwaitStderr(`msg\W+listening`)
	case is("brokerctl lease"):
		p.AwaitStdout("cdpUrl")
	case is("brokerctl handoff"):
		p.AwaitStderr("waiting for a person")
	case is("brokerctl drain --replica"):
		p.Fails("no such peer")
	default:
		p.Succeeds()
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, unspoken := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`[^\w\n# -]`)
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/guides/*.md"} {
		files, _ := filepath.Glob(h.Path(t, pattern))
		for _, file := range files {
			page, err := os.ReadFile(file)
			h.Check(t, err)
			for _, found := range link.FindAllStringSubmatch(string(page), -1) {
				target := filepath.Join(filepath.Dir(file), cmp.Or(found[1], filepath.Base(file)))
				text, err := os.ReadFile(target)
				headings := strings.ReplaceAll(unspoken.ReplaceAllString(strings.ToLower(string(text)), ""), " ", "-")
				if errors.Is(err, fs.ErrNotExist) || found[2] != "" && !strings.Contains(headings, "#-"+found[2]+"\n") {
					t.Errorf("%s has the dead link %s", file, found[0])
				}
			}
		}
	}
}
