// Package mask takes cookies, credentials, tokens and passwords out of what pages send and say. It knows a secret by
// the name of its header or field, or as a password that was typed, and then also wherever else its value turns up.
package mask

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Masked stands in for a secret. It needs no escaping in a URL, a cookie, JSON or HTML.
const Masked = "***"

// maxKnown bounds the cost of looking for known values.
const maxKnown = 8192

// Masker masks the texts of one lease. Pass every text through it once, call Seal, and keep the results of a second
// pass: a value may appear before the field that gives it away. The zero value is ready for use.
type Masker struct {
	known     map[string]struct{}
	sealed    *strings.Replacer
	passwords []password
}

// Known lists the values that have been learnt, for AddKnown.
func (m *Masker) Known() []string { return slices.Collect(maps.Keys(m.known)) }

// AddKnown adds what another Masker has learnt. Call it last before Seal, so that it leaves room for new values.
func (m *Masker) AddKnown(values []string) {
	if m.known == nil {
		m.known = map[string]struct{}{}
	}
	for _, value := range values {
		m.known[value] = struct{}{}
	}
}

// Seal ends the learning. From now on, results lack the values that have been masked so far.
func (m *Masker) Seal() {
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, value := range slices.SortedFunc(maps.Keys(m.known), longestFirst) {
		pairs = append(pairs, value, Masked)
	}
	m.sealed = strings.NewReplacer(pairs...)
}

// hide remembers a secret, in the spellings in which it may come again, and returns what stands in for it.
func (m *Masker) hide(value string) string {
	if value == "" {
		return ""
	}
	if m.sealed != nil || len(m.known) >= maxKnown {
		return Masked
	}
	plain := unescape(value)
	if !distinctive(plain) {
		return Masked
	}
	quoted, _ := json.Marshal(plain)
	spaced := strings.ReplaceAll(plain, "+", " ")
	m.AddKnown([]string{value, plain, spaced, url.QueryEscape(plain), string(quoted[1 : len(quoted)-1])})
	return Masked
}

// distinctive reports whether a value is unlikely to be in a text by chance. A cookie may well hold a word, a number
// or a path.
func distinctive(value string) bool {
	isNumber := len(value) < 16 && strings.Trim(value, "0123456789") == ""
	return len(value) >= 8 && len(value) <= 8192 && !isWord(value) && !isNumber && !strings.HasPrefix(value, "/") &&
		!strings.HasPrefix(value, "http://") && !strings.HasPrefix(value, "https://")
}

func isWord(value string) bool {
	return len(value) < 12 && !strings.ContainsFunc(value, func(r rune) bool { return r > 'z' || !isLetter(byte(r)) })
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func (m *Masker) scrub(text string) string {
	if m.sealed == nil || len(m.known) == 0 {
		return text
	}
	return m.sealed.Replace(text)
}

// Header masks the value of one HTTP header. Cookies keep their names and attributes.
func (m *Masker) Header(name, value string) string {
	switch name = strings.ToLower(name); {
	case name == "cookie":
		cookies := strings.Split(value, ";")
		for i, cookie := range cookies {
			cookies[i] = m.cookie(cookie)
		}
		return strings.Join(cookies, ";")
	case name == "set-cookie":
		cookie, _, _ := strings.Cut(value, ";")
		return m.cookie(cookie) + m.hidePasswords(value[len(cookie):], false)
	case name == "authorization" || name == "proxy-authorization":
		return m.authorization(value)
	case name == "location" || name == "referer" || name == ":path":
		return m.URL(value)
	case strings.HasPrefix(name, "access-control-"): // they name credentials, and hold none
		return m.hidePasswords(value, false)
	case secretName(name) || strings.HasSuffix(name, "-key"):
		return m.hide(value)
	}
	return m.Text(value)
}

func (m *Masker) cookie(pair string) string {
	name, value, named := strings.Cut(pair, "=")
	if !named {
		return m.hide(strings.TrimSpace(pair))
	}
	return name + "=" + m.hide(strings.Trim(value, `" `))
}

func (m *Masker) authorization(value string) string {
	scheme, credentials, _ := strings.Cut(value, " ")
	if !slices.Contains([]string{"basic", "bearer", "digest", "negotiate", "ntlm", "token"}, strings.ToLower(scheme)) {
		m.hide(credentials)
		return m.hide(value)
	}
	if login, err := base64.StdEncoding.DecodeString(credentials); err == nil && strings.EqualFold(scheme, "basic") {
		_, password, _ := strings.Cut(string(login), ":")
		m.hide(password)
	}
	return scheme + " " + m.hide(credentials)
}

// URL masks a URL's login and its secret parameters, in the query, the fragment and the path. All else keeps its bytes.
func (m *Masker) URL(address string) string {
	if strings.HasPrefix(address, "data:") { // it is a body
		kind, _, _ := strings.Cut(address, ",")
		return kind + "," + Masked
	}
	address = m.hideOddPasswords(address)
	if at := strings.IndexAny(address, "?#;"); at >= 0 {
		address = address[:at+1] + m.parameters(address[at+1:], "&?#;")
	}
	return m.hidePasswords(m.scrub(m.shapes(address)), false)
}

// parameters masks NAME=VALUE pairs.
func (m *Masker) parameters(pairs, separators string) string {
	var out strings.Builder
	for pairs != "" {
		end := strings.IndexAny(pairs, separators)
		name, value, paired := strings.Cut(pairs[:cmp.Or(end+1, len(pairs)+1)-1], "=")
		if paired && secretParameter(unescape(name)) {
			// A secret may hold a separator that a server would not take for one.
			value = pairs[len(name)+1:]
			end = strings.IndexAny(value, "&#")
			if end >= 0 {
				value, end = value[:end], end+len(name)+1
			}
			value = m.hide(value)
		} else if plain := unescape(value); plain != value { // it may be a URL or JSON itself
			if masked := m.Text(plain); masked != plain {
				value = strings.ReplaceAll(url.QueryEscape(masked), "%2A", "*")
			}
		} else {
			value = m.fields(value, false)
		}
		out.WriteString(name)
		if paired {
			out.WriteString("=" + value)
		}
		if end < 0 {
			break
		}
		out.WriteByte(pairs[end])
		pairs = pairs[end+1:]
	}
	return out.String()
}

// Text masks words for people, such as a console message.
func (m *Masker) Text(text string) string {
	return m.hidePasswords(m.scrub(m.fields(m.shapes(m.hideOddPasswords(text)), true)), true)
}
