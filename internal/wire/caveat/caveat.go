// Package caveat words the notices and warnings which say that a client did not get what it asked for, and tells them
// from the others.
package caveat

import (
	"fmt"
	"slices"
	"strings"
)

const refused, leftOut = "refused ", " do not apply"

// Refusal is the warning for a command that the broker has refused.
func Refusal(method string, why error) string {
	return fmt.Sprintf("%s%.100s: %v", refused, method, why)
}

// LeftOut is the notice for launch flags that have no effect. subject ends with a word for them.
func LeftOut(subject, details string) string { return subject + leftOut + ": " + details }

// Is reports whether a text is one of these.
func Is(text string) bool { return strings.HasPrefix(text, refused) || strings.Contains(text, leftOut) }

// A job keeps so many, and so many characters of each.
const maxKept, maxLength = 20, 500

// Add returns a job's list with one more, unless it has that or is full.
func Add(list []string, text string) []string {
	text = fmt.Sprintf("%.*s", maxLength, strings.ToValidUTF8(text, "?"))
	if len(list) >= maxKept || slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}
