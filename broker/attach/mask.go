package attach

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const (
	masked = "***"
	// shortestSecret keeps values such as "1" or "v2" from being hunted down in a text.
	shortestSecret = 4
	longestQuote   = 400
)

// plainSegments are the parts of a path that are known to be no secret. Any other may be one: a Playwright server's
// path is its password.
var plainSegments = []string{"browser", "chrome", "chromium", "devtools", "json", "page", "playwright", "version"}

// Mask hides all that may be a token in an endpoint, which need not be a valid URL.
func Mask(endpoint string) string {
	shown, _ := splitSecrets(endpoint)
	return shown
}

func splitSecrets(endpoint string) (shown string, secrets []string) {
	hide := func(secret string) string {
		secrets = append(secrets, secret)
		return masked
	}
	rest := endpoint
	if scheme, after, ok := strings.Cut(rest, "://"); ok && !strings.ContainsAny(scheme, "/?@") {
		shown, rest = scheme+"://", after
	}
	rest, _, _ = strings.Cut(rest, "#")
	rest, query, hasQuery := strings.Cut(rest, "?")
	segments := strings.Split(rest, "/")
	if at := strings.LastIndex(segments[0], "@"); at >= 0 {
		secrets = append(secrets, strings.Split(segments[0][:at], ":")...)
		segments[0] = masked + segments[0][at:]
	} else if _, err := url.Parse("//" + segments[0]); err != nil && strings.Contains(endpoint, "@") {
		return shown + masked, []string{endpoint} // A password with a bare / ? or # in it.
	}
	for i, segment := range segments[1:] {
		if len(segment) >= shortestSecret && !slices.Contains(plainSegments, segment) {
			segments[i+1] = hide(segment)
		}
	}
	shown += strings.Join(segments, "/")
	if !hasQuery {
		return shown, secrets
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if key, value, _ := strings.Cut(pair, "="); strings.Trim(value, "=") != "" {
			pairs[i] = key + "=" + hide(value)
		} else {
			pairs[i] = hide(pair)
		}
	}
	return shown + "?" + strings.Join(pairs, "&"), secrets
}

// quoter makes what a server says fit to show. A server may echo the request's tokens.
type quoter []string

func newQuoter(u *url.URL, header http.Header) quoter {
	_, secrets := splitSecrets(u.String())
	for _, secret := range secrets {
		asPath, _ := url.PathUnescape(secret)
		asQuery, _ := url.QueryUnescape(secret)
		secrets = append(secrets, asPath, asQuery)
	}
	for name, values := range header {
		if !slices.Contains([]string{"Host", "User-Agent", playwrightBrowserHeader}, name) {
			secrets = append(secrets, strings.FieldsFunc(strings.Join(values, " "), func(r rune) bool {
				return strings.ContainsRune(" ;=", r)
			})...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortestSecret })
}

// quote gives one short line, with no token and no control character.
func (q quoter) quote(text string) string {
	for _, secret := range q {
		text = strings.ReplaceAll(text, secret, masked)
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r) || r >= '─' && r <= '╿' // Playwright draws boxes around its errors.
	}), " ")
	if len(text) > longestQuote {
		text = strings.ToValidUTF8(text[:longestQuote], "") + "..."
	}
	return text
}
