package profiles

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
)

// cookie is both CDP's Cookie and its CookieParam. Only their partitions differ from Playwright's.
type cookie struct {
	storagestate.Cookie
	Partition *partitionKey `json:"partitionKey,omitempty"`
	Opaque    bool          `json:"partitionKeyOpaque,omitempty"` // its partition ends with its page
}

type partitionKey struct {
	Site              string `json:"topLevelSite"`
	CrossSiteAncestor *bool  `json:"hasCrossSiteAncestor"`
}

func getCookies(ctx context.Context, root cdp.Session, contextID string) (cookies []storagestate.Cookie, err error) {
	var result struct{ Cookies []cookie }
	err = root.Call(ctx, "Storage.getCookies", cdp.Params{"browserContextId": contextID}, &result)
	for _, c := range result.Cookies {
		if c.Partition != nil {
			c.PartitionKey, c.CrossSiteAncestor = c.Partition.Site, c.Partition.CrossSiteAncestor
		}
		if !c.Opaque {
			cookies = append(cookies, c.Cookie)
		}
	}
	return cookies, err
}

func setCookies(ctx context.Context, root cdp.Session, contextID string, cookies []storagestate.Cookie) error {
	set := func(some ...storagestate.Cookie) error {
		params := make([]cookie, len(some))
		for i, c := range some {
			params[i].Cookie = c
			if c.PartitionKey != "" {
				params[i].Partition = &partitionKey{c.PartitionKey, c.CrossSiteAncestor}
			}
		}
		return callLarge(ctx, root, "Storage.setCookies", cdp.Params{"browserContextId": contextID, "cookies": params}, nil)
	}
	if len(cookies) == 0 {
		return nil
	}
	err := set(cookies...)
	if !envelope.IsRefusal(err) {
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
