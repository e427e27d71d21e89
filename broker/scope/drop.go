package scope

import (
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

const linkList = "text/uri-list"

// inertLink is a line that Chrome cannot take for a place on its host.
var inertLink = regexp.MustCompile(`^(?i)(mailto:|tel:|[^:/\\]*$)`)

// safeDrop is the rule for a drag event. What is dropped and not taken by the page, Chrome opens in a new tab: its
// link, or else its files. From a file: page the client could go on to the rest of the host's disk.
func safeDrop(c *Command) error {
	if c.Params.String("type") != "drop" {
		return nil
	}
	data := c.Params.Object("data")
	items := data.Objects("items")
	isLinks := func(item *envelope.Object) bool { return item.String("mimeType") == linkList }
	if len(data.Strings("files")) > 0 && !c.scope.options.Capabilities.FileURLs {
		blank := envelope.ParseObject([]byte(`{"mimeType":"` + linkList + `","data":"` + blankURL + `"}`))
		data.Set("items", append(slices.DeleteFunc(items, isLinks), blank))
		c.Params.Set("data", data)
		return nil
	}
	for _, item := range items {
		if !isLinks(item) {
			continue
		}
		for link := range strings.FieldsFuncSeq(item.String("data"), func(r rune) bool { return r == '\r' || r == '\n' }) {
			if err := c.checkURL(link); err != nil && !inertLink.MatchString(link) {
				return err
			}
		}
	}
	return nil
}
