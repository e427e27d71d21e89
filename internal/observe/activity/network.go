package activity

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// learnBytes bounds the request bodies that are read, for their secrets alone, when the lease keeps no bodies.
const learnBytes = 8 << 10

// network puts requests together from their events. A frame's or a worker's first request begins on its parent's
// session and ends on its own, so there is one table for the lease. The inbox owns it.
type network struct {
	inbox   *inbox
	options Options
	readers map[string]func(from *source, at time.Time, params json.RawMessage)

	chains    ring[*chain]
	byID      map[string]*entry[*chain]
	documents map[string]document // by frame, until the request has ended

	bodyBytes int64
	fetching  int
	fetched   chan struct{} // closed when fetching falls to 0
}

// chain is a request with its redirects. The headers that went over the wire, which alone have the cookies, come in
// events of their own, in any order with the others.
type chain struct {
	id             string
	hops           []*hop
	sent, received []wireHeaders
	frame          string // that it is the document of, once it has its response
	bodyBytes      int64
}

// document is a frame's request that has its response.
type document struct {
	from  *source
	chain *chain
}

type hop struct {
	Request
	began   float64 // on the browser's steady clock, in seconds
	offWire bool    // as for a response from the cache
}

type wireHeaders struct {
	headers []Header
	status  int
}

func (n *network) init(in *inbox, options Options) {
	n.inbox, n.options, n.byID = in, options, map[string]*entry[*chain]{}
	n.documents = map[string]document{}
	n.chains = ring[*chain]{budget: options.Budget, limit: requestBytes, onDrop: func(c *chain) {
		delete(n.byID, c.id)
		n.forgetDocument(c)
		n.countBody(c, -c.bodyBytes)
	}}
	n.readers = map[string]func(*source, time.Time, json.RawMessage){
		"Network.requestWillBeSent":          n.begin,
		"Network.requestWillBeSentExtraInfo": n.wire(func(c *chain) *[]wireHeaders { return &c.sent }),
		"Network.responseReceivedExtraInfo":  n.wire(func(c *chain) *[]wireHeaders { return &c.received }),
		"Network.responseReceived":           n.respond,
		"Network.dataReceived":               n.receive,
		"Network.loadingFinished":            n.finish,
		"Network.loadingFailed":              n.finish,
	}
}

