package scope

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// reachesOut matches the parameters by which a command could name something outside its page.
var reachesOut = regexp.MustCompile(`^(browserContextId|targetId|sessionId|windowId|url|files|path)$|(Path|Url)$`)

// harmless lists the commands with such a parameter that need no rule.
var harmless = []string{
	// its sessionId numbers a frame
	"Page.screencastFrameAck",
	// a path in the document
	"DOM.pushNodeByPathToFrontend",
	"DOMDebugger.removeXHRBreakpoint", "DOMDebugger.setXHRBreakpoint", "Debugger.setBreakpointByUrl", // patterns
	"Page.addCompilationCache", "Page.getResourceContent", "Page.searchInResource", // what the page has loaded
}

func TestEveryCommandOfTheBrowserIsClassified(t *testing.T) {
	chrome := testbrowser.StartChrome(t, testbrowser.Options{Binary: testbrowser.Chromium(t)})
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
		fmt.Sprintf("http://127.0.0.1:%d/json/protocol", chrome.Port), nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	var protocol struct {
		Domains []struct {
			Domain   string
			Commands []struct {
				Name       string
				Parameters []struct{ Name string }
			}
		}
	}
	must(t, json.NewDecoder(response.Body).Decode(&protocol))
	if len(protocol.Domains) < 40 {
		t.Fatalf("the browser lists only %d domains", len(protocol.Domains))
	}
	for _, domain := range protocol.Domains {
		for _, command := range domain.Commands {
			method := domain.Domain + "." + command.Name
			p, classified := policyFor(method)
			if !classified {
				t.Errorf("%s is not in the policy table", method)
				continue
			}
			_, named := policies[method]
			if named || len(p.page) > 0 || slices.Contains(harmless, method) {
				continue
			}
			for _, parameter := range command.Parameters {
				if reachesOut.MatchString(parameter.Name) {
					t.Errorf("%s takes %s, and no rule looks at it", method, parameter.Name)
				}
			}
		}
	}
}

func TestTheBrowsersOwnDomainsHaveNoDefault(t *testing.T) {
	for _, method := range []string{"Browser.new", "Target.new", "Storage.new", "Security.new", "SystemInfo.new",
		"New.new", "Page"} {
		if p, _ := policyFor(method); p.page != nil || p.browser != nil {
			t.Errorf("%s is allowed", method)
		}
	}
}
