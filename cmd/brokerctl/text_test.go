package main

import (
	"strings"
	"testing"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

func wantTexts(t *testing.T, convert func(string) string, want map[string]string) {
	t.Helper()
	for text, converted := range want {
		if got := convert(text); got != converted {
			t.Errorf("%q became %q, want %q", text, got, converted)
		}
	}
}

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	wantTexts(t, inSpreadsheet, map[string]string{
		"e2e-1 #7": "e2e-1 #7", "=SUM(A1)": "'=SUM(A1)", " +1": "' +1", "-1": "'-1", "@a": "'@a", "a;=1": "a;'=1",
		"\t=1\r": `\t=1\r`,
	})
}

func TestFoldersHavePlainNames(t *testing.T) {
	wantTexts(t, func(title string) string {
		return folderName(&v1.Evidence{Attempt: &v1.TestAttempt{Title: title, Number: 2}})
	}, map[string]string{
		`../..\x: "größe"?`: "x-größe-attempt-2", "...": "test-attempt-2",
		strings.Repeat("支", 200) + "付": strings.Repeat("支", 29) + "付-attempt-2",
	})
}

func TestAJobShowsNoSecretsOfItsCommand(t *testing.T) {
	wantTexts(t, func(line string) string { return commandName(strings.Fields(line)) }, map[string]string{
		"/usr/bin/npx playwright test shop.spec.js more": "npx playwright test shop.spec.js",
		"npm run test:e2e":               "npm run test:e2e",
		"node run.js --password hunter2": "node run.js", "env TOKEN=x make": "env", "curl https://host/hook": "curl",
	})
}

func TestARepositoryHasNoLogin(t *testing.T) {
	for _, system := range ciSystems {
		t.Setenv(system.name, "")
	}
	t.Setenv("JOB_NAME", "e2e")
	t.Setenv("BUILD_NUMBER", "7")
	wantTexts(t, func(address string) string {
		t.Setenv("GIT_URL", address)
		labels := map[string]string{}
		addCILabels(labels)
		return labels["repository"]
	}, map[string]string{
		"https://ci:token@git.example/acme/shop.git": "acme/shop", "git@git.example:acme/shop.git": "acme/shop",
		"acme/shop": "acme/shop", "": "",
	})
}
