package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// ciSystem names the variables in which a CI system describes a job. Of several for the workflow, the first that is set counts.
type ciSystem struct{ job, number, repository, workflow string }

var ciSystems = []ciSystem{
	{"GITHUB_JOB", "GITHUB_RUN_ID", "GITHUB_REPOSITORY", "GITHUB_WORKFLOW"},
	{"CI_JOB_NAME", "CI_JOB_ID", "CI_PROJECT_PATH", "CI_PIPELINE_NAME CI_PIPELINE_SOURCE"}, // GitLab
	{"BUILDKITE_PIPELINE_SLUG", "BUILDKITE_BUILD_NUMBER", "BUILDKITE_REPO", "BUILDKITE_PIPELINE_NAME"},
	{"CIRCLE_JOB", "CIRCLE_BUILD_NUM", "CIRCLE_REPOSITORY_URL", "CIRCLE_WORKFLOW_ID"},
	{"SYSTEM_JOBDISPLAYNAME", "BUILD_BUILDID", "BUILD_REPOSITORY_NAME", "BUILD_DEFINITIONNAME"}, // Azure Pipelines
	{"JOB_NAME", "BUILD_NUMBER", "GIT_URL", "JOB_BASE_NAME"},                                    // Jenkins
}

// aroundRepository matches all of a clone URL but its path. A login may come before that.
var aroundRepository = regexp.MustCompile(`^\w+://[^/]*/|^[^/]*:|\.git$`)

// addCILabels adds those that the CI system knows, if there is one.
func addCILabels(labels map[string]string) {
	for _, system := range ciSystems {
		name, number := os.Getenv(system.job), os.Getenv(system.number)
		if name == "" || number == "" {
			continue
		}
		for key, value := range map[string]string{
			"job":        fmt.Sprintf("%.100s #%.20s", name, number),
			"repository": aroundRepository.ReplaceAllString(os.Getenv(system.repository), ""),
			"workflow":   firstSet(strings.Fields(system.workflow)),
		} {
			if value != "" {
				labels[key] = fmt.Sprintf("%.200s", strings.ToValidUTF8(value, "?")) // a default must not break the broker's limits
			}
		}
		return
	}
}

func firstSet(variables []string) (value string) {
	for _, name := range variables {
		value = cmp.Or(value, os.Getenv(name))
	}
	return value
}
