package profiles

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
)

//go:embed storage.js
var storageScript string

var document = []byte(`<!doctype html><link rel=icon href="data:,"><script>` + storageScript + `</script>`)

// visitor reaches the localStorage of any origin in a context. Chrome offers that only through a document on the
// origin, so a hidden page goes there, and the broker answers its requests.
type visitor struct {
	scope     scope.Access
	contextID string
	page      *scope.HiddenPage // opened by the first visit
}

func (v *visitor) open(ctx context.Context) (err error) {
	if v.page, err = v.scope.OpenHidden(ctx, v.contextID, answerRequest); err != nil {
		return err
	}
	v.page.Post("Network.enable", nil, nil) // without it, the next command has no effect
	v.page.Post("Network.setBypassServiceWorker", cdp.Params{"bypass": true}, nil)
	return v.page.Call(ctx, "Fetch.enable", nil, nil)
}

func answerRequest(page cdp.Session, m envelope.Message) {
	if m.Method == "Fetch.requestPaused" {
		page.Post("Fetch.fulfillRequest", cdp.Params{
			"requestId": envelope.ParseObject(m.Params).String("requestId"), "responseCode": http.StatusOK, "body": document,
			"responseHeaders": []cdp.Params{{"name": "Content-Type", "value": "text/html"}},
		}, nil)
	}
}

func (v *visitor) close() {
	if v.page != nil {
		v.page.Close()
	}
}

type itemList = []storagestate.Item

// visit adds items to an area. With nil, it returns the area's items.
func (v *visitor) visit(ctx context.Context, area storagestate.Area, items itemList) (itemList, error) {
	if v.page == nil {
		if err := v.open(ctx); err != nil {
			return nil, err
		}
	}
	var navigation struct{ ErrorText string }
	url := cmp.Or(area.PartitionKey, area.Origin)
	if err := v.page.Call(ctx, "Page.navigate", cdp.Params{"url": url}, &navigation); err != nil {
		return nil, err
	} else if navigation.ErrorText != "" {
		return nil, errors.New(navigation.ErrorText)
	}
	return v.run(ctx, area, items)
}

// run brings the script along, since the document's own copy may not have run yet.
func (v *visitor) run(ctx context.Context, area storagestate.Area, items itemList) (itemList, error) {
	arguments, err := storagestate.Marshal([]any{area, items})
	if err != nil {
		return nil, err
	}
	var reply struct {
		Result struct {
			Value struct {
				Items []storagestate.Item
				Error string
			}
		}
	}
	expression := fmt.Sprintf("%s; visit(...%s)", storageScript, arguments)
	err = callLarge(ctx, v.page.Session, "Runtime.evaluate",
		cdp.Params{"expression": expression, "awaitPromise": true, "returnByValue": true}, &reply)
	if outcome := reply.Result.Value; err == nil && outcome.Items == nil {
		err = errors.New(cmp.Or(outcome.Error, "the script failed"))
	}
	return reply.Result.Value.Items, err
}
