package activity

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// What one lease keeps, in bytes.
const (
	consoleBytes = 4 << 20
	eventBytes   = 1 << 20
	pageBytes    = 1 << 20
	secretBytes  = 1 << 20
	requestBytes = 16 << 20
	bodyBytes    = 64 << 20
	// storeBytes is what the browser keeps for each page until the recorder has asked.
	storeBytes = 16 << 20
)

// Options say how to record.
type Options struct {
	Budget *Budget
	// MaxBody is the largest body to keep. With 0, none is.
	MaxBody int64
	// SharedSessions says that the browser has one real session on a page, whose settings are the clients' too.
	SharedSessions bool
}

// Recorder records one lease.
type Recorder struct {
	scope     scope.Access
	options   Options
	inbox     *inbox
	passwords passwords

	started atomic.Bool
	heard   atomic.Int64 // when the browser last told something, in Unix nanoseconds

	mu            sync.Mutex
	sources       map[*scope.Watch]*source
	lives         map[string]*life // of the open contexts, by id
	opened, lived int              // how many pages and contexts there have been

	// Owned by the inbox.
	used             []*Page // the open pages, the one that was used last at the end
	console, events  ring[Line]
	pages            ring[*Page]
	cookies, secrets *textSet
	network          network
}

// source is a page, frame or worker that is being recorded.
type source struct {
	watch  *scope.Watch
	life   *life
	origin Origin
	page   *Page // nil unless it is a page; owned by the inbox
	deaf   bool  // to the console; owned by the handlers
	heard  int   // console messages; owned by the inbox
}

// Record starts to record a lease that has not been granted yet. Close must follow, even after an error.
func Record(ctx context.Context, s scope.Access, options Options) (*Recorder, error) {
	r := &Recorder{
		scope: s, options: options, inbox: startInbox(s.Contain),
		sources: map[*scope.Watch]*source{}, lives: map[string]*life{}, passwords: passwords{counts: map[string]int{}},
		console: ring[Line]{budget: options.Budget, limit: consoleBytes},
		events:  ring[Line]{budget: options.Budget, limit: eventBytes},
		pages:   ring[*Page]{budget: options.Budget, limit: pageBytes},
		cookies: newTextSet(options.Budget, secretBytes), secrets: newTextSet(options.Budget, secretBytes),
	}
	r.network.init(r.inbox, options)
	rules := map[string]scope.Rule{}
	for _, method := range []string{
		"Input.dispatchMouseEvent", "Input.dispatchKeyEvent", "Input.dispatchTouchEvent", "Input.insertText",
		"Page.bringToFront", "Target.activateTarget",
	} {
		rules[method] = r.noteUse
	}
	s.Use(scope.Hooks{Observe: rules})
	err := s.Watch(ctx, r.watch)
	r.started.Store(true)
	return r, err
}

func (r *Recorder) watch(w *scope.Watch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	from := r.newSource(w)
	r.sources[w] = from
	// A page that is older than the lease repeats what it logged for an earlier lease, or for the browser's owner.
	from.deaf = !r.started.Load()
	if parent := r.sources[w.Parent]; parent != nil {
		from.deaf = parent.deaf
	}
	w.OnEnd(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.closePage(r.sources[w])
		delete(r.sources, w)
	})
	w.OnEvent(func(m envelope.Message) { r.hear(from, m) })

	if from.page != nil {
		w.EnablePage()
	}
	r.network.enable(w)
	w.Post("Runtime.enable", nil, nil)
	r.passwords.watch(w)
	w.Post("Log.enable", nil, func(envelope.Message) { from.deaf = false })
}

// newSource needs mu.
func (r *Recorder) newSource(w *scope.Watch) *source {
	if parent := r.sources[w.Parent]; parent != nil {
		return &source{watch: w, life: parent.life, origin: parent.origin}
	}
	from := &source{watch: w, life: r.lifeOf(w.Target.Context)}
	from.origin.Context = from.life.number
	if w.Target.IsPage() {
		r.opened++
		from.origin.Number, from.origin.ID = r.opened, w.Target.ID
		r.openPage(from, w.Target.URL)
	}
	return from
}

// hear is a handler, and so decodes nothing.
func (r *Recorder) hear(from *source, m envelope.Message) {
	if r.cutOff() || from.life.ended.Load() {
		return
	}
	var read func(from *source, at time.Time, params json.RawMessage)
	if _, isLine := lineReaders[m.Method]; isLine && !from.deaf {
		read = func(from *source, at time.Time, params json.RawMessage) { r.log(from, at, m.Method, params) }
	} else if step := steps[m.Method]; step != nil && from.page != nil {
		read = func(from *source, at time.Time, params json.RawMessage) { step(r, from, at, params) }
	} else if m.Method == "Network.webSocketCreated" {
		read = r.openWebSocket
	} else if read = r.network.readers[m.Method]; read == nil {
		return
	}
	at := time.Now()
	r.heard.Store(at.UnixNano())
	r.inbox.post(entryBytes+len(m.Params), func() { read(from, at, m.Params) })
}

