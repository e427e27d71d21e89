package envelope

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// member is one key and value of a JSON object, both as they were written.
type member struct{ key, value []byte }

// scanner finds where JSON values begin and end. It does not judge their syntax, so it can still find the id of a
// broken command. On the way it notes what Chrome cannot parse in valid JSON.
type scanner struct {
	data       []byte
	at         int
	deepest    int  // the most containers that any value lies within
	hugeNumber bool // one does not fit a double
}

// members splits the object that data holds. It returns the members before a fault too.
func (s *scanner) members() (found []member, ok bool) {
	if !s.take('{') {
		return nil, false
	}
	if s.take('}') {
		return nil, true
	}
	for {
		key := s.value()
		if len(key) < 2 || key[0] != '"' || !s.take(':') {
			return found, false
		}
		value := s.value()
		if len(value) == 0 {
			return found, false
		}
		found = append(found, member{key, value})
		if !s.take(',') {
			return found, s.take('}')
		}
	}
}

func (s *scanner) skipSpace() {
	for s.at < len(s.data) && isSpace(s.data[s.at]) {
		s.at++
	}
}

func (s *scanner) take(c byte) bool {
	s.skipSpace()
	if s.at == len(s.data) || s.data[s.at] != c {
		return false
	}
	s.at++
	return true
}

// value returns the next value of the outermost object, or nil if it does not end.
func (s *scanner) value() []byte {
	s.skipSpace()
	start := s.at
	for open := 0; s.at < len(s.data); {
		switch c := s.data[s.at]; {
		case isSpace(c) || c == ',' || c == ':':
			s.at++
		case c == '}' || c == ']':
			open--
			s.at++
		default:
			s.deepest = max(s.deepest, open+1)
			switch {
			case c == '{' || c == '[':
				open++
				s.at++
			case c != '"':
				s.skipLiteral()
			case !s.skipString():
				return nil
			}
		}
		if open <= 0 {
			return s.data[start:s.at]
		}
	}
	return nil
}

func (s *scanner) skipString() bool {
	for s.at++; ; {
		quote := bytes.IndexByte(s.data[s.at:], '"')
		if quote < 0 {
			s.at = len(s.data)
			return false
		}
		text := s.data[s.at : s.at+quote]
		s.at += quote + 1
		if backslashes := len(text) - len(bytes.TrimRight(text, `\`)); backslashes%2 == 0 {
			return true
		}
	}
}

func (s *scanner) skipLiteral() {
	start := s.at
	for s.at < len(s.data) && !endsLiteral[s.data[s.at]] {
		s.at++
	}
	literal := s.data[start:s.at]
	// Only an exponent or hundreds of digits can overflow.
	if literal[0] <= '9' && (len(literal) > 300 || bytes.ContainsAny(literal, "eE")) {
		if _, err := strconv.ParseFloat(string(literal), 64); err != nil {
			s.hugeNumber = true
		}
	}
}

var endsLiteral = [256]bool{
	' ': true, '\t': true, '\r': true, '\n': true, ',': true, ':': true, '"': true,
	'{': true, '}': true, '[': true, ']': true,
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// unquote decodes a JSON string, escapes included, as Chrome does for keys and method names.
func unquote(raw []byte) (text string, ok bool) {
	if len(raw) < 2 || raw[0] != '"' {
		return "", false
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1]), true
	}
	err := json.Unmarshal(raw, &text)
	return text, err == nil
}

// appendQuoted appends text as a JSON string.
func appendQuoted(to []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return append(to, Marshal(text)...)
		}
	}
	return append(append(append(to, '"'), text...), '"')
}

// Marshal encodes a value of the program's own making, which cannot fail. A json.RawMessage or an *Object keeps
// its bytes.
func Marshal(value any) json.RawMessage {
	switch value := value.(type) {
	case json.RawMessage:
		return value
	case *Object:
		return value.Bytes()
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
