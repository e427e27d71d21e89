package storagestate

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// Playwright returns the state as storageState JSON, and notices for the user.
func (s *State) Playwright() (data []byte, notices []string, err error) {
	file := struct {
		State
		// Playwright skips this key. Under origins, it would give the storage to top-level pages.
		Partitioned []Origin `json:"partitionedOrigins,omitempty"`
	}{State: State{Cookies: []Cookie{}, Origins: []Origin{}}}
	for _, c := range s.Cookies {
		c.SameSite = cmp.Or(c.SameSite, "Lax")
		file.Cookies = append(file.Cookies, c)
	}
	for _, origin := range s.Origins {
		if origin.PartitionKey == "" {
			file.Origins = append(file.Origins, origin)
		} else {
			file.Partitioned = append(file.Partitioned, origin)
		}
	}
	if n := len(file.Partitioned); n > 0 {
		notices = append(notices, fmt.Sprintf(
			"the localStorage of %s is under partitionedOrigins, which an import reads and Playwright skips",
			english.Plural(n, "cross-site frame", "")))
	}
	data, err = Marshal(file)
	return data, notices, err
}

// Curl returns the cookies that are still good at now in the Netscape format, and notices for the user.
func (s *State) Curl(now time.Time) (data []byte, notices []string) {
	out := bytes.NewBufferString("# Netscape HTTP Cookie File\n")
	unfit := 0
	for _, c := range s.Cookies {
		switch {
		case c.Expired(now):
		case c.Name == "" || c.CrossSiteAncestor != nil && *c.CrossSiteAncestor:
			unfit++
		default:
			out.WriteString(c.curlLine())
		}
	}
	if unfit > 0 {
		notices = append(notices, fmt.Sprintf(
			"left out %s that a cookie file cannot hold: partitioned under another site, or without a name",
			english.Plural(unfit, "cookie", "")))
	}
	return out.Bytes(), notices
}

func (c Cookie) curlLine() string {
	domain := strings.Trim(c.Domain, "[]")
	if c.HTTPOnly {
		domain = "#HttpOnly_" + domain
	}
	word := map[bool]string{true: "TRUE", false: "FALSE"}
	return fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%s\t%s\n",
		domain, word[strings.HasPrefix(c.Domain, ".")], c.Path, word[c.Secure], int64(max(c.Expires, 0)), c.Name, c.Value)
}
