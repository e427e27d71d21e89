package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ciSystem says how a CI system describes a job. Each label is a text with its variables. Where texts are separated by
// |, the first counts whose variables are all set.
type ciSystem struct {
	name, number                                      string // variables that tell the system, and make the label "job"
	repository, workflow, branch, commit, run, runURL string
	shard, shards                                     string // variables
	firstShard                                        int
}

var ciSystems = []ciSystem{
	{
		name: "GITHUB_JOB", number: "GITHUB_RUN_ID", repository: "$GITHUB_REPOSITORY", workflow: "$GITHUB_WORKFLOW",
		branch: "$GITHUB_HEAD_REF|$GITHUB_REF_NAME", commit: "$GITHUB_SHA", run: "$GITHUB_RUN_ID",
		runURL: "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID",
	},
	{ // GitLab
		name: "CI_JOB_NAME", number: "CI_JOB_ID", repository: "$CI_PROJECT_PATH", commit: "$CI_COMMIT_SHA",
		workflow: "$CI_PIPELINE_NAME|$CI_PIPELINE_SOURCE", branch: "$CI_COMMIT_REF_NAME", run: "$CI_PIPELINE_ID",
		runURL: "$CI_PIPELINE_URL", shard: "CI_NODE_INDEX", shards: "CI_NODE_TOTAL", firstShard: 1,
	},
	{
		name: "BUILDKITE_PIPELINE_SLUG", number: "BUILDKITE_BUILD_NUMBER", repository: "$BUILDKITE_REPO",
		workflow: "$BUILDKITE_PIPELINE_NAME", branch: "$BUILDKITE_BRANCH", commit: "$BUILDKITE_COMMIT",
		run: "$BUILDKITE_BUILD_ID", runURL: "$BUILDKITE_BUILD_URL",
		shard: "BUILDKITE_PARALLEL_JOB", shards: "BUILDKITE_PARALLEL_JOB_COUNT",
	},
	{
		name: "CIRCLE_JOB", number: "CIRCLE_BUILD_NUM", repository: "$CIRCLE_REPOSITORY_URL", workflow: "$CIRCLE_WORKFLOW_ID",
		branch: "$CIRCLE_BRANCH", commit: "$CIRCLE_SHA1", run: "$CIRCLE_WORKFLOW_ID", runURL: "$CIRCLE_BUILD_URL",
		shard: "CIRCLE_NODE_INDEX", shards: "CIRCLE_NODE_TOTAL",
	},
	{ // Azure Pipelines
		name: "SYSTEM_JOBDISPLAYNAME", number: "BUILD_BUILDID", repository: "$BUILD_REPOSITORY_NAME",
		workflow: "$BUILD_DEFINITIONNAME", commit: "$BUILD_SOURCEVERSION", run: "$BUILD_BUILDID",
		branch: "$SYSTEM_PULLREQUEST_SOURCEBRANCH|$BUILD_SOURCEBRANCH",
		runURL: "${SYSTEM_COLLECTIONURI}$SYSTEM_TEAMPROJECTID/_build/results?buildId=$BUILD_BUILDID",
		shard:  "SYSTEM_JOBPOSITIONINPHASE", shards: "SYSTEM_TOTALJOBSINPHASE", firstShard: 1,
	},
	{ // Jenkins
		name: "JOB_NAME", number: "BUILD_NUMBER", repository: "$GIT_URL", workflow: "$JOB_BASE_NAME",
		branch: "$CHANGE_BRANCH|$BRANCH_NAME|$GIT_BRANCH", commit: "$GIT_COMMIT", run: "$BUILD_TAG", runURL: "$BUILD_URL",
	},
}

// thisCI is the zero value outside CI.
func thisCI() ciSystem {
	for _, system := range ciSystems {
		if os.Getenv(system.name) != "" && os.Getenv(system.number) != "" {
			return system
		}
	}
	return ciSystem{}
}

func expand(texts string) string {
	for text := range strings.SplitSeq(texts, "|") {
		complete := true
		value := os.Expand(text, func(name string) string {
			complete = complete && os.Getenv(name) != ""
			return os.Getenv(name)
		})
		if complete {
			return value
		}
	}
	return ""
}

// addLabels leaves those that are there. A default must not break the broker's limits.
func addLabels(labels, defaults map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		const maxLabels = 32
		if value := defaults[key]; value != "" && labels[key] == "" && len(labels) < maxLabels {
			labels[key] = fmt.Sprintf("%.200s", strings.ToValidUTF8(value, "?"))
		}
	}
}

// aroundRepository matches all of a clone URL but its path. A login may come before that.
var aroundRepository = regexp.MustCompile(`^\w+://[^/]*/|^[^/]*:|\.git$`)

// addCILabels adds those that each lease has, if there is a CI system.
func addCILabels(labels map[string]string) {
	if ci := thisCI(); ci.name != "" {
		addLabels(labels, map[string]string{
			"job":        fmt.Sprintf("%.100s #%.20s", os.Getenv(ci.name), os.Getenv(ci.number)),
			"repository": aroundRepository.ReplaceAllString(expand(ci.repository), ""), "workflow": expand(ci.workflow),
		})
	}
}

// jobLabels adds to a lease's what only a job has.
func jobLabels(ctx context.Context, ofLeases map[string]string) map[string]string {
	labels, ci := maps.Clone(ofLeases), thisCI()
	found := map[string]string{
		"branch": expand(ci.branch), "commit": expand(ci.commit), "run": expand(ci.run), "run-url": expand(ci.runURL),
	}
	if found["commit"] == "" {
		git := exec.CommandContext(ctx, "git", "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
		said, _ := git.Output() // there need be no repository
		if names := strings.Fields(string(said)); len(names) == 2 && strings.HasPrefix(names[1], "refs/") {
			found["commit"], found["branch"] = names[0], names[1]
		}
	}
	found["branch"] = strings.TrimPrefix(found["branch"], "refs/heads/")
	index, err := strconv.Atoi(os.Getenv(ci.shard))
	if total := os.Getenv(ci.shards); err == nil && total != "" && total != "1" {
		found["shard"] = fmt.Sprint(index+1-ci.firstShard, "/", total)
	}
	addLabels(labels, found)
	return labels
}
