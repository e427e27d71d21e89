package inspect

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

type cookie struct {
	Name, Value, Path string
	PartitionKey      *struct {
		TopLevelSite         string
		HasCrossSiteAncestor bool
	}
}

// CookieHeader is what the browser would send if a page's tab went to an address. The browser does the matching.
func (l *Lease) CookieHeader(ctx context.Context, pageName, address string) (string, error) {
	to, err := url.Parse(address)
	if err != nil || to.Scheme != "http" && to.Scheme != "https" || to.Hostname() == "" {
		return "", refuse.Invalid.Errorf("the URL must begin with http:// or https://, and have a host")
	}
	var jar struct{ Cookies []cookie }
	read := func(s cdp.Session) error {
		return s.Call(ctx, "Network.getCookies", cdp.Params{"urls": []string{address}}, &jar)
	}
	switch id, missing := l.page(pageName); {
	case missing == nil:
		err = l.scope.Visit(ctx, id, read)
	case pageName != "" || l.borrowed:
		return "", missing
	default: // a lease without pages may have a profile's cookies
		var page *scope.HiddenPage
		if page, err = l.scope.OpenHidden(ctx, "", func(cdp.Session, envelope.Message) {}); err == nil {
			defer page.Close()
			err = read(page.Session)
		}
	}
	if err != nil {
		return "", refuse.NoPage.Errorf("cannot read the lease's cookies: %v", err)
	}
	slices.SortStableFunc(jar.Cookies, func(a, b cookie) int { return len(b.Path) - len(a.Path) })
	var pairs []string
	for _, c := range jar.Cookies {
		if c.PartitionKey == nil || !c.PartitionKey.HasCrossSiteAncestor && inSite(to, c.PartitionKey.TopLevelSite) {
			pairs = append(pairs, strings.TrimPrefix(c.Name+"="+c.Value, "="))
		}
	}
	return strings.Join(pairs, "; "), nil
}

func inSite(u *url.URL, site string) bool {
	return strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+strings.TrimPrefix(site, u.Scheme+"://"))
}
