package proxyrules

import (
	"fmt"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
)

func choice(t *testing.T, rules *Rules, url string) string {
	t.Helper()
	scheme, host, _ := strings.Cut(url, "://")
	target, err := hostpattern.ParseTarget(host, 80)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, proxy := range rules.For(scheme, target) {
		names = append(names, fmt.Sprint(proxy.Protocol, " ", proxy.Address))
	}
	return strings.Join(names, ", ")
}

func TestChoice(t *testing.T) {
	for _, c := range [][4]string{ // servers, bypass list, request, proxies
		{"", "a", "http://b", ""},
		{"p", "", "https://a", "http p:80"},
		{"socks://p, https://q/", "", "http://a", "socks5 p:1080, https q:443"},
		{"http=p:1;socks=q", "", "http://a", "http p:1"},
		{"http=p:1;socks=q", "", "https://a", "socks4 q:1080"},
		{"http=p:1", "", "https://a", ""},
		{"p", "", "http://x.localhost", ""},
		{"p", "", "http://169.254.0.1", ""},
		{"p", "<-loopback>", "http://localhost", "http p:80"},
		{"p", "<-loopback>,localhost", "http://localhost", ""},
		{"p", "localhost;<-loopback>", "http://localhost", "http p:80"},
		{"p", "<local>", "http://db", ""},
		{"p", "<local>", "http://db.test", "http p:80"},
		{"p", "?, .test", "http://db.test", ""},
		{"p", "https://a", "https://a", ""},
		{"p", "https://a", "http://a", "http p:80"},
	} {
		rules, err := Parse(c[0], c[1])
		if got := choice(t, rules, c[2]); err != nil || got != c[3] {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
}

func TestEnvironment(t *testing.T) {
	variables := map[string]string{"HTTPS_PROXY": "u:secret@p:1", "all_proxy": "socks5h://q",
		"NO_PROXY": "a.test, 10.0.0.0/8"}
	getenv := func(name string) string { return variables[name] }
	rules, err := FromEnvironment(getenv)
	for url, want := range map[string]string{
		"https://b": "http p:1", "http://b": "socks5 q:1080", "http://a.test": "", "http://x.a.test": "",
		"http://xa.test": "socks5 q:1080", "http://10.1.1.1": "",
	} {
		if got := choice(t, rules, url); err != nil || got != want {
			t.Errorf("%s: got %q, %v", url, got, err)
		}
	}
	variables["HTTPS_PROXY"] = "ftp://u:secret@p"
	if _, err := FromEnvironment(getenv); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a bad variable gave %v", err)
	}
}

func TestRefusals(t *testing.T) {
	for _, flag := range []string{
		"--proxy-server=ftp://p", "--proxy-server=p:x", "--proxy-server=http://u:secret@p", "--proxy-pac-url=http://p",
	} {
		if _, err := FromFlags([]string{flag}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", flag, err)
		}
	}
}

func TestAWorkersVariablesMeanWhatTheyDoToChrome(t *testing.T) {
	for _, c := range []struct {
		variables     map[string]string
		request, want string
	}{
		{map[string]string{"no_proxy": "a"}, "http://b", ""},
		{map[string]string{"HTTP_PROXY": "http://ann:p@ss@p:1/"}, "http://b", "http p:1"},
		{map[string]string{"http_proxy": "p:1"}, "https://b", ""},
		{map[string]string{"http_proxy": "p:1"}, "http://localhost", ""},
		{map[string]string{"http_proxy": "p:1", "all_proxy": "socks5://q"}, "http://b", "socks5 q:1080"},
		{map[string]string{"http_proxy": "no proxy at all"}, "http://b", ""},
		{map[string]string{"https_proxy": "p:1", "no_proxy": "x, shop.test"}, "https://my.shop.test", ""},
		{map[string]string{"https_proxy": "p:1", "no_proxy": "10.0.0.0/8,.shop.test"}, "https://10.1.1.1", ""},
		{map[string]string{"https_proxy": "p:1", "no_proxy": "10.0.0.0/8,.shop.test"}, "https://shop.test", "http p:1"},
		{map[string]string{"https_proxy": "p:1", "no_proxy": "*"}, "https://b", ""},
	} {
		rules, err := FromFlags(ImpliedFlags(func(name string) string { return c.variables[name] }))
		if got := choice(t, rules, c.request); err != nil || got != c.want {
			t.Errorf("with %v, %s goes by %q, want %q: %v", c.variables, c.request, got, c.want, err)
		}
	}
}
