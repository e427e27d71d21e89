package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// maxPageBytes keeps a page under the 4 MiB that gRPC clients accept by default.
const maxPageBytes = 3 << 20

// maxQueryBytes bounds the work of a search.
const maxQueryBytes = 1024

// ErrPageToken refuses a page_token.
var ErrPageToken = refuse.Invalid.Errorf("page_token is not the next_page_token of an earlier page")

// PageSize reads a request's page_size.
func PageSize(asked int32, usual, most int) (int, error) {
	if asked < 0 {
		return 0, refuse.Invalid.Errorf("page_size %d is negative", asked)
	}
	return min(cmp.Or(int(asked), usual), most), nil
}

// Page is the start of what one replica lists.
type Page[T any] struct {
	Items []T
	More  bool
}

// FirstItems cuts a list at a number of items, or where its message would grow too large.
func FirstItems[T proto.Message](items []T, size int) []T {
	bytes := 0
	for i, item := range items {
		bytes += proto.Size(item)
		if i+1 == size || bytes > maxPageBytes {
			return items[:i+1]
		}
	}
	return items
}

// MergePages makes one page of several that are each in order. It ends where any of them might go on.
func MergePages[T proto.Message](pages []Page[T], size int, compare func(a, b T) int) (merged Page[T]) {
	var all []T
	for _, page := range pages {
		all = append(all, page.Items...)
	}
	slices.SortFunc(all, compare)
	merged.Items = FirstItems(all, size)
	merged.More = len(merged.Items) < len(all)
	for _, page := range pages {
		if page.More && len(page.Items) > 0 {
			last := page.Items[len(page.Items)-1]
			merged = Page[T]{slices.DeleteFunc(merged.Items, func(item T) bool { return compare(item, last) > 0 }), true}
		}
	}
	return merged
}

// NextToken is empty on the last page.
func (p Page[T]) NextToken(after func(T) string) string {
	if !p.More {
		return ""
	}
	return after(p.Items[len(p.Items)-1])
}

// PageToken continues a list after a cursor.
func PageToken(last sessions.Cursor) string { return fmt.Sprint(last.Created.UnixNano(), ".", last.ID) }

// ParsePageToken gives a cursor without an ID for the first page.
func ParsePageToken(token string) (last sessions.Cursor, err error) {
	var nanoseconds int64
	if _, err := fmt.Sscanf(token, "%d.%s", &nanoseconds, &last.ID); err != nil && token != "" {
		return last, ErrPageToken
	}
	last.Created = time.Unix(0, nanoseconds)
	return last, nil
}

// Query is the words of a search.
type Query []string

// ParseQuery reads a request's query.
func ParseQuery(text string) (Query, error) {
	if len(text) > maxQueryBytes {
		return nil, refuse.Invalid.Errorf("the query has %d bytes; the limit is %d", len(text), maxQueryBytes)
	}
	return strings.Fields(strings.ToLower(text)), nil
}

// Matches reports whether each word is in one of the texts, in any case.
func (q Query) Matches(texts ...string) bool {
	if len(q) == 0 {
		return true
	}
	all := strings.ToLower(strings.Join(texts, "\n"))
	for _, word := range q {
		if !strings.Contains(all, word) {
			return false
		}
	}
	return true
}

// LabelTexts are labels as a search sees them.
func LabelTexts(labels map[string]string) (texts []string) {
	for key, value := range labels {
		texts = append(texts, key+"="+value)
	}
	return texts
}
