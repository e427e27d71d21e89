package hostpattern

import (
	"strings"
	"testing"
)

func target(t *testing.T, text string) Target {
	t.Helper()
	target, err := ParseTarget(text, 80)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ pattern, matches, misses string }{
		{"DB", "db db:5432 Db.", "db2 a.db"},
		{"api:8080", "api:8080", "api"},
		{"*.internal", "a.internal a.b.internal:1", "internal a.internal.example"},
		{".internal", "a.internal", "internal xinternal"},
		{"*", "a 10.0.0.1 [::1]", ""},
		{"10.1.0.0/16", "10.1.2.3 [::ffff:10.1.2.3]", "10.2.0.1 10.1.0.0.example"},
		{"[fd00:0::1]:99", "[fd00::1]:99", "[fd00::1]"},
		{"fd00::1", "[fd00::1]:99", "[fd00::2]"},
	} {
		pattern, err := Parse(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		for want, texts := range map[bool]string{true: c.matches, false: c.misses} {
			for text := range strings.FieldsSeq(texts) {
				if pattern.Matches(target(t, text)) != want {
					t.Errorf("%s matches %s: %t", c.pattern, text, !want)
				}
			}
		}
	}
	for _, bad := range []string{"", ":80", "db:", "db:0", "db:65536", "http://db", "db/x", "a b", "d?", "10.0.0.0/33"} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q was taken for a pattern", bad)
		}
	}
}

func TestLoopback(t *testing.T) {
	for want, texts := range map[bool]string{
		true:  "localhost LOCALHOST. a.localhost 127.0.0.9 [::1] [::ffff:127.0.0.1] 0.0.0.0 [::]",
		false: "localhost.example notlocalhost 128.0.0.1 127.0.0.1.example",
	} {
		for text := range strings.FieldsSeq(texts) {
			if target(t, text).IsLoopback() != want {
				t.Errorf("%s is loopback: %t", text, !want)
			}
		}
	}
}

func TestMapping(t *testing.T) {
	mapping := MappingIn([]string{
		MappingFlag + "=MAP * overruled",
		MappingFlag + "=MAP a.test:443 127.0.0.1:3443, nonsense, MAP *.test [::1] , MAP * ~NOTFOUND, EXCLUDE c.test",
	})
	for from, want := range map[string]string{
		"a.test:443": "127.0.0.1:3443", "a.test:81": "[::1]:81", "c.test": "c.test:80", "other": "",
	} {
		if got, ok := mapping.Apply(target(t, from)); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%s went to %s (%t), want %q", from, got, ok, want)
		}
	}
}
