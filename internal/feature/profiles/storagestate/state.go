// Package storagestate holds a browser context's cookies and localStorage. It reads and writes them as Playwright's
// storageState JSON, and writes a cookie file for curl. Its errors and notices name places, never contents.
package storagestate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// MaxBytes is the most that a state may take as JSON.
const MaxBytes = 32 << 20

// ErrTooLarge is for a state of more than MaxBytes.
var ErrTooLarge = fmt.Errorf("it is over the limit of %d MiB for a profile", MaxBytes>>20)

// State is what a context knows of its user.
type State struct {
	Cookies []Cookie `json:"cookies"`
	Origins []Origin `json:"origins"`
}

// Cookie has Playwright's fields.
type Cookie struct {
	Name     string  `json:"name"`
	Value    string  `json:"value"`
	Domain   string  `json:"domain"` // without a leading dot, the cookie is for that host alone
	Path     string  `json:"path"`
	Expires  float64 `json:"expires"` // Unix seconds, or Session
	HTTPOnly bool    `json:"httpOnly"`
	Secure   bool    `json:"secure"`
	SameSite string  `json:"sameSite,omitempty"` // Strict, Lax or None; empty if the site did not say
	// PartitionKey is the top-level site of a partitioned cookie.
	PartitionKey      string `json:"partitionKey,omitempty"`
	CrossSiteAncestor *bool  `json:"_crHasCrossSiteAncestor,omitempty"` // set with PartitionKey
}

// Session is the Expires of a cookie that ends with the browser.
const Session = -1

// Expired reports whether the cookie's time has passed.
func (c Cookie) Expired(now time.Time) bool {
	return c.Expires != Session && c.Expires <= float64(now.Unix())
}

// Area names one localStorage.
type Area struct {
	Origin string `json:"origin"`
	// PartitionKey is the top-level site, where a browser keeps the storage of a cross-site frame apart.
	PartitionKey string `json:"partitionKey,omitempty"`
}

// Origin is one localStorage with its items.
type Origin struct {
	Area
	LocalStorage []Item `json:"localStorage"`
}

// Item is an entry of localStorage.
type Item struct {
	Name  Text `json:"name"`
	Value Text `json:"value"`
}

// Text is a JavaScript string, kept as its JSON literal. Decoding it would spoil the lone surrogates that pages
// store when they compress data.
type Text string

// MarshalJSON returns the literal.
func (t Text) MarshalJSON() ([]byte, error) { return []byte(t), nil }

// UnmarshalJSON takes a string's literal.
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return errors.New("not a string")
	}
	*t = Text(data)
	return nil
}

// Marshal is json.Marshal without the escapes for HTML, which would make stored markup several times its size.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return out.Bytes(), err
}
