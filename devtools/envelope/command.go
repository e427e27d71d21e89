// Package envelope reads and writes the outside of CDP messages, and leaves their payloads as bytes.
//
// A client's command is read strictly and written afresh, so a browser cannot read it in another way. encoding/json
// alone would not do: it matches keys without regard to case, takes the last of two, and rewrites lone surrogates.
package envelope

import (
	"encoding/json"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how many objects and arrays a value may lie within. Chrome's parser stops there.
const MaxDepth = 300

// asChrome lets lone surrogates pass, and leaves repeated keys in a payload to whoever reads it.
var asChrome = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// Command is a client's message.
type Command struct {
	ID        int32
	HasID     bool // false only when ParseCommand failed
	Method    string
	SessionID string
	Params    json.RawMessage // an object, or nil
}

// ParseCommand reads a command, and refuses any that Chrome could not parse. With an error it still returns the id
// and session where it could find them, so that the client can be answered.
func ParseCommand(data []byte) (Command, *Error) {
	s := scanner{data: data}
	members, _ := s.members()
	command, fault := readCommand(members)
	switch {
	case s.deepest > MaxDepth:
		fault = Errorf(CodeParse, "JSON: nested more than %d deep", MaxDepth)
	case !jsontext.Value(data).IsValid(asChrome...): // several times as fast as json.Valid on long scripts
		fault = Errorf(CodeParse, "JSON: %v", json.Unmarshal(data, new(struct{})))
	case !utf8.Valid(data):
		fault = Errorf(CodeParse, "JSON: invalid UTF-8")
	case s.hugeNumber:
		fault = Errorf(CodeParse, "JSON: a number is out of range")
	}
	return command, fault
}

func readCommand(members []member) (command Command, fault *Error) {
	seen := make(map[string]bool, 4)
	for _, m := range members {
		key, _ := unquote(m.key)
		if seen[key] {
			fault = Errorf(CodeInvalidRequest, "Message has a duplicate '%s' property", key)
		} else if err := command.set(key, m.value); err != nil {
			fault = err
		} else {
			seen[key] = true
		}
	}
	switch {
	case !command.HasID:
		return command, Errorf(CodeInvalidRequest, "Message must have integer 'id' property")
	case fault == nil && command.Method == "":
		return command, Errorf(CodeInvalidRequest, "Message must have string 'method' property")
	}
	return command, fault
}

func (c *Command) set(key string, value []byte) *Error {
	switch key {
	case "id":
		id, err := strconv.ParseFloat(string(value), 64)
		if err == nil && id == math.Trunc(id) && id >= math.MinInt32 && id <= math.MaxInt32 {
			c.ID, c.HasID = int32(id), true
		}
	case "method":
		c.Method, _ = unquote(value)
	case "sessionId":
		var ok bool
		if c.SessionID, ok = unquote(value); !ok {
			return Errorf(CodeInvalidRequest, "Message may have string 'sessionId' property")
		}
	case "params":
		if value[0] == '{' {
			c.Params = value
		} else if string(value) != "null" {
			return Errorf(CodeInvalidRequest, "Message may have object 'params' property")
		}
	default:
		return Errorf(CodeInvalidRequest, "Message has property other than 'id', 'method', 'sessionId', 'params'")
	}
	return nil
}

// Bytes writes the command.
func (c Command) Bytes() []byte {
	out := make([]byte, 0, len(c.Method)+len(c.SessionID)+len(c.Params)+overhead)
	out = strconv.AppendInt(append(out, `{"id":`...), int64(c.ID), 10)
	out = appendQuoted(append(out, `,"method":`...), c.Method)
	if c.Params != nil {
		out = append(append(out, `,"params":`...), c.Params...)
	}
	return finish(out, c.SessionID)
}

// Refusal writes the reply that fails the command.
func (c Command) Refusal(err *Error) []byte {
	if !c.HasID {
		return finish(append([]byte(`{"error":`), Marshal(err)...), c.SessionID)
	}
	return Message{ID: c.ID, SessionID: c.SessionID, Error: Marshal(err)}.Bytes()
}

// overhead is room for an envelope's keys, its id and a transport's terminator.
const overhead = 64

func finish(out []byte, sessionID string) []byte {
	if sessionID != "" {
		out = appendQuoted(append(out, `,"sessionId":`...), sessionID)
	}
	return append(out, '}')
}
