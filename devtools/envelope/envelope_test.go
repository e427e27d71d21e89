package envelope

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func nested(depth int) string {
	return `{"id":1,"method":"A.b","params":{"a":` + strings.Repeat("[", depth-2) + "1" + strings.Repeat("]", depth-2) +
		`},"sessionId":"S"}`
}

var faultyCommands = []struct {
	name, text, says string
	id               int32 // that can still be found, or 0
}{
	{"cut short", `{"id":7,"method":"A.b","params":{`, "JSON", 7},
	{"not JSON", `hello`, "JSON", 0},
	{"an array", `[1]`, "'id'", 0},
	{"text after it", `{"id":7,"method":"A.b"}{}`, "JSON", 7},
	{"too deep", nested(MaxDepth + 1), "nested", 1},
	{"far too deep", nested(1_000_000), "nested", 1},
	{"invalid UTF-8", "{\"params\":{\"a\":\"\xff\"},\"id\":7,\"method\":\"A.b\"}", "UTF-8", 7},
	{"a raw NUL", "{\"params\":{\"a\":\"\x00\"},\"id\":7,\"method\":\"A.b\"}", "JSON", 7},
	{"a huge number", `{"id":7,"method":"A.b","params":{"a":[1e999]}}`, "range", 7},
	{"an id of 2^31", `{"id":2147483648,"method":"A.b"}`, "'id'", 0},
	{"a fraction as id", `{"id":1.5,"method":"A.b"}`, "'id'", 0},
	{"no method", `{"id":7}`, "'method'", 7},
	{"a method twice", `{"id":7,"method":"A.b","\u006dethod":"C.d"}`, "duplicate", 7},
	{"a key in another case", `{"id":7,"method":"A.b","SessionId":"S"}`, "other than", 7},
	{"a number as session", `{"id":7,"method":"A.b","sessionId":1}`, "'sessionId'", 7},
	{"an array as params", `{"id":7,"method":"A.b","params":[]}`, "'params'", 7},
}

func TestFaultyCommandsAreRefusedWithTheirID(t *testing.T) {
	for _, c := range faultyCommands {
		command, fault := ParseCommand([]byte(c.text))
		if fault == nil || !strings.Contains(fault.Message, c.says) {
			t.Errorf("%s: got %v, want an error with %q", c.name, fault, c.says)
			continue
		}
		var reply struct {
			ID    int32
			Error Error
		}
		if err := json.Unmarshal(command.Refusal(fault), &reply); err != nil || reply.ID != c.id || reply.Error != *fault {
			t.Errorf("%s: the refusal is %s (%v), want id %d", c.name, command.Refusal(fault), err, c.id)
		}
	}
}

func TestCommandsAreWrittenAfreshAroundTheirPayload(t *testing.T) {
	params := `{ "text":"\ud800é\\", "unknown":[1e308,{"}":null}] }`
	command, fault := ParseCommand([]byte(` {"sessionId":"S", "params":` + params +
		`, "\u006dethod":"A.\u0062", "id":-3.0} `))
	want := `{"id":-3,"method":"A.b","params":` + params + `,"sessionId":"S"}`
	if fault != nil || string(command.Bytes()) != want {
		t.Errorf("got %s, %v\nwant %s", command.Bytes(), fault, want)
	}
	if _, fault := ParseCommand([]byte(nested(MaxDepth))); fault != nil {
		t.Errorf("the deepest command that Chrome takes: %v", fault)
	}
}

