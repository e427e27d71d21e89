package mask

import "testing"

func knowing(passwords ...string) *Masker {
	var m Masker
	m.AddPasswords(passwords)
	m.Seal()
	return &m
}

func TestAPasswordIsMaskedInEverySpelling(t *testing.T) {
	m := knowing(`Zü"g <a&b>/1`, "sunshine", "42")
	for text, want := range map[string]string{
		`got Zü"g <a&b>/1!`:                             "got ***!",
		`token=Zü"g <a&b>/1`:                            "token=***",
		`q=Z%C3%BC%22g+%3Ca%26b%3E%2F1&r`:               "q=***&r",
		`q=Z%c3%bc%22g%20%3Ca&b%3E/1`:                   "q=***",
		`Z%25C3%25BC%2522g%2520%253Ca%2526b%253E%252F1`: "***",
		`{"x":"Z\u00fc\"g \u003ca\u0026b\u003e\/1"}`:    `{"x":"***"}`,
		`<b>Z&#252;&quot;g &lt;a&amp;b&gt;&#x2F;1</b>`:  "<b>***</b>",
		"xsunshinex":                  "x***x",
		"YW5uOnN1bnNoaW5l":            "YW5uOn***", // ann:sunshine
		"pin 42, port 8042, %2242%22": "pin ***, port 8042, %22***%22",
		"sun suns sunday su":          "*** *** sunday su",
	} {
		if got := m.Text(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestAPasswordSparesWhatOnlyResemblesIt(t *testing.T) {
	m := knowing("test1234", "secret")
	if got, want := m.URL("http://a/test/test12/test1234?secret=other"), "http://a/test/***/***?***=***"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
