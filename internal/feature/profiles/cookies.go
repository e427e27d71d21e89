package profiles

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
)

// cookie is both CDP's Cookie and its CookieParam.
type cookie struct {
	Name         string        `json:"name"`
	Value        string        `json:"value"`
	Domain       string        `json:"domain"`
	Path         string        `json:"path"`
	Expires      float64       `json:"expires"`
	HTTPOnly     bool          `json:"httpOnly"`
	Secure       bool          `json:"secure"`
	SameSite     string        `json:"sameSite,omitempty"`
	PartitionKey *partitionKey `json:"partitionKey,omitempty"`
	Opaque       bool          `json:"partitionKeyOpaque,omitempty"` // its partition ends with its page
}

type partitionKey struct {
	Site              string `json:"topLevelSite"`
	CrossSiteAncestor *bool  `json:"hasCrossSiteAncestor"`
}

func getCookies(ctx context.Context, root cdp.Session, contextID string) (cookies []storagestate.Cookie, err error) {
	var result struct{ Cookies []cookie }
	err = root.Call(ctx, "Storage.getCookies", cdp.Params{"browserContextId": contextID}, &result)
	for _, c := range result.Cookies {
		if c.Opaque {
			continue
		}
		kept := storagestate.Cookie{
			Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Expires: c.Expires,
			HTTPOnly: c.HTTPOnly, Secure: c.Secure, SameSite: c.SameSite,
		}
		if key := c.PartitionKey; key != nil {
			kept.PartitionKey, kept.CrossSiteAncestor = key.Site, key.CrossSiteAncestor
		}
		cookies = append(cookies, kept)
	}
	return cookies, err
}

func setCookies(ctx context.Context, root cdp.Session, contextID string, cookies []storagestate.Cookie) error {
	set := func(some ...storagestate.Cookie) error {
		params := make([]cookie, len(some))
		for i, c := range some {
			params[i] = cookie{
				Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Expires: c.Expires,
				HTTPOnly: c.HTTPOnly, Secure: c.Secure, SameSite: c.SameSite,
			}
			if c.PartitionKey != "" {
				params[i].PartitionKey = &partitionKey{c.PartitionKey, c.CrossSiteAncestor}
			}
		}
		return callLarge(ctx, root, "Storage.setCookies", cdp.Params{"browserContextId": contextID, "cookies": params}, nil)
	}
	if len(cookies) == 0 {
		return nil
	}
	err := set(cookies...)
	if _, refused := errors.AsType[*envelope.Error](err); !refused {
		return err
	}
	for i, c := range cookies { // Chrome does not say which
		if err := set(c); err != nil {
			return fmt.Errorf("cookies[%d]: %w", i, err)
		}
	}
	return nil
}

// callLarge is Call for a profile's contents, which must not be too much for the connection that all leases share.
func callLarge(ctx context.Context, session cdp.Session, method string, params cdp.Params, result any) error {
	encoded, err := storagestate.Marshal(params)
	if err == nil {
		err = session.Conn.Fits(method, encoded)
	}
	if err != nil {
		return err
	}
	return session.Call(ctx, method, json.RawMessage(encoded), result)
}
