// Package printable makes text from workers and pages safe to show in a terminal.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Line spells out, as Go escapes, the characters that could move the cursor, restyle the terminal or reorder text.
// The result is one line.
func Line(text string) string {
	var line strings.Builder
	for _, r := range text {
		if active(r) {
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			line.WriteRune(r)
		}
	}
	return line.String()
}

// JSON escapes those characters that an encoder may leave in a document's strings. Its value stays the same.
func JSON(document string) string {
	var escaped strings.Builder
	for _, r := range document {
		if r < ' ' || !active(r) { // the first kind is layout, since a string cannot hold it
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		}
	}
	return escaped.String()
}

func active(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}
