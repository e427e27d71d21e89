package activity

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestRingsKeepTheLatestAndShareABudget(t *testing.T) {
	const item = 1000 - entryBytes
	budget := &Budget{Limit: 40_000}
	first, second := ring[int]{budget: budget, limit: 32_000}, ring[int]{budget: budget, limit: 32_000}
	for i := range 100 {
		first.add(i, item)
	}
	for i := range 100 {
		second.add(i, item)
	}
	if got := first.items(100); len(got) != 32 || got[31] != 99 || first.dropped != 68 {
		t.Errorf("the first ring has %v, and has dropped %d", got, first.dropped)
	}
	if got := second.items(100); !slices.Equal(got, []int{92, 93, 94, 95, 96, 97, 98, 99}) {
		t.Errorf("the ring that found the budget spent has %v", got)
	}
	first.clear()
	second.clear()
	if used := budget.used.Load(); used != 0 {
		t.Errorf("%d bytes are still counted", used)
	}
}

func TestTheInboxDropsRatherThanWaits(t *testing.T) {
	in, busy, free, ran := startInbox(func(task func()) { task() }), make(chan struct{}), make(chan struct{}), 0
	in.post(0, func() { close(busy); <-free })
	<-busy
	for range 5 {
		in.post(inboxBytes/2, func() { ran++ })
	}
	close(free)
	in.close()
	if ran != 2 || in.losses() != 3 || in.post(0, func() {}) {
		t.Errorf("%d tasks ran and %d were lost, want 2 and 3, and none after the close", ran, in.losses())
	}
}

// A redirect from the cache has no headers from the wire, and those of the next hop may come before the hop.
func TestWireHeadersFindTheirHop(t *testing.T) {
	var n network
	n.init(nil, Options{Budget: &Budget{Limit: 1 << 20}})
	for _, event := range [][2]string{
		{"requestWillBeSent", `"request": {"url": "http://a/old"}`},
		{"requestWillBeSentExtraInfo", `"headers": {"Cookie": "a=1"}`},
		{"responseReceivedExtraInfo", `"statusCode": 200, "headers": {"Set-Cookie": "b=2\nc=3"}`},
		{"requestWillBeSent", `"request": {"url": "http://a/new"}, "redirectResponse": {"status": 301}`},
		{"responseReceived", `"response": {"status": 200}, "hasExtraInfo": true`},
	} {
		n.readers["Network."+event[0]](&source{}, time.Time{}, json.RawMessage(`{"requestId": "1", `+event[1]+`}`))
	}
	var got []string
	for _, r := range n.requests(10) {
		got = append(got, fmt.Sprint(r.URL, r.Headers, r.Response.Status, r.Response.Headers))
	}
	if want := []string{"http://a/old[] 301 []",
		"http://a/new[{Cookie a=1}] 200 [{Set-Cookie b=2} {Set-Cookie c=3}]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
