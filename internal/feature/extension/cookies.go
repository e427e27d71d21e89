package extension

import (
	"context"
	"encoding/json"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
)

// cookiesOfPages answers a question for all cookies with those that the lease's pages and frames use. The extension
// gives no others, and Playwright cannot make a request of its own without an answer.
func cookiesOfPages(s *scope.Scope) scope.Rule {
	return func(c *scope.Command) error {
		c.Aside(func(ctx context.Context) error {
			cookies, seen := []json.RawMessage{}, map[string]bool{}
			for _, w := range s.Watches() {
				var result struct{ Cookies []json.RawMessage }
				if w.Target.Type == "worker" || w.Call(ctx, "Network.getCookies", nil, &result) != nil {
					continue // it has closed meanwhile
				}
				for _, cookie := range result.Cookies {
					if !seen[string(cookie)] {
						cookies, seen[string(cookie)] = append(cookies, cookie), true
					}
				}
			}
			c.Answer(cdp.Params{"cookies": cookies})
			return nil
		})
		return nil
	}
}
