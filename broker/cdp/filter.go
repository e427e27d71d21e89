package cdp

import (
	"slices"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Filter is CDP's TargetFilter: the first entry that matches a type decides.
type Filter []FilterEntry

// FilterEntry without a type matches any.
type FilterEntry struct {
	Type    string `json:"type,omitempty"`
	Exclude bool   `json:"exclude"`
}

// DefaultFilter is that of a command that has none.
var DefaultFilter = Filter{{"browser", true}, {"tab", true}, {}}

// ReadFilter returns that of a command.
func ReadFilter(params *envelope.Object) Filter {
	if !params.Has("filter") {
		return DefaultFilter
	}
	f := Filter{}
	for _, entry := range params.Objects("filter") {
		f = append(f, FilterEntry{entry.String("type"), entry.Bool("exclude")})
	}
	return f
}

// Allows reports whether targets of a type pass.
func (f Filter) Allows(kind string) bool {
	i := slices.IndexFunc(f, func(e FilterEntry) bool { return e.Type == "" || e.Type == kind })
	return i >= 0 && !f[i].Exclude
}
