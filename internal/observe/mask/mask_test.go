package mask

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestHeaders(t *testing.T) {
	for _, c := range [][3]string{
		{"Cookie", "sid=abc; theme=dark; bare", "sid=***; theme=***;***"},
		{"set-cookie", "sid=abc; Path=/; HttpOnly", "sid=***; Path=/; HttpOnly"},
		{"Authorization", "Bearer abc", "Bearer ***"},
		{"Proxy-Authorization", "abc def", "***"},
		{"X-Api-Key", "abc", "***"},
		{"X-CSRF-Token", "abc", "***"},
		{"Referer", "http://a/?token=abc&page=2", "http://a/?token=***&page=2"},
		{"Link", "</next?access_token=abc>; rel=next", "</next?access_token=***>; rel=next"},
		{"Access-Control-Allow-Credentials", "true", "true"},
		{"Content-Type", "text/html; charset=utf-8", "text/html; charset=utf-8"},
	} {
		if got := new(Masker).Header(c[0], c[1]); got != c[2] {
			t.Errorf("%s: %s became %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestURLs(t *testing.T) {
	for address, want := range map[string]string{
		"http://me:pw@a/b":                        "http://***@a/b",
		"http://a/?q=a%20b&author=me&x&=&y=":      "http://a/?q=a%20b&author=me&x&=&y=",
		"http://a/?apiKey=1&user%5Bpassword%5D=2": "http://a/?apiKey=***&user%5Bpassword%5D=***",
		"http://a/cb?code=1&state=2#id_token=3":   "http://a/cb?code=***&state=2#id_token=***",
		"http://a/#/route?token=a;b?c&d=1":        "http://a/#/route?token=***&d=1",
		"http://a/p;jsessionid=1":                 "http://a/p;jsessionid=***",
		"http://a/?next=%2Fcb%3Ftoken%3Dabc":      "http://a/?next=%2Fcb%3Ftoken%3D***",
		"http://a/eyJhbGciOiJI.eyJzdWIiOiIx.c2ln": "http://a/***",
		"data:text/html,<p>hunter2":               "data:text/html,***",
	} {
		if got := new(Masker).URL(address); got != want {
			t.Errorf("%s became %s, want %s", address, got, want)
		}
	}
}

func TestBodies(t *testing.T) {
	const part = "--b\r\nContent-Disposition: form-data; name="
	for _, c := range [][3]string{
		{"application/x-www-form-urlencoded", "user=me&password=a+b", "user=me&password=***"},
		{"text/plain", "user=me&pwd=a", "user=me&pwd=***"},
		{"text/plain", `{"a": {"Password" : "x\"y", "pin":12}, "b":[1,"c"]}`,
			`{"a": {"Password" : "***", "pin":"***"}, "b":[1,"c"]}`},
		{"application/json", `{"tokens":["a",{"b":"c"}],"hasToken":true,"n":1}`,
			`{"tokens":["***",{"b":"***"}],"hasToken":true,"n":1}`},
		{"application/json", `[{"name":"password","value":"a"},{"value":"b"}]`,
			`[{"name":"password","value":"***"},{"value":"b"}]`},
		{"application/json", `{"v":"{\"token\":\"a\"}","u":"/x?token=a"}`, `{"v":"{\"token\":\"***\"}","u":"/x?token=***"}`},
		{"application/x-ndjson", "{\"token\":\"a\"}\n{\"token\":\"b", "{\"token\":\"***\"}\n{\"token\":\"***"},
		{"multipart/form-data; boundary=b", part + "\"password\"\r\n\r\na\r\nb\r\n" + part + "\"user\"\r\n\r\nme\r\n--b--",
			part + "\"password\"\r\n\r\n***\r\n" + part + "\"user\"\r\n\r\nme\r\n--b--"},
		{"text/html", `<input value="a b" name=_csrf><input name=q value=a><meta name='api-token' content='a'>`,
			`<input value="***" name=_csrf><input name=q value=a><meta name='api-token' content='***'>`},
		{"text/html", `<a href="/x?a=1&amp;token=b">Password: here</a>`, `<a href="/x?a=1&amp;token=***">Password: here</a>`},
		{"text/xml", `<a><wsse:Password>b</wsse:Password></a>`, `<a><wsse:Password>***</wsse:Password></a>`},
		{"text/javascript", `f({apiKey: 'k-123', password:"word"})`, `f({apiKey: '***', password:"***"})`},
	} {
		if got := new(Masker).Body(c[0], c[1]); got != c[2] {
			t.Errorf("%s\n got %s\nwant %s", c[1], got, c[2])
		}
	}
}

func TestScriptsStillRun(t *testing.T) {
	for _, script := range []string{
		`a("token="+t+"&b="); a("Your password: " + p + "!"); u = "/x?token=" + t`,
		"u = `/x?token=${t}`; h = {authorization: `Bearer ${t}`}",
		`e.type = shown ? "password" : "text"; fetch(u, {credentials: "same-origin"}); x = {credentials: 'include'}`,
		`a();token=b.token;this.#token=c;if(a&&token==b)x={token:t,password:p};f(token=>token)`,
	} {
		if got := new(Masker).Body("text/javascript", script); got != script {
			t.Errorf("%s\nbecame %s", script, got)
		}
	}
}

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		`login {user: "me", password: "a b"}`:  `login {user: "me", password: "***"}`,
		"retry with token=abc, attempt: 2":     "retry with token=***, attempt: 2",
		"Cookie: a=b; c=d\nnext":               "Cookie: ***\nnext",
		"sent Bearer abcdefgh1 to ws://u:p@h/": "sent Bearer *** to ws://***@h/",
		"at f (http://a/b.js?key=1:2:3)":       "at f (http://a/b.js?key=***)",
		"SyntaxError: Unexpected token '<'":    "SyntaxError: Unexpected token '<'",
	} {
		if got := new(Masker).Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestKnownValues(t *testing.T) {
	var m Masker
	m.Header("Cookie", "id=c00kie%2Fvalue; theme=midnight; back=/dashboard; user=12345678")
	m.Header("Authorization", "Basic bWU6b3Blbi1zZXNhbWU=")
	m.Seal()
	got := m.Text("c00kie/value open-sesame midnight /dashboard 12345678") + " " + m.URL("http://a/c00kie%2Fvalue") + " " +
		m.Body("application/json", `{"echo":"open-sesame"}`)
	if want := `*** *** midnight /dashboard 12345678 http://a/*** {"echo":"***"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzMask(f *testing.F) {
	for _, seed := range []string{`{"token":"a","b":[1]}`, `?token=\`, `password:\"`, `<input name=pwd value="`,
		"a=%zz&pwd", "<token>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var m Masker
		m.Text(text)
		m.URL(text)
		m.Body("text/html", text)
		m.Body("multipart/form-data; boundary=b", text)
		if masked := m.Body("application/json", text); looksLikeJSON(text) && !json.Valid([]byte(masked)) {
			t.Errorf("%s became %s, which is not JSON", text, masked)
		}
		if masked := m.URL("http://a/?password=s3cret&" + text); strings.Contains(masked, "=s3cret&") &&
			!strings.Contains(text, "s3cret") {
			t.Errorf("the password is still in %s", masked)
		}
	})
}
