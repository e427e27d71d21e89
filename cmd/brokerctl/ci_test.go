package main

import "testing"

func TestAGitLabPipelineWithoutANameGoesByItsSource(t *testing.T) {
	t.Setenv("GITHUB_JOB", "")
	t.Setenv("CI_JOB_NAME", "e2e")
	t.Setenv("CI_JOB_ID", "7")
	t.Setenv("CI_PIPELINE_SOURCE", "merge_request_event")
	for name, want := range map[string]string{"": "merge_request_event", "Nightly": "Nightly"} {
		t.Setenv("CI_PIPELINE_NAME", name)
		labels := map[string]string{}
		if addCILabels(labels); labels["workflow"] != want {
			t.Errorf("with the name %q, the workflow is %q, want %q", name, labels["workflow"], want)
		}
	}
}
