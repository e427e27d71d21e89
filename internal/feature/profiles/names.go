package profiles

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	profileSuffix = ".json"
	draftSuffix   = ".draft"
)

// ID names a profile, or with Draft one draft of it: what leases have saved, before their worker lets it count.
type ID struct{ Tenant, Name, Draft string }

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}$`)

var validDraft = regexp.MustCompile(`^[A-Za-z0-9-]{0,40}$`)

// Check refuses a name that a profile or a draft cannot have.
func (id ID) Check() error {
	if !validName.MatchString(id.Name) {
		return refuse.Invalid.Errorf("%.80q cannot name a profile: use up to 64 letters, digits and ._@+-, "+
			"and begin with a letter or a digit", id.Name)
	}
	if !validDraft.MatchString(id.Draft) {
		return refuse.Invalid.Errorf("a profile's draft is named by up to 40 letters, digits and hyphens")
	}
	return nil
}

func (id ID) profile() ID { return ID{Tenant: id.Tenant, Name: id.Name} }

func (s *Store) folder(tenant string) string { return filepath.Join(s.dir, escape(tenant)) }

func (s *Store) path(id ID) string {
	name := escape(id.Name) + profileSuffix
	if id.Draft != "" {
		name = draftPrefix(id) + id.Draft + draftSuffix
	}
	return filepath.Join(s.folder(id.Tenant), name)
}

func draftPrefix(id ID) string { return escape(id.Name) + "~" }

// escape makes any text one file name. Capitals are escaped too, since some file systems would confuse two names.
func escape(text string) string {
	var name strings.Builder
	for i, b := range []byte(text) {
		if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || i > 0 && strings.IndexByte("._@+-", b) >= 0 {
			name.WriteByte(b)
		} else {
			fmt.Fprintf(&name, "%%%02X", b)
		}
	}
	return name.String()
}