// enable keeps the page from holding bodies for the recorder that it will not ask for.
func (n *network) enable(w *scope.Watch) {
	switch limit := min(n.options.MaxBody, bodyBytes/2); {
	case n.options.SharedSessions:
		w.EnableNetwork(cdp.Params{})
	case limit == 0:
		w.EnableNetwork(cdp.Params{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": learnBytes})
	default:
		w.EnableNetwork(cdp.Params{
			"maxTotalBufferSize": bodyBytes, "maxPostDataSize": limit,
			"maxResourceBufferSize": 2 * limit, // a character may take two bytes
		})
		// Otherwise a body goes with its document, which may be before the recorder has asked.
		if w.Target.HasDocument() {
			w.KeepBodies(max(storeBytes, limit), limit)
		}
	}
}

func (n *network) chainOf(id string) *entry[*chain] {
	if n.byID[id] == nil {
		n.byID[id] = n.chains.add(&chain{id: id}, 0)
	}
	return n.byID[id]
}

// current is the last hop of a request, or nil if that is not known.
func (n *network) current(id string) *hop {
	if e := n.byID[id]; e != nil && len(e.item.hops) > 0 {
		return e.item.hops[len(e.item.hops)-1]
	}
	return nil
}

type cdpResponse struct {
	Status                         int
	StatusText, MIMEType, Protocol string
	Headers                        map[string]string
	EncodedDataLength              float64
	Timing                         *Timing
}

func (h *hop) answer(r *cdpResponse, onWire bool) {
	h.offWire = !onWire
	h.Response = Response{
		Status: r.Status, StatusText: r.StatusText, Protocol: r.Protocol, MIMEType: r.MIMEType,
		Headers: headerList(r.Headers), Transferred: int64(r.EncodedDataLength), Timing: r.Timing,
	}
}

func (h *hop) end(timestamp float64) {
	h.Done, h.Duration = true, max(0, time.Duration((timestamp-h.began)*float64(time.Second)))
}

func (n *network) begin(from *source, at time.Time, params json.RawMessage) {
	event := envelope.Read[struct {
		RequestID, Type      string
		Timestamp            float64
		RedirectResponse     *cdpResponse
		RedirectHasExtraInfo bool
		Request              struct {
			URL, Method     string
			Headers         map[string]string
			HasPostData     bool
			PostDataEntries []struct{ Bytes []byte }
		}
	}](params)
	sent := event.Request
	if !strings.HasPrefix(sent.URL, "http") { // data: and blob: never leave the browser
		return
	}
	bytes := entryBytes
	if before := n.current(event.RequestID); before != nil && event.RedirectResponse == nil {
		return // a second session tells of it
	} else if before != nil {
		before.answer(event.RedirectResponse, event.RedirectHasExtraInfo)
		before.end(event.Timestamp)
		bytes += headerBytes(before.Response.Headers)
	}
	e := n.chainOf(event.RequestID)
	h := &hop{began: event.Timestamp, Request: Request{
		Time: at, Page: from.origin, Type: event.Type,
		Method: sent.Method, URL: clip(sent.URL), Headers: headerList(sent.Headers),
	}}
	e.item.hops = append(e.item.hops, h)
	if sent.HasPostData {
		n.keepSent(e.item, h, sent.PostDataEntries)
	}
	n.chains.grow(e, bytes+len(h.URL)+headerBytes(h.Headers))
}

func (n *network) wire(list func(*chain) *[]wireHeaders) func(*source, time.Time, json.RawMessage) {
	return func(_ *source, _ time.Time, params json.RawMessage) {
		event := envelope.Read[struct {
			RequestID  string
			Headers    map[string]string
			StatusCode int
		}](params)
		e, headers := n.chainOf(event.RequestID), headerList(event.Headers)
		*list(e.item) = append(*list(e.item), wireHeaders{headers, event.StatusCode})
		n.chains.grow(e, headerBytes(headers))
	}
}

func (n *network) respond(from *source, _ time.Time, params json.RawMessage) {
	event := envelope.Read[struct {
		RequestID, FrameID, Type string
		Response                 cdpResponse
		HasExtraInfo             bool
	}](params)
	if h := n.current(event.RequestID); h != nil {
		h.answer(&event.Response, event.HasExtraInfo)
		e := n.byID[event.RequestID]
		if event.Type == "Document" {
			n.replaceDocument(event.FrameID, document{from, e.item})
		}
		n.chains.grow(e, headerBytes(h.Response.Headers))
	}
}

// replaceDocument fetches what there is of the frame's last document, unless its request has ended. Chrome may never
// tell the end of one whose script went on at once.
func (n *network) replaceDocument(frame string, next document) {
	if old, ok := n.documents[frame]; ok && old.chain != next.chain {
		n.fetchBody(old.from, old.chain, n.current(old.chain.id))
	}
	next.chain.frame, n.documents[frame] = frame, next
}

func (n *network) forgetDocument(c *chain) {
	if n.documents[c.frame].chain == c {
		delete(n.documents, c.frame)
	}
}

func (n *network) receive(_ *source, _ time.Time, params json.RawMessage) {
	event := envelope.Read[struct {
		RequestID  string
		DataLength int64
	}](params)
	if h := n.current(event.RequestID); h != nil {
		h.Response.Body.Size += event.DataLength
	}
}

func (n *network) finish(from *source, _ time.Time, params json.RawMessage) {
	event := envelope.Read[struct {
		RequestID, ErrorText, BlockedReason string
		Timestamp, EncodedDataLength        float64
		Canceled                            bool
	}](params)
	h := n.current(event.RequestID)
	if h == nil || h.Done {
		return
	}
	c := n.byID[event.RequestID].item
	h.end(event.Timestamp)
	n.forgetDocument(c)
	empty := h.Response.Status == http.StatusNoContent || Value(h.Response.Headers, "content-length") == "0"
	if event.Canceled && empty {
		return // Chrome says so of a fetch with nothing to read
	}
	h.Error = cmp.Or(from.watch.LocalError(event.ErrorText, h.URL), event.BlockedReason)
	if h.Error == "" {
		h.Response.Transferred = int64(event.EncodedDataLength)
		n.fetchBody(from, c, h)
	} else if event.Canceled && c.frame != "" {
		n.fetchBody(from, c, h) // its script may have gone on before the rest had come
	}
}

// requests copies the requests of the last count chains.
func (n *network) requests(count int) (all []Request) {
	for _, c := range n.chains.items(count) {
		onWire := 0
		for _, h := range c.hops {
			request := h.Request
			if !h.offWire {
				if onWire < len(c.sent) {
					request.Headers = c.sent[onWire].headers
				}
				// After a 304 the page has the cache's response, and that is the one to replay.
				status := request.Response.Status
				if onWire < len(c.received) && (c.received[onWire].status == status || status == 0) {
					request.Response.Headers, request.Response.Status = c.received[onWire].headers, c.received[onWire].status
				}
				onWire++
			}
			all = append(all, request)
		}
	}
	slices.SortStableFunc(all, func(a, b Request) int { return a.Time.Compare(b.Time) })
	return all
}

// headerList splits the headers that Chrome has joined.
func headerList(headers map[string]string) []Header {
	list := make([]Header, 0, len(headers))
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		for value := range strings.SplitSeq(headers[name], "\n") {
			list = append(list, Header{name, value})
		}
	}
	return list
}

func headerBytes(headers []Header) (bytes int) {
	for _, h := range headers {
		bytes += 32 + len(h.Name) + len(h.Value)
	}
	return bytes
}
