package envelope

import (
	"encoding/json"
	"slices"
)

// maxMembers is far more than any CDP type has, and keeps the search for duplicate keys cheap.
const maxMembers = 256

// Object is a JSON object that is read as Chrome reads it: keys are unescaped, exact and unique. What is not set
// anew keeps its bytes. A getter gives the zero value for a missing or null member. For one of the wrong type it
// does too, and Err reports it.
type Object struct {
	keys    []string
	members []member
	fault   **Error // shared with nested objects
}

// ParseObject reads an object that is known to be valid JSON. nil reads as an empty one.
func ParseObject(data []byte) *Object { return parseObject(data, new(*Error)) }

func parseObject(data []byte, fault **Error) *Object {
	o := &Object{fault: fault}
	if data == nil {
		return o
	}
	members, ok := (&scanner{data: data}).members()
	if !ok || len(members) > maxMembers {
		o.fail("an object of at most %d members is expected", maxMembers)
		return o
	}
	for _, m := range members {
		key, _ := unquote(m.key)
		if slices.Contains(o.keys, key) {
			o.fail("duplicate key %q", key)
		}
		o.keys = append(o.keys, key)
	}
	o.members = members
	return o
}

func (o *Object) fail(format string, args ...any) {
	if *o.fault == nil {
		*o.fault = Errorf(CodeInvalidParams, "Invalid parameters: "+format, args...)
	}
}

// Err is the first fault that parsing or a getter met, in this object or a nested one.
func (o *Object) Err() error {
	if *o.fault == nil {
		return nil
	}
	return *o.fault
}

// Keys lists the keys in order.
func (o *Object) Keys() []string { return slices.Clone(o.keys) }

// Raw returns a member as it was written.
func (o *Object) Raw(key string) json.RawMessage {
	if i := slices.Index(o.keys, key); i >= 0 && string(o.members[i].value) != "null" {
		return o.members[i].value
	}
	return nil
}

// Has reports whether a member is there and not null.
func (o *Object) Has(key string) bool { return o.Raw(key) != nil }

func get[T any](o *Object, key, kind string) (value T) {
	if raw := o.Raw(key); raw != nil && json.Unmarshal(raw, &value) != nil {
		o.fail("%s must be %s", key, kind)
	}
	return value
}

// String returns a string member.
func (o *Object) String(key string) string {
	if text, ok := unquote(o.Raw(key)); ok {
		return text
	}
	return get[string](o, key, "a string")
}

// Strings returns a member that is an array of strings.
func (o *Object) Strings(key string) []string { return get[[]string](o, key, "an array of strings") }

// Bool returns a boolean member.
func (o *Object) Bool(key string) bool { return get[bool](o, key, "a boolean") }

// Number returns a numeric member.
func (o *Object) Number(key string) float64 { return get[float64](o, key, "a number") }

// Object returns a copy of a nested object. To change it, Set it again.
func (o *Object) Object(key string) *Object { return parseObject(o.Raw(key), o.fault) }

// Objects returns copies of a member that is an array of objects.
func (o *Object) Objects(key string) []*Object {
	var objects []*Object
	for _, raw := range get[[]json.RawMessage](o, key, "an array") {
		objects = append(objects, parseObject(raw, o.fault))
	}
	return objects
}

// Set adds or replaces a member.
func (o *Object) Set(key string, value any) {
	m := member{appendQuoted(nil, key), Marshal(value)}
	if i := slices.Index(o.keys, key); i >= 0 {
		o.members[i] = m
		return
	}
	o.keys, o.members = append(o.keys, key), append(o.members, m)
}

// Delete removes a member.
func (o *Object) Delete(key string) {
	if i := slices.Index(o.keys, key); i >= 0 {
		o.keys, o.members = slices.Delete(o.keys, i, i+1), slices.Delete(o.members, i, i+1)
	}
}

// Bytes writes the object.
func (o *Object) Bytes() json.RawMessage {
	size := 2
	for _, m := range o.members {
		size += len(m.key) + len(m.value) + 2
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range o.members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, m.key...), ':'), m.value...)
	}
	return append(out, '}')
}

// MarshalJSON lets an Object be part of a larger value.
func (o *Object) MarshalJSON() ([]byte, error) { return o.Bytes(), nil }
