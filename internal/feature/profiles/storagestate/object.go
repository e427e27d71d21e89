package storagestate

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// reader walks a user's JSON. It keeps the first fault, and the keys that nobody asked for.
type reader struct {
	err     error
	skipped map[string]bool // such as "origins[].indexedDB"
}

// object is a JSON object at a known place.
type object struct {
	*reader
	place  string // such as "cookies[3]."
	kind   string // the same without indexes
	fields map[string]json.RawMessage
}

func (o object) fail(key, problem string) {
	if o.err == nil {
		o.err = fmt.Errorf("%s %s", strings.TrimSuffix(o.place+key, "."), problem)
	}
}

// get decodes a field into value, and reports whether it is there. null counts as absent.
func (o object) get(key string, value any, want string) bool {
	raw := o.fields[key]
	delete(o.fields, key)
	if raw == nil || string(raw) == "null" {
		return false
	}
	if json.Unmarshal(raw, value) != nil {
		o.fail(key, "must be "+want)
	}
	return true
}

func (o object) need(key string, value any, want string) {
	if !o.get(key, value, want) {
		o.fail(key, "is missing")
	}
}

// each yields the objects in a list, up to the first fault.
func (o object) each(key string) iter.Seq[object] {
	return func(yield func(object) bool) {
		var list []json.RawMessage
		o.get(key, &list, "a list")
		for i := 0; i < len(list) && o.err == nil; i++ {
			entry := object{reader: o.reader, place: fmt.Sprintf("%s%s[%d].", o.place, key, i), kind: o.kind + key + "[]."}
			if json.Unmarshal(list[i], &entry.fields) != nil || entry.fields == nil {
				entry.fail("", "must be an object")
			} else if !yield(entry) {
				return
			}
			entry.skipRest()
		}
	}
}

// skipRest records the fields that were not read, unless they are empty.
func (o object) skipRest() {
	for key, raw := range o.fields {
		if text := string(raw); text != "[]" && text != "{}" && text != "null" {
			o.skipped[fmt.Sprintf("%s%.40s", o.kind, key)] = true
		}
	}
}

func (r *reader) skippedKeys() string {
	const most = 10
	keys := slices.Sorted(maps.Keys(r.skipped))
	if len(keys) > most {
		keys = append(keys[:most], fmt.Sprintf("and %d more", len(keys)-most))
	}
	return strings.Join(keys, ", ")
}
