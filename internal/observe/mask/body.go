package mask

import (
	"encoding/json"
	"mime"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Body masks the body of a request or a response. What is not secret keeps its bytes, so that it can be replayed.
func (m *Masker) Body(contentType, body string) string {
	kind, parameters, _ := mime.ParseMediaType(contentType)
	body = m.hideOddPasswords(body)
	switch {
	case !utf8.ValidString(body):
	case looksLikeJSON(body): // whatever it claims to be: fetch calls a string text/plain
		body = m.json(body)
	case kind == "application/x-www-form-urlencoded" || kind == "text/plain" && formLike.MatchString(body):
		body = m.shapes(m.parameters(body, "&"))
	case strings.HasPrefix(kind, "multipart/") && parameters["boundary"] != "":
		body = m.multipart(body, "--"+parameters["boundary"])
	case strings.Contains(kind, "html") || strings.Contains(kind, "xml"):
		body = m.fields(m.shapes(m.tags(body)), false)
	default:
		body = m.fields(m.shapes(body), !strings.Contains(kind, "script") && kind != "text/css")
	}
	return m.hidePasswords(m.scrub(body), false)
}

var formLike = regexp.MustCompile(`^[\w.%\[\]-]+=\S*$`)

func looksLikeJSON(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return text != "" && (text[0] == '{' || text[0] == '[') && json.Valid([]byte(text))
}

// json masks every string and number below a secret name. document is valid.
func (m *Masker) json(document string) string {
	type level struct {
		object, secret bool
		key            string
		hasKey         bool
		namesSecret    bool // as {"name": "password", "value": ...} does
	}
	edit, stack := editor{text: document}, []level{{}}
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	for {
		from := int(decoder.InputOffset())
		token, err := decoder.Token()
		if err != nil {
			return edit.result()
		}
		to, in := int(decoder.InputOffset()), &stack[len(stack)-1]
		from = to - len(strings.TrimLeft(document[from:to], " \t\r\n:,"))
		if key, isText := token.(string); isText && in.object && !in.hasKey {
			in.key, in.hasKey = key, true
			continue
		}
		secret := in.secret || secretName(in.key) || in.namesSecret && in.key == "value"
		in.hasKey = false
		switch value := token.(type) {
		case json.Delim:
			if value == '{' || value == '[' {
				stack = append(stack, level{object: value == '{', secret: secret})
			} else {
				stack = stack[:len(stack)-1]
			}
		case json.Number:
			if secret {
				edit.replace(from, to, `"`+Masked+`"`)
			}
		case string:
			in.namesSecret = in.namesSecret || in.key == "name" && secretName(value)
			if masked := m.jsonString(value, secret, secretName(in.key) || !in.object); masked != value {
				quoted, _ := json.Marshal(masked)
				edit.replace(from, to, string(quoted))
			}
		}
	}
}

// jsonString remembers only values that are named themselves: {"session": {"user": ...}} does not make a name secret.
func (m *Masker) jsonString(value string, secret, named bool) string {
	switch {
	case secret && named:
		return m.hide(value)
	case secret:
		return Masked
	case looksLikeJSON(value):
		return m.json(value)
	}
	return m.fields(m.shapes(value), false)
}

var partName = regexp.MustCompile(`(?i)\bname="([^"]*)"`)

func (m *Masker) multipart(body, boundary string) string {
	parts := strings.Split(body, "\r\n"+boundary)
	for i, part := range parts {
		head, content, found := strings.Cut(part, "\r\n\r\n")
		if name := partName.FindStringSubmatch(head); found && name != nil && secretParameter(name[1]) {
			parts[i] = head + "\r\n\r\n" + m.hide(content)
		} else if found {
			parts[i] = head + "\r\n\r\n" + m.Body("text/plain", content)
		}
	}
	return strings.Join(parts, "\r\n"+boundary)
}

var (
	fieldTag  = regexp.MustCompile(`<(?i:input|meta)\s[^<>]*>`)
	tagName   = regexp.MustCompile(`(?i)\s(?:name|id|type)\s*=\s*["']?([^\s"'>]+)`)
	tagValues = []*regexp.Regexp{
		regexp.MustCompile(`(?i)\s(?:value|content)\s*=\s*"([^"]*)`),
		regexp.MustCompile(`(?i)\s(?:value|content)\s*=\s*'([^']*)`),
		regexp.MustCompile(`(?i)\s(?:value|content)=([^\s"'>\\$]+)`),
	}
)

// tags masks the values of secret form fields and meta tags.
func (m *Masker) tags(page string) string {
	return fieldTag.ReplaceAllStringFunc(page, func(tag string) string {
		secret := false
		for _, name := range tagName.FindAllStringSubmatch(tag, -1) {
			secret = secret || secretName(name[1])
		}
		for _, value := range tagValues {
			tag = m.hideGroup(value, tag, func([]int) bool { return secret })
		}
		return tag
	})
}
