package envelope

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// Message is a browser's reply, or with a Method its event. The payloads share the bytes that were parsed.
type Message struct {
	ID        int32
	Method    string
	SessionID string
	Params    json.RawMessage
	Result    json.RawMessage
	Error     json.RawMessage
}

var errNotMessage = errors.New("not a CDP message")

// ParseMessage reads a browser's message, which it trusts to be JSON.
func ParseMessage(data []byte) (Message, error) {
	if m, ok := parseInChromesOrder(data); ok {
		return m, nil
	}
	members, ok := (&scanner{data: data}).members()
	if !ok {
		return Message{}, errNotMessage
	}
	var m Message
	for _, member := range members {
		switch key, _ := unquote(member.key); key {
		case "id":
			m.ID, _ = parseID(member.value)
		case "method":
			m.Method, _ = unquote(member.value)
		case "sessionId":
			m.SessionID, _ = unquote(member.value)
		case "params":
			m.Params = member.value
		case "result":
			m.Result = member.value
		case "error":
			m.Error = member.value
		}
	}
	return m, nil
}

// parseInChromesOrder reads a session's message from its two ends, and so in a time that its size does not change.
func parseInChromesOrder(data []byte) (m Message, ok bool) {
	rest, ok := bytes.CutSuffix(data, []byte(`"}`))
	if !ok {
		return m, false
	}
	start := bytes.LastIndexByte(rest, '"') + 1
	m.SessionID = string(rest[start:])
	if rest, ok = bytes.CutSuffix(rest[:start], []byte(`,"sessionId":"`)); !ok {
		return m, false
	}
	if reply, isReply := bytes.CutPrefix(rest, []byte(`{"id":`)); isReply {
		id, payload, _ := bytes.Cut(reply, []byte(","))
		if m.ID, ok = parseID(id); ok {
			m.Result, ok = bytes.CutPrefix(payload, []byte(`"result":`))
		}
		return m, ok && plain(m)
	}
	if rest, ok = bytes.CutPrefix(rest, []byte(`{"method":"`)); ok {
		method, payload, _ := bytes.Cut(rest, []byte(`"`))
		m.Method = string(method)
		m.Params, ok = bytes.CutPrefix(payload, []byte(`,"params":`))
	}
	return m, ok && plain(m)
}

// plain reports whether the names could be taken as they were written.
func plain(m Message) bool {
	return !strings.Contains(m.Method, `\`) && !strings.Contains(m.SessionID, `\`)
}

func parseID(raw []byte) (int32, bool) {
	id, err := strconv.ParseInt(string(raw), 10, 32)
	return int32(id), err == nil
}

// Bytes writes the message in Chrome's order. A missing payload is written as an empty object.
func (m Message) Bytes() []byte {
	out := make([]byte, 0, len(m.Method)+len(m.SessionID)+len(m.Params)+len(m.Result)+len(m.Error)+overhead)
	key, payload := `,"result":`, m.Result
	if m.Method != "" {
		out = appendQuoted(append(out, `{"method":`...), m.Method)
		key, payload = `,"params":`, m.Params
	} else {
		out = strconv.AppendInt(append(out, `{"id":`...), int64(m.ID), 10)
	}
	if m.Error != nil {
		key, payload = `,"error":`, m.Error
	}
	if payload == nil {
		payload = []byte("{}")
	}
	return finish(append(append(out, key...), payload...), m.SessionID)
}

// Decode returns a reply's *Error, or else decodes its result into a non-nil result.
func (m Message) Decode(result any) error {
	if m.Error != nil {
		failure := new(Error)
		if err := json.Unmarshal(m.Error, failure); err != nil {
			return err
		}
		return failure
	}
	if result == nil || m.Result == nil {
		return nil
	}
	return json.Unmarshal(m.Result, result)
}

// Read decodes a payload of the browser's own making. What does not fit is left zero, and so matches nothing.
func Read[T any](payload json.RawMessage) (value T) {
	_ = json.Unmarshal(payload, &value)
	return value
}