func TestObjectReadsKeysAsChromeDoes(t *testing.T) {
	o := ParseObject([]byte(`{"URL":"file:///x","\u0075rl":"http://a","keep":"\ud800","gone":null}`))
	if o.String("url") != "http://a" || o.Has("gone") || o.Err() != nil {
		t.Errorf("url %q, has gone %v, error %v", o.String("url"), o.Has("gone"), o.Err())
	}
	o.Set("url", "x")
	o.Delete("gone")
	if want := `{"URL":"file:///x","url":"x","keep":"\ud800"}`; string(o.Bytes()) != want {
		t.Errorf("got %s, want %s", o.Bytes(), want)
	}
	for text, read := range map[string]func(*Object){
		`{"url":"a","\u0075rl":"b"}`:     func(*Object) {},
		`{"url":1}`:                      func(o *Object) { o.String("url") },
		`{"clip":{"width":1,"width":2}}`: func(o *Object) { o.Object("clip") },
		`{"filter":[{"type":[]}]}`:       func(o *Object) { o.Objects("filter")[0].String("type") },
	} {
		o := ParseObject([]byte(text))
		if read(o); o.Err() == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

// decoded is an envelope as a full decoder reads it.
type decoded struct {
	members    map[string]json.RawMessage
	duplicates bool
	parsable   bool // by Chrome
}

func decodeFully(data []byte) (d decoded, isObject bool) {
	if !json.Valid(data) || json.Unmarshal(data, &d.members) != nil || d.members == nil {
		return d, false
	}
	d.parsable = utf8.Valid(data)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	depth, topLevel := 0, 0
	for token, err := decoder.Token(); !errors.Is(err, io.EOF); token, err = decoder.Token() {
		if token == json.Delim('}') || token == json.Delim(']') {
			depth--
			continue
		}
		if depth == 1 {
			topLevel++
		}
		if number, ok := token.(json.Number); ok {
			_, err := number.Float64()
			d.parsable = d.parsable && err == nil
		}
		d.parsable = d.parsable && depth <= MaxDepth
		if _, opens := token.(json.Delim); opens {
			depth++
		}
	}
	d.duplicates = topLevel != 2*len(d.members)
	return d, true
}

func (d decoded) text(key string) (text string, ok bool) {
	raw := d.members[key]
	ok = raw == nil || raw[0] == '"' && json.Unmarshal(raw, &text) == nil
	return text, ok
}

func (d decoded) command() (c Command, ok bool) {
	id, err := strconv.ParseFloat(string(d.members["id"]), 64)
	c.ID, c.HasID = int32(id), err == nil && id == math.Trunc(id) && id >= math.MinInt32 && id <= math.MaxInt32
	c.Method, _ = d.text("method")
	c.SessionID, ok = d.text("sessionId")
	if params := d.members["params"]; params != nil && string(params) != "null" {
		c.Params, ok = params, ok && params[0] == '{'
	}
	for key := range d.members {
		ok = ok && (key == "id" || key == "method" || key == "sessionId" || key == "params")
	}
	return c, ok && c.HasID && c.Method != "" && d.parsable && !d.duplicates
}

func FuzzParseCommand(f *testing.F) {
	f.Add([]byte(nested(MaxDepth)))
	f.Add([]byte(`{"id":1,"method":"A.b","params":{"a":"\\\"","b":[true,-1.5e3,{}],"\u0061":0},"sessionId":"\u0053"}`))
	for _, c := range faultyCommands {
		f.Add([]byte(c.text[:min(len(c.text), 1000)]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		full, _ := decodeFully(data)
		want, valid := full.command()
		got, fault := ParseCommand(data)
		if valid != (fault == nil) {
			t.Fatalf("the decoder says valid=%v, and the reader %v", valid, fault)
		}
		if !valid {
			if !json.Valid(got.Refusal(fault)) {
				t.Fatalf("the refusal is not JSON: %s", got.Refusal(fault))
			}
			return
		}
		again, _ := decodeFully(got.Bytes())
		upstream, _ := again.command()
		for _, c := range []Command{got, upstream} {
			if c.ID != want.ID || c.Method != want.Method || c.SessionID != want.SessionID ||
				!bytes.Equal(c.Params, want.Params) {
				t.Fatalf("got %+v, want %+v", c, want)
			}
		}
		if params, ok := decodeFully(got.Params); ok && len(params.members) <= maxMembers {
			checkObject(t, ParseObject(got.Params), params)
		}
	})
}

func checkObject(t *testing.T, o *Object, want decoded) {
	t.Helper()
	if want.duplicates != (o.Err() != nil) {
		t.Fatalf("duplicates=%v, but the object's error is %v", want.duplicates, o.Err())
	}
	for key, value := range want.members {
		if !want.duplicates && string(value) != "null" && !bytes.Equal(o.Raw(key), value) {
			t.Fatalf("%q is %s, want %s", key, o.Raw(key), value)
		}
	}
}

func FuzzParseMessage(f *testing.F) {
	f.Add(int32(1), "", "S", []byte(`{"a":",\"sessionId\":\"X\"}"}`), false)
	f.Add(int32(2), "", "", []byte(`{"a":1,"sessionId":"X"}`), true)
	f.Add(int32(0), "A.b", "S", []byte(`{"sessionId":"X"}`), false)
	f.Add(int32(0), `A"b`, `S\`, []byte(`{}`), true)
	f.Fuzz(func(t *testing.T, id int32, method, session string, payload []byte, sorted bool) {
		if _, ok := decodeFully(payload); !ok || !utf8.ValidString(method) || !utf8.ValidString(session) {
			return
		}
		want := Message{ID: id, SessionID: session, Result: bytes.TrimSpace(payload)}
		if method != "" {
			want = Message{Method: method, SessionID: session, Params: want.Result}
		}
		data := want.Bytes()
		if sorted { // as a proxy might write it
			full, _ := decodeFully(data)
			data = Marshal(full.members)
			full, _ = decodeFully(data)
			want.Result, want.Params = full.members["result"], full.members["params"]
		}
		if got, err := ParseMessage(data); err != nil || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Fatalf("%s reads as %s (%v)", data, got.Bytes(), err)
		}
	})
}
