package auth

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"
)

const token = "bbt_aaaaaaaaaaaaaaaaaaaaaaaaaa"

var sample = `# The teams.
version: 1
tenants:
  web:
    quota: 20
    borrow: true
    tokens:
      - name: ci
        role: worker
        sha256: ` + Hash(token) + "\n"

func mustParse(t *testing.T, text string) *File {
	t.Helper()
	file, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	want := &File{1,
		map[string]Tenant{"web": {Quota: 20, Borrow: true, Tokens: []Entry{{Name: "ci", Role: Worker, SHA256: Hash(token)}}}}}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"plain":      sample,
		"Notepad":    "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"PowerShell": string(wide),
		"markers":    "---\n" + sample + "---\n",
		"no version": strings.Replace(sample, "version: 1\n", "", 1),
		"JSON": `{"tenants": {"web": {"quota": 20, "borrow": true,
			"tokens": [{"name": "ci", "role": "worker", "sha256": "` + Hash(token) + `"}]}}}`,
	} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v and %v", name, got, err)
		}
	}
}

func TestMistakesAreNamedAndNoTokenIsRepeated(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(sample, old, with, 1) }
	entry := func(name, hash string) string {
		return "      - {name: " + name + ", role: worker, sha256: " + hash + "}\n"
	}
	for _, test := range []struct{ text, says string }{
		{"", "no tenants"},
		{token, "line 1"},
		{edit("version: 1", "version: 2"), "version is 2"},
		{edit("quota", "qouta"), "line 5: field qouta is unknown"},
		{edit("quota: 20", token+": 20"), "line 5"},
		{edit("20", "0"), "line 5: a quota"},
		{edit("20", "2.5"), "line 5: a quota"},
		{edit("20", "-1"), "line 5: a quota"},
		{edit(" 20", ""), "line 5: a quota"},
		{edit("true", token), "line 6"},
		{edit("web", "Web"), `"Web" needs a name`},
		{edit("web", "../web"), `"../web" needs a name`},
		{edit("name: ci", "name:"), "token 1 of the tenant web: it has no name"},
		{edit("worker", "admin"), "role must be"},
		{edit("worker", "worker\n        all-tenants: true"), "only for the role operator"},
		{edit(Hash(token), token), "not the token"},
		{edit(Hash(token), Hash("")), "empty token"},
		{sample + entry("ci", Hash("other")), `"ci" is taken`},
		{sample + "  shop:\n    tokens:\n" + entry("ci", strings.ToUpper(Hash(token))),
			"same sha256 as token 1 of the tenant shop"},
		{sample + "  web: {}\n", `"web" already defined`},
		{sample + "---\n" + sample, "second YAML document"},
		{sample + "---\n---\n" + sample, "second YAML document"},
	} {
		_, err := Parse([]byte(test.text))
		if err == nil || !strings.Contains(err.Error(), test.says) || strings.Contains(err.Error(), "bbt_") {
			t.Errorf("got %v, want %q, for:\n%s", err, test.says, test.text)
		}
	}
}

func TestAddEntryKeepsTheRest(t *testing.T) {
	entry := Entry{Name: "new", Role: Operator, AllTenants: true, SHA256: Hash("new")}
	for _, test := range []struct {
		text, tenant, keeps string
		tokens              int
	}{
		{"", "web", "version: 1", 1},
		{"# Ask Ann.", "web", "# Ask Ann.", 1},
		{"---\n# Ask Ann.\n", "web", "# Ask Ann.", 1},
		{"tenants:\n  web:\n", "web", "", 1},
		{"tenants: {}", "123", "", 1},
		{sample, "web", "# The teams.", 2},
		{sample, "null", "quota: 20", 1},
	} {
		text, err := AddEntry([]byte(test.text), test.tenant, entry)
		if err != nil {
			t.Errorf("%q: %v", test.text, err)
			continue
		}
		tokens := mustParse(t, string(text)).Tenants[test.tenant].Tokens
		if len(tokens) != test.tokens || tokens[len(tokens)-1] != entry || !strings.Contains(string(text), test.keeps) {
			t.Errorf("%q became:\n%s", test.text, text)
		}
	}
}

func TestAddEntryRefusesWhatItWouldGetWrong(t *testing.T) {
	for _, test := range []struct{ text, tenant, name, says string }{
		{sample, "web", "ci", "is taken"},
		{sample, "Web", "new", "needs a name"},
		{"listen: :7070", "web", "new", "listen is unknown"},
		{"tenants: {web: &limits {quota: 2}, shop: *limits}", "shop", "new", "alias"},
		{"tenants: {web: &limits {quota: 2}, shop: *limits}", "web", "new", "same sha256"},
	} {
		_, err := AddEntry([]byte(test.text), test.tenant, Entry{Name: test.name, Role: Worker, SHA256: Hash("new")})
		if err == nil || !strings.Contains(err.Error(), test.says) {
			t.Errorf("%q: got %v, want %q", test.text, err, test.says)
		}
	}
}
