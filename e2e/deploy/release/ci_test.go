//go:build deploy

package release

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// ciJob is what a project tells the Action or the template.
type ciJob struct{ command, options, addr, token, caFile string }

// ciSystem plays a runner in a project's folder. It returns the script's process, and what would be uploaded.
type ciSystem func(t *testing.T, project string, job ciJob) (last *h.Process, uploaded string)

func readYAML(t *testing.T, path string, into any) {
	t.Helper()
	text, err := os.ReadFile(h.Path(t, path))
	h.Check(t, err)
	h.Check(t, yaml.Unmarshal(text, into))
}

func runAction(t *testing.T, project string, job ciJob) (last *h.Process, uploaded string) {
	var action struct {
		Runs struct {
			Steps []struct {
				Run       string
				Env, With map[string]string
			}
		}
	}
	readYAML(t, "deploy/github-action/action.yml", &action)
	temp := h.TempDir(t)
	contents := func(path string) string {
		text, _ := os.ReadFile(path) // no step may have written it yet
		return strings.TrimSpace(string(text))
	}
	values := map[string]string{
		"inputs.command": job.command, "inputs.options": job.options, "inputs.addr": job.addr, "inputs.token": job.token,
		"inputs.ca": contents(job.caFile),
	}
	expand := func(text string) string {
		return regexp.MustCompile(`\$\{\{ .*? }}`).ReplaceAllStringFunc(text,
			func(name string) string { return values[strings.Trim(name, "${ }")] })
	}
	for _, step := range action.Runs.Steps {
		h.Omits(t, "a step's script", step.Run, "${{")
		values["steps.get.outputs.dir"] = strings.TrimPrefix(contents(temp+"/output"), "dir=")
		if step.Run == "" {
			uploaded = expand(step.With["path"])
		} else if last == nil || last.Wait() == 0 {
			env := []string{"RUNNER_TEMP=" + temp, "GITHUB_OUTPUT=" + temp + "/output", "GITHUB_PATH=" + temp + "/path",
				"PATH=" + os.Getenv("PATH") + ":" + contents(temp+"/path")}
			for name, value := range step.Env {
				env = append(env, name+"="+expand(value))
			}
			last = h.Command{Path: "bash", Args: []string{"-eo", "pipefail", "-c", step.Run}, Env: env, Dir: project}.Start(t)
			last.Wait()
		}
	}
	return last, uploaded
}

// runTemplate runs the example's last step, with the job's options and command in place of its own.
func runTemplate(t *testing.T, project string, job ciJob) (last *h.Process, uploaded string) {
	var templates map[string]struct {
		Variables    map[string]string
		BeforeScript []string `yaml:"before_script"`
		Artifacts    struct{ Paths []string }
	}
	var example struct {
		Job struct {
			Extends   string
			Variables map[string]string
			Script    []string
		} `yaml:"browser-tests"`
	}
	readYAML(t, "deploy/gitlab/browser-broker.yml", &templates)
	readYAML(t, "examples/ci/gitlab-ci.yml", &example)
	template := templates[example.Job.Extends]
	h.Equal(t, "the flag that keeps exit codes", template.Variables["FF_USE_NEW_BASH_EVAL_STRATEGY"], "true")
	h.Omits(t, "what GitLab expands before the shell", fmt.Sprint(template.Variables, example.Job.Variables), "$")
	step, _, _ := strings.Cut(example.Job.Script[len(example.Job.Script)-1], " -- ")
	script := strings.Join(append(template.BeforeScript, step+` "$@" -- sh -ec "$COMMAND"`), "\n")
	options := strings.FieldsFunc(job.options, func(r rune) bool { return r == '\n' })
	last = h.Command{Path: "sh", Args: append([]string{"-ec", script, "sh"}, options...), Dir: project, Env: []string{
		"TMPDIR=" + h.TempDir(t), "COMMAND=" + job.command,
		"BROKER_ADDR=" + job.addr, "BROKER_TOKEN=" + job.token, "BROKER_CA_FILE=" + job.caFile,
	}}.Start(t)
	return last, filepath.Join(project, template.Artifacts.Paths[0])
}

// testCI runs a job that fails through the Action and through the template, on a broker with a private authority.
func testCI(t *testing.T) {
	run(t, h.TempDir(t), `git init --quiet; mkdir -p .github/workflows .github/actions
		cp "$ROOT/examples/ci/github-actions.yml" .github/workflows/
		cp -R "$ROOT/deploy/github-action" .github/actions/browser-broker
		"$ROOT/.tools/deploy/bin/actionlint"`, "ROOT="+h.Path(t))

	secrets, tokens := h.TempDir(t), h.NewTokensFile(t, "")
	certificate, key := h.Certificate(t, "localhost", "127.0.0.1")
	h.Check(t, os.WriteFile(secrets+"/tls.crt", []byte(certificate), 0o600))
	h.Check(t, os.WriteFile(secrets+"/tls.key", []byte(key), 0o600))
	const label = "$(touch pwned) `touch pwned`; 'a' *"
	job := ciJob{
		command: "node " + h.Path(t, "examples/puppeteer/title.js") + " '" + h.NewSite(t, nil).URL + "'\nexit 7",
		options: "--label=note=" + label + "\n\n--viewport=800x600\n",
		token:   tokens.Add(t, "web"), caFile: secrets + "/tls.crt",
	}
	broker := h.BrokerOptions{Flags: []string{
		"--tokens-file", string(tokens), "--tls-cert", secrets + "/tls.crt", "--tls-key", secrets + "/tls.key",
	}}.Spawn(t)
	broker.AwaitStderr("msg=listening")
	job.addr = "https://" + broker.HTTPAddr

	for name, system := range map[string]ciSystem{"GitHub": runAction, "GitLab": runTemplate} {
		t.Run(name, func(t *testing.T) {
			project := h.TempDir(t)
			script, uploaded := system(t, project, job)
			h.Equal(t, "the exit code", script.Wait(), 7)
			h.Contains(t, "the job's output", script.Stdout(), "form")
			h.Contains(t, "the uploaded evidence", run(t, uploaded, "find . -name evidence.json -exec cat {} +"), label)
			h.Equal(t, "a label was run", slices.Contains(h.Entries(project), project+"/pwned"), false)

			for complaint, change := range map[string]func(*ciJob){
				"must be the URL": func(j *ciJob) { j.addr = broker.Addr },
				"one option":      func(j *ciJob) { j.options = "touch\npwned" },
				"certificate":     func(j *ciJob) { j.caFile, j.options = "", "--max-wait=1s" },
			} {
				if complaint == "one option" && name == "GitLab" {
					continue // its options are words of the job's own script
				}
				faulty := job
				change(&faulty)
				script, _ = system(t, project, faulty)
				script.Fails(complaint)
			}
		})
	}
}
