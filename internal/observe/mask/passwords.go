package mask

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// leastAnywhere is the length from which a password is masked even inside a word.
	leastAnywhere = 6
	// leastStart is the shortest start of a password that is masked, for pages that log a field at each key.
	leastStart = 3
)

// password is a text that was typed into a password field. Pages escape such a text in many ways, and mix them.
type password struct {
	text      string
	spellings [][]string // of each character
	encoded   []string   // what Base64 makes of it, at each alignment
}

// AddPasswords has these masked whatever they look like, and whatever names they turn up under.
func (m *Masker) AddPasswords(texts []string) {
	for _, text := range texts {
		if text == "" {
			continue
		}
		p := password{text: text, encoded: inBase64(text)}
		for _, r := range text {
			p.spellings = append(p.spellings, spell(r))
		}
		m.passwords = append(m.passwords, p)
	}
	slices.SortFunc(m.passwords, func(a, b password) int { return len(b.text) - len(a.text) })
}

var named = map[rune][]string{
	' ': {"+", "%2B", "&nbsp;"}, '&': {"&amp;"}, '<': {"&lt;"}, '>': {"&gt;"}, '"': {"&quot;", `\\\"`}, '\'': {"&apos;"},
	'\\': {`\\\\`}, '\t': {`\t`},
}

// spell lists the ways to write a character in URLs, JSON, scripts and HTML, longest first.
func spell(r rune) []string {
	plain := string(r)
	if r < utf8.RuneSelf && isAlphanumeric(byte(r)) {
		return []string{plain}
	}
	percent, units := "", ""
	for _, b := range []byte(plain) {
		percent += fmt.Sprintf("%%%02X", b)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		units += fmt.Sprintf(`\u%04X`, unit)
	}
	all := append([]string{plain, `\` + plain, fmt.Sprintf("&#%d;", r), fmt.Sprintf("&#0%d;", r)}, named[r]...)
	for _, escaped := range []string{percent, strings.ReplaceAll(percent, "%", "%25"), units, fmt.Sprintf("&#x%X;", r)} {
		all = append(all, escaped, strings.ToLower(escaped))
	}
	if r == '"' || r == '\\' { // JSON in a URL
		all = append(all, "%5C"+percent)
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

// inBase64 returns the characters that depend on the text alone, so that they match also after a user's name.
func inBase64(text string) (forms []string) {
	for offset := range 3 {
		data := []byte(strings.Repeat(" ", offset) + text)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			form := encoding.EncodeToString(data)[(offset*8+5)/6 : len(data)*8/6]
			if len(form) >= leastAnywhere && !slices.Contains(forms, form) {
				forms = append(forms, form)
			}
		}
	}
	return forms
}

// hidePasswords comes last, since a password may be the very name by which another secret is known. It masks a
// password's start too.
// Outside prose it spares one that is a plain word, as "test" of "test1234".
func (m *Masker) hidePasswords(text string, prose bool) string {
	if m.sealed == nil {
		return text
	}
	for _, p := range m.passwords {
		for _, form := range p.encoded {
			text = strings.ReplaceAll(text, form, Masked)
		}
		text = p.hide(text, p.isWhole)
	}
	for _, p := range m.passwords {
		text = p.hide(text, func(from, to, characters int) bool {
			return characters >= leastStart && (prose || !isWord(text[from:to]))
		})
	}
	return text
}

// hideOddPasswords comes first, since a rule that goes by names would cut a password at a space, a quote or the like,
// and leave its rest.
func (m *Masker) hideOddPasswords(text string) string {
	isOdd := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, p := range m.passwords {
		if m.sealed != nil && strings.ContainsFunc(p.text, isOdd) {
			text = p.hide(text, p.isWhole)
		}
	}
	return text
}

func (p password) isWhole(_, _, characters int) bool { return characters == len(p.spellings) }

// hide masks the longest match at each place, if that is wanted.
func (p password) hide(text string, wanted func(from, to, characters int) bool) string {
	var starts []byte
	for _, spelling := range p.spellings[0] {
		starts = append(starts, spelling[0])
	}
	edit := editor{text: text}
	for from := 0; from < len(text); from++ {
		if bytes.IndexByte(starts, text[from]) < 0 {
			continue
		}
		to, characters := p.match(text, from)
		anywhere := characters == len(p.spellings) && characters >= leastAnywhere
		if characters > 0 && wanted(from, to, characters) && (anywhere || standsAlone(text, from, to)) {
			edit.replace(from, to, Masked)
			from = to - 1
		}
	}
	return edit.result()
}

// match returns how many of the password's characters are at text[at:], and where they end. A password may itself look
// escaped, as "50%25" does, so its plain form is tried first.
func (p password) match(text string, at int) (end, characters int) {
	if strings.HasPrefix(text[at:], p.text) {
		return at + len(p.text), len(p.spellings)
	}
	for _, spellings := range p.spellings {
		i := slices.IndexFunc(spellings, func(spelling string) bool { return strings.HasPrefix(text[at:], spelling) })
		if i < 0 {
			break
		}
		at, characters = at+len(spellings[i]), characters+1
	}
	return at, characters
}

var endsInEscape = regexp.MustCompile(`(%[0-9A-Fa-f]{2}|\\[nrt])$`)

func standsAlone(text string, from, to int) bool {
	opens := from == 0 || !isAlphanumeric(text[from-1]) || endsInEscape.MatchString(text[max(0, from-3):from])
	return opens && (to == len(text) || !isAlphanumeric(text[to]))
}
