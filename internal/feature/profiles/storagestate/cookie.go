package storagestate

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxCookieBytes = 4096
	maxPathBytes   = 1024
	lastExpiry     = 253402300799 // the end of the year 9999
)

func (o object) cookie() Cookie {
	c := Cookie{Expires: Session}
	o.need("name", &c.Name, "a string")
	o.need("value", &c.Value, "a string")
	o.get("expires", &c.Expires, "a number")
	o.get("httpOnly", &c.HTTPOnly, "true or false")
	o.get("secure", &c.Secure, "true or false")
	o.get("sameSite", &c.SameSite, "a string")
	o.get("_crHasCrossSiteAncestor", &c.CrossSiteAncestor, "true or false")
	o.cookieScope(&c)
	c.PartitionKey = o.getOrigin("partitionKey")
	if c.PartitionKey == "" {
		c.CrossSiteAncestor = nil
	} else if c.CrossSiteAncestor == nil {
		c.CrossSiteAncestor = new(true) // as in Playwright
	}
	if c.SameSite == "None" && !c.Secure {
		c.SameSite = "" // Firefox and WebKit report a cookie without the attribute so, and Chrome would drop it
	}
	if key, problem := c.fault(); problem != "" {
		o.fail(key, problem)
	}
	return c
}

// cookieScope reads domain and path, or the url that Playwright takes in their place.
func (o object) cookieScope(c *Cookie) {
	var address string
	if o.fields["domain"] == nil && o.get("url", &address, "a string") {
		u, host := parseWebURL(address)
		if u == nil {
			o.fail("url", "must be an http or https URL")
			return
		}
		path := u.EscapedPath()
		c.Domain, c.Secure = host, u.Scheme == "https"
		c.Path = "/" + strings.TrimPrefix(path[:max(strings.LastIndexByte(path, '/'), 0)], "/")
		return
	}
	o.need("domain", &c.Domain, "a string")
	o.need("path", &c.Path, "a string")
	name, wide := strings.CutPrefix(c.Domain, ".")
	c.Domain = canonicalHost(name)
	if c.Domain == "" {
		o.fail("domain", "must be a host without a scheme or a port, such as example.com or .example.com")
	} else if wide {
		c.Domain = "." + c.Domain
	}
}

// fault says why Chrome would refuse the cookie. One that it refuses would fail every lease with the profile.
func (c Cookie) fault() (key, problem string) {
	prefixed := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(strings.ToLower(c.Name), p) })
	}
	switch {
	case !isCookieText(c.Name) || strings.Contains(c.Name, "="):
		return "name", "has a control character, a semicolon, an equals sign, or a space at an end"
	case !isCookieText(c.Value):
		return "value", "has a control character, a semicolon, or a space at an end"
	case c.Name == "" && (c.Value == "" || strings.Contains(c.Value, "=")):
		return "name", "is empty"
	case len(c.Name)+len(c.Value) > maxCookieBytes:
		return "value", fmt.Sprintf("is too long: with its name, a cookie may have %d bytes", maxCookieBytes)
	case !strings.HasPrefix(c.Path, "/") || !isCookieText(c.Path) || len(c.Path) > maxPathBytes:
		return "path", "must be a URL's path, such as /"
	case c.Expires != Session && (c.Expires < 0 || c.Expires > lastExpiry):
		return "expires", "must be a Unix time in seconds, or -1 for a session cookie"
	case !slices.Contains([]string{"", "Strict", "Lax", "None"}, c.SameSite):
		return "sameSite", "must be Strict, Lax or None"
	case !c.Secure && (c.PartitionKey != "" || prefixed("__secure-", "__host-", "__http-")):
		return "secure", "must be true for a partitioned cookie, and for a name with __Secure-, __Host- or __Http-"
	case !c.HTTPOnly && prefixed("__http-", "__host-http-"):
		return "httpOnly", "must be true for a name with __Http- or __Host-Http-"
	case prefixed("__host-") && (c.Path != "/" || strings.HasPrefix(c.Domain, ".")):
		return "name", "has __Host-, so the path must be / and the domain must not begin with a dot"
	}
	return "", ""
}

func isCookieText(text string) bool {
	return strings.Trim(text, " ") == text &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f || r == ';' })
}
