package auth

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/browserbroker/browserbroker/internal/sys/yamlfile"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

const fileVersion = 1

// File is the tokens file.
type File struct {
	Version int               `yaml:"version"`
	Tenants map[string]Tenant `yaml:"tenants"`
}

// Tenant is one team's limits and tokens.
type Tenant struct {
	Quota      Quota    `yaml:"quota,omitempty"`
	Borrow     bool     `yaml:"borrow,omitempty"`
	OwnBrowser *bool    `yaml:"own-browser,omitempty"`
	AllowFlags []string `yaml:"allow-browser-flags,omitempty"`
	Tokens     []Entry  `yaml:"tokens"`
}

// Launches says what the tenant may launch.
func (t Tenant) Launches() launchflags.Policy {
	return launchflags.Policy{Allowed: t.AllowFlags, NoOwnBrowser: t.OwnBrowser != nil && !*t.OwnBrowser}
}

// Quota is how many leases a tenant may have at once. 0 stands for a missing one, and is no limit.
type Quota int

// UnmarshalYAML refuses a fraction, which the library would round, and 0, which could mean none or all.
func (q *Quota) UnmarshalYAML(node *yaml.Node) error {
	n, err := strconv.Atoi(node.Value)
	if err != nil || n < 1 || n > math.MaxInt32 {
		return fmt.Errorf("line %d: a quota is a whole number from 1; leave it out for no limit", node.Line)
	}
	*q = Quota(n)
	return nil
}

// checkBlankQuotas finds what a template with an unset variable leaves. The library would take it for no limit.
func checkBlankQuotas(data []byte) error {
	var file struct {
		Tenants map[string]struct{ Quota yaml.Node }
	}
	_ = yaml.Unmarshal(data, &file) // it has been decoded before
	for _, tenant := range file.Tenants {
		if tenant.Quota.Tag == "!!null" {
			return new(Quota).UnmarshalYAML(&tenant.Quota)
		}
	}
	return nil
}

// Entry stands for one token.
type Entry struct {
	Name       string `yaml:"name"`
	Role       Role   `yaml:"role"`
	AllTenants bool   `yaml:"all-tenants,omitempty"`
	SHA256     string `yaml:"sha256"`
}

var (
	// A tenant's name is also a folder's, on file systems that ignore case, and a metric's label.
	tenantName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)
	hashText   = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
	// The library's errors name Go types, and quote values, where someone may have pasted a token.
	goType      = regexp.MustCompile(`not found in type \S+`)
	quotedValue = regexp.MustCompile(" `[^`]*`|" + tokenPrefix + `\w+`)
)

// Parse reads and checks a tokens file.
func Parse(data []byte) (*File, error) {
	file := &File{Version: fileVersion}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(file); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(quotedValue.ReplaceAllString(goType.ReplaceAllString(err.Error(), "is unknown"), ""))
	}
	if err := yamlfile.CheckSingle(data); err != nil {
		return nil, err
	}
	return file, cmp.Or(checkBlankQuotas(data), file.check())
}

func (f *File) check() error {
	if f.Version != fileVersion {
		return fmt.Errorf("its version is %d, and this broker reads version %d", f.Version, fileVersion)
	}
	if len(f.Tenants) == 0 {
		return errors.New("it has no tenants: add one with `brokerctl token new --file`")
	}
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(f.Tenants)) {
		if !tenantName.MatchString(name) {
			return fmt.Errorf("the tenant %.70q needs a name of up to 63 lower-case letters, digits, - and _", name)
		}
		if err := f.Tenants[name].Launches().Check(); err != nil {
			return fmt.Errorf("allow-browser-flags of the tenant %s: %w", name, err)
		}
		names := map[string]bool{}
		for i, entry := range f.Tenants[name].Tokens {
			where, hash := fmt.Sprintf("token %d of the tenant %s", i+1, name), strings.ToLower(entry.SHA256)
			switch err := entry.check(); {
			case err != nil:
				return fmt.Errorf("%s: %w", where, err)
			case names[entry.Name]:
				return fmt.Errorf("%s: the name %q is taken", where, entry.Name)
			case owners[hash] != "":
				return fmt.Errorf("%s has the same sha256 as %s", where, owners[hash])
			}
			names[entry.Name], owners[hash] = true, where
		}
	}
	return nil
}

func (e Entry) check() error {
	switch {
	case e.Name == "":
		return errors.New("it has no name")
	case !slices.Contains([]Role{Worker, Operator, Metrics}, e.Role):
		return fmt.Errorf("its role must be %s, %s or %s", Worker, Operator, Metrics)
	case e.AllTenants && e.Role != Operator:
		return fmt.Errorf("all-tenants is only for the role %s", Operator)
	case !hashText.MatchString(e.SHA256):
		return errors.New("its sha256 must be the 64 hexadecimal digits of the token's hash, not the token")
	case strings.EqualFold(e.SHA256, Hash("")):
		return errors.New("its sha256 is that of an empty token")
	}
	return nil
}
