package mask

import (
	"regexp"
	"slices"
	"strings"
)

// Secrets that their shape gives away. Each pattern starts with a literal, which keeps it quick on a large body.
var shapes = []*regexp.Regexp{
	regexp.MustCompile(`(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`), // a JSON Web Token
	regexp.MustCompile(`Bearer ([\w.~+/-]{8,}=*)`),
	regexp.MustCompile(`://([^\s/?#@"'<>\\$+]+)@`), // a URL's login
}

func (m *Masker) shapes(text string) string {
	for _, shape := range shapes {
		text = m.hideGroup(shape, text, func([]int) bool { return true })
	}
	return text
}

// hideGroup masks the last group of each match that is wanted.
func (m *Masker) hideGroup(pattern *regexp.Regexp, text string, wanted func(match []int) bool) string {
	edit := editor{text: text}
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if from, to := match[len(match)-2], match[len(match)-1]; wanted(match) {
			edit.replace(from, to, m.hide(text[from:to]))
		}
	}
	return edit.result()
}

// editor replaces parts of a text, from left to right.
type editor struct {
	text string
	done int
	out  strings.Builder
}

func (e *editor) replace(from, to int, with string) {
	e.out.WriteString(e.text[e.done:from])
	e.out.WriteString(with)
	e.done = to
}

func (e *editor) result() string {
	if e.done == 0 {
		return e.text
	}
	return e.out.String() + e.text[e.done:]
}

// fields masks the values after secret names in a text of no known form: NAME=VALUE, "NAME": "VALUE" and
// <NAME>VALUE. Unless the text is prose it may be a script, which has to run afterwards. There only the insides of
// strings change.
func (m *Masker) fields(text string, prose bool) string {
	edit := editor{text: text}
	for i := 0; i < len(text); i++ {
		if c := text[i]; c != '=' && c != ':' && c != '>' {
			continue
		}
		if from, to := secretAfter(text, i, prose); from < to {
			edit.replace(from, to, m.hide(text[from:to]))
			i = to
		}
	}
	return edit.result()
}

const (
	quotes       = "\"'`"
	maxNameBytes = 64
)

// secretAfter finds the value that follows the sign at text[at], if the name before that is secret.
func secretAfter(text string, at int, prose bool) (from, to int) {
	head := strings.TrimRight(text[max(0, at-maxNameBytes):at], " \\"+quotes)
	start := len(head)
	for start > 0 && (isAlphanumeric(head[start-1]) || strings.IndexByte("_-[]", head[start-1]) >= 0) {
		start--
	}
	name, before, sign := head[start:], head[:start], text[at]
	until := func(stops string) int {
		if n := strings.IndexAny(text[from:], stops); n >= 0 {
			return from + n
		}
		return len(text)
	}
	from = at + 1
	switch {
	case len(name) < 2 || from == len(text):
		return 0, 0
	case sign == '>':
		if !strings.HasSuffix(before, "<") && !strings.HasSuffix(before, ":") || !secretName(name) {
			return 0, 0
		}
		to = until("<\n")
		if strings.HasPrefix(text[to:], "</") {
			return from, to
		}
		return 0, 0
	case sign == '=' && isAlphanumeric(text[at-1]) && startsParameter(before):
		if !secretParameter(name) || strings.IndexByte("=${>", text[from]) >= 0 {
			return 0, 0
		}
		return from, until("&#<>) \t\r\n\\" + quotes)
	case !secretName(name):
		return 0, 0
	}

	from = len(text) - len(strings.TrimLeft(text[from:], " "))
	if quote := openingQuote(text[from:]); quote != "" {
		from += len(quote)
		to = closingQuote(text, from, quote)
		if prose || from < to && secretInScript(before, name, text[from:to]) {
			return from, to
		}
		return 0, 0
	}
	switch lower := strings.ToLower(name); {
	case !prose || from == len(text) || strings.IndexByte("={[", text[from]) >= 0:
		return 0, 0
	case strings.HasSuffix(lower, "cookie") || strings.HasSuffix(lower, "authorization"): // their values have spaces
		return from, until("\r\n")
	}
	return from, until("&,;}) \t\r\n" + quotes)
}

// startsParameter tells a URL's separators from the operators that look like them.
func startsParameter(before string) bool {
	n := len(before)
	return strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&amp;") || strings.HasSuffix(before, "&") ||
		n > 1 && before[n-1] == '#' && (isAlphanumeric(before[n-2]) || before[n-2] == '/')
}

// openingQuote may be an escaped one, as in JSON inside a string.
func openingQuote(text string) string {
	rest := strings.TrimPrefix(text, `\`)
	if rest == "" || strings.IndexByte(quotes, rest[0]) < 0 {
		return ""
	}
	return text[:len(text)-len(rest)+1]
}

func closingQuote(text string, from int, quote string) int {
	for i := from; i < len(text); i++ {
		if strings.HasPrefix(text[i:], quote) || text[i] == '\n' {
			return i
		} else if text[i] == '\\' {
			i++
		}
	}
	return len(text)
}

// secretInScript spares what only looks like a secret field: the end of a string as in "token=" + t + "&", the
// choice in x ? "password" : "text", and the keywords of programs.
func secretInScript(before, name, value string) bool {
	switch {
	case !isAlphanumeric(value[0]) && strings.IndexByte("_@#~$", value[0]) < 0, strings.Contains(value, "${"),
		strings.HasSuffix(strings.TrimRight(before, " "+quotes), "?"),
		slices.Contains([]string{"same-origin", "use-credentials"}, value):
		return false
	}
	return !isWord(value) || strings.Contains(strings.ToLower(name), "passw")
}
