package printable

import (
	"encoding/json"
	"testing"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"plain 'é' \\ 日本語":        "plain 'é' \\ 日本語",
		"a\x1b[2Jb\r\n\tc\x7f":    `a\x1b[2Jb\r\n\tc\x7f`,
		"\u009b31m\u202eup\u2028": `\u009b31m\u202eup\u2028`,
		"\x9b\xff":                "\ufffd\ufffd",
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestJSONKeepsTheValue(t *testing.T) {
	const text = "é\u009b\u202e\x7f"
	document := JSON("[\n\"" + text + "\"]")
	var values []string
	if err := json.Unmarshal([]byte(document), &values); err != nil || values[0] != text {
		t.Errorf("%s decodes as %q, %v", document, values, err)
	}
	if want := "[\n" + `"é\u009b\u202e\u007f"]`; document != want {
		t.Errorf("got %q, want %q", document, want)
	}
}