// Heard is when there was last something to record.
func (r *Recorder) Heard() time.Time { return time.Unix(0, r.heard.Load()) }

// cutOff reports whether the lease has failed. Its pages then lose their tunnel, and what they make of that would hide
// what they were waiting for.
func (r *Recorder) cutOff() bool {
	if r.scope.Context().Err() == nil {
		return false
	}
	end, _ := lease.EndOf(r.scope.Context())
	return end.Reason != lease.Released
}

// releaseEvery is how many console messages may keep their arguments alive in the page.
const releaseEvery = 200

func (r *Recorder) log(from *source, at time.Time, method string, params json.RawMessage) {
	if line, ok := readLine(method, params); ok {
		line.Time, line.Page = at, from.origin
		if method == "Log.entryAdded" {
			line.Text = from.watch.LocalError(line.Text, line.Source)
		}
		r.console.add(line, len(line.Text)+len(line.Source))
	}
	from.heard++
	if from.heard%releaseEvery == 0 && !r.options.SharedSessions {
		from.watch.Post("Runtime.releaseObjectGroup", cdp.Params{"objectGroup": "console"}, nil)
	}
}

// Note adds a step in the life of the lease itself.
func (r *Recorder) Note(kind, text string) {
	at := time.Now()
	r.inbox.post(0, func() { r.step(Origin{}, at, kind, text) })
}

func (r *Recorder) noteUse(c *scope.Command) error {
	id := c.TargetID
	if c.Method == "Target.activateTarget" {
		id = c.Params.String("targetId")
	}
	r.inbox.post(entryBytes, func() { r.use(id) })
	return nil
}

func (r *Recorder) use(pageID string) {
	if i := slices.IndexFunc(r.used, func(p *Page) bool { return p.ID == pageID }); i >= 0 {
		page := r.used[i]
		r.used = append(slices.Delete(r.used, i, i+1), page)
	}
}

// Active is the open page that was last opened, navigated, given input or brought to the front, if any is open.
func (r *Recorder) Active() string {
	return ask(context.Background(), r.inbox, func() string {
		if len(r.used) == 0 {
			return ""
		}
		return r.used[len(r.used)-1].ID
	})
}

func (r *Recorder) sourceOf(targetID string) *source {
	r.mu.Lock()
	defer r.mu.Unlock()
	for w, from := range r.sources {
		if w.Target.ID == targetID && !from.life.ended.Load() {
			return from
		}
	}
	return nil
}

// Closing reads what would go with a page: the bodies that are on their way, and its cookies, which it may have logged
// and never sent.
func (r *Recorder) Closing(ctx context.Context, pageID string) {
	page := r.sourceOf(pageID)
	if page == nil {
		return
	}
	if ask(ctx, r.inbox, func() bool { return len(r.console.entries) > 0 }) {
		cookies := cookiesOf(ctx, page.watch.Session)
		r.inbox.post(0, func() { r.cookies.addAll(cookies) })
	}
	if arrived := ask(ctx, r.inbox, func() <-chan struct{} { return r.network.fetched }); arrived != nil {
		wait.On(ctx, arrived)
	}
}

// Log is all that has been kept, masked.
func (r *Recorder) Log(ctx context.Context) Log { return r.finished(r.snapshot(ctx, everything)) }

// everything is a number of entries that no ring has.
const everything = math.MaxInt

func (r *Recorder) finished(log Log) Log {
	log = log.masked()
	if r.options.MaxBody == 0 { // they were read only to learn their secrets
		log.Requests = each(log.Requests, func(r *Request) { r.Body.Data, r.Body.Missing = "", "" })
	}
	return log
}

// learnFrom is how far back Latest looks for secrets.
const learnFrom = 300

// Latest is the last n console lines and requests, masked and without their responses' bodies.
func (r *Recorder) Latest(ctx context.Context, n int, titles []Title) Log {
	log := r.snapshot(ctx, max(n, learnFrom))
	log.Titles = titles
	log.Events, log.Requests = nil, each(log.Requests, func(r *Request) { r.Response.Body.Data = "" })
	return log.masked().latest(n)
}

func (r *Recorder) snapshot(ctx context.Context, n int) Log {
	return ask(ctx, r.inbox, func() Log { return r.copyLog(n) })
}

// copyLog is a task of the inbox.
func (r *Recorder) copyLog(n int) Log {
	passwords, unmasked := r.passwords.all()
	log := Log{
		Console: r.console.items(n), Events: r.events.items(n), Requests: r.network.requests(n),
		Lost: Lost{r.console.dropped, r.events.dropped, r.network.chains.dropped, unmasked, r.inbox.losses()},

		cookies: r.cookies.items(n), passwords: passwords, known: r.secrets.items(everything),
	}
	for _, page := range r.pages.items(everything) {
		log.Pages = append(log.Pages, *page)
	}
	return log
}

// Close lets go of what has been kept.
func (r *Recorder) Close() {
	r.inbox.close()
	r.console.clear()
	r.events.clear()
	r.pages.clear()
	r.cookies.clear()
	r.secrets.clear()
	r.network.chains.clear()
}
