package scope_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/testkit/fakebrowser"
)

// worker takes one lease, and sends commands without waiting for their replies.
type worker struct {
	sim      *simulation
	reuseKey string
	isSuite  bool // it also runs tests, each in a context of its own
	giveUp   context.CancelFunc
	commands chan string // in order, since a rule may hold its connection back

	// Guarded by sim.mu.
	random                    *rand.Rand
	lease                     *sessions.Lease
	conn                      devtools.Conn
	contexts, pages, sessions []string
	sent                      [][]any // the arguments of each command, by its id from 1
	closing                   map[string]bool
	silent, finished          bool
}

func (s *simulation) startWorker() {
	ctx, giveUp := context.WithCancel(s.Context())
	w := &worker{sim: s, giveUp: giveUp, commands: make(chan string, 100), closing: map[string]bool{}}
	w.isSuite, w.random = s.random.IntN(3) == 0, rand.New(rand.NewPCG(s.random.Uint64(), 0))
	var request sessions.Request
	if s.random.IntN(5) == 0 {
		w.reuseKey = fmt.Sprint("key", s.random.IntN(3))
	}
	request.Options.Reuse = w.reuseKey
	if s.random.IntN(3) == 0 {
		request.Options.Context.Locale = "de"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.workers = append(s.workers, w)
	s.tasks.Go(func() {
		defer giveUp()
		w.live(ctx, request)
		s.mu.Lock()
		defer s.mu.Unlock()
		w.finished = true
	})
}

func (w *worker) live(ctx context.Context, request sessions.Request) {
	s := w.sim
	grant, err := s.leases.Acquire(ctx, request, nil)
	l := grant.Lease
	if err != nil {
		if !errors.Is(err, context.Canceled) {
			s.Errorf("a worker was refused: %v", err)
		}
		return
	}
	conn, err := l.Connect(s.Context())
	s.mu.Lock()
	w.lease, w.conn = l, conn
	s.granted++
	if l.Placement().Reused {
		s.reused++
	}
	s.mu.Unlock()
	if err == nil {
		s.tasks.Go(w.write)
		w.read()
		_ = conn.Close()
	}
	<-l.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ends[l.End().Reason]++
}

func (w *worker) write() {
	for id := 1; ; id++ {
		select {
		case command := <-w.commands:
			_ = w.conn.Send(w.sim.Context(), fmt.Appendf(nil, `{"id":%d,%s}`, id, command)) // read hears of the end
		case <-w.lease.Done():
			return
		}
	}
}

var anyID = regexp.MustCompile(`"(browserContextId|targetId|openerId)":"([0-9A-F]{32})"`)

func (w *worker) read() {
	for {
		data, err := w.conn.Recv(w.sim.Context())
		if err != nil {
			return
		}
		m, _ := envelope.ParseMessage(data)
		w.sim.mu.Lock()
		for _, found := range anyID.FindAllSubmatch(data, -1) {
			known := &w.pages
			if string(found[1]) == "browserContextId" {
				known = &w.contexts
			}
			w.hearOf(string(found[2]), known)
		}
		w.react(m)
		w.sim.mu.Unlock()
	}
}

// react takes a test's next step, and fails if that finds what another context has stored.
func (w *worker) react(m envelope.Message) {
	params, result := envelope.ParseObject(m.Params), envelope.ParseObject(m.Result)
	if m.Method == "Target.attachedToTarget" {
		session, info := params.String("sessionId"), params.Object("targetInfo")
		w.sessions = append(w.sessions, session)
		w.send(session, "Runtime.runIfWaitingForDebugger", `{}`)
		if w.isSuite {
			w.test(session, info.String("targetId"), info.String("browserContextId"))
		}
	}
	if info := params.Object("targetInfo"); info.Has("browserContextId") {
		w.sim.contextOf[info.String("targetId")] = info.String("browserContextId")
	}
	if result.Has("targetId") {
		w.sim.contextOf[result.String("targetId")] = w.sent[m.ID-1][0].(string)
	}
	for _, info := range result.Objects("targetInfos") {
		w.sim.contextOf[info.String("targetId")] = info.String("browserContextId")
	}
	if id := result.String("browserContextId"); id != "" && w.isSuite {
		w.send("", "Target.createTarget", `{"url":"about:blank","browserContextId":%q}`, id)
	}
	if stored, ok := strings.CutPrefix(result.Object("result").String("value"), fakebrowser.Store); ok {
		browsers, stored, _ := strings.Cut(strings.ToUpper(stored), " ")
		ids := slices.Compact(strings.Fields(stored))
		if len(ids) > 1 {
			w.sim.Errorf("a context has what was stored in %v", ids)
		}
		w.sim.shown[browsers] = ids[0]
		if id := ids[0]; w.random.IntN(5) > 0 {
			w.closing[id] = true
			w.send("", "Target.disposeBrowserContext", `{"browserContextId":%q}`, id)
		}
	}
}

// test stores the context's id, in lower case so that the broker does not take it for one.
func (w *worker) test(session, page, contextID string) {
	run := func(script string) { w.send(session, "Runtime.evaluate", `{"expression":%q}`, script) }
	word := strings.ToLower(contextID)
	run(fakebrowser.Store + word)
	switch w.random.IntN(8) {
	case 0:
		run(fakebrowser.OpenPopup)
	case 1:
		w.closing[page] = true
		w.send("", "Target.closeTarget", `{"targetId":%q}`, page)
	case 2, 3:
		for range 1 + w.random.IntN(6) {
			run(fakebrowser.Beacon + word)
		}
	}
}

// hearOf fails for what is the owner's or another lease's, unless that has handed it on.
func (w *worker) hearOf(id string, known *[]string) {
	before := w.sim.heardBy[id]
	if before == w || before != nil && before.inherits(w) {
		return // the second is a message that waited since before the lease's end
	}
	if isOwners(id) || before != nil && !w.inherits(before) {
		w.sim.Errorf("the lease %s has heard of %s, which is not its own", w.lease.ID(), id)
	}
	w.sim.heardBy[id] = w
	*known = append(*known, id)
}

func (w *worker) inherits(from *worker) bool {
	end := from.lease.End()
	return w.lease.Placement().Reused && w.reuseKey == from.reuseKey && end != nil && end.Reason == lease.Released
}

func (w *worker) send(session, method, params string, args ...any) {
	select {
	case w.commands <- fmt.Sprintf(`"sessionId":%q,"method":%q,"params":%s`, session, method,
		fmt.Sprintf(params, args...)):
		w.sent = append(w.sent, args)
	default: // its connection is held back by a lost reply
	}
}

func (w *worker) leave() {
	w.giveUp()
	w.sim.mu.Lock()
	defer w.sim.mu.Unlock()
	if w.lease != nil {
		w.lease.Release()
	}
}

func (w *worker) act() {
	s := w.sim
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.lease == nil && s.random.IntN(100) == 0 {
		w.giveUp()
	}
	if w.lease == nil || w.silent {
		return
	}
	w.lease.Heard()
	commands := 1 + s.random.IntN(3)
	if w.isSuite {
		w.send("", "Target.setAutoAttach", `{"autoAttach":true,"waitForDebuggerOnStart":true,"flatten":true}`)
		w.send("", "Target.createBrowserContext", `{}`)
		commands /= 3
	}
	for range commands {
		w.command()
	}
	switch roll := s.random.IntN(100); {
	case roll < 20:
		w.lease.Release()
	case roll < 24:
		w.send("", "Browser.close", `{}`)
	case roll < 28:
		s.tasks.Go(func() { _ = s.leases.Revoke(w.lease.ID(), "") }) // it may have ended
	case roll < 29:
		w.silent = true
	}
}

func (w *worker) command() {
	random := w.sim.random
	pick := func(ids []string) string {
		if len(ids) == 0 {
			return ""
		}
		return ids[random.IntN(len(ids))]
	}
	switch contextID, page, session := pick(w.contexts), pick(w.pages), pick(w.sessions); random.IntN(14) {
	case 0:
		w.send("", "Target.setDiscoverTargets", `{"discover":true}`)
	case 1, 2:
		w.send("", "Target.setAutoAttach", `{"autoAttach":%t,"waitForDebuggerOnStart":true,"flatten":true}`,
			random.IntN(5) > 0)
	case 3:
		w.send("", "Target.createBrowserContext", `{}`)
	case 4, 5, 6:
		w.send("", "Target.createTarget", `{"url":"about:blank","browserContextId":%q}`, contextID)
	case 7:
		w.send("", "Target.attachToTarget", `{"targetId":%q,"flatten":true}`, page)
	case 8, 9:
		w.send(session, "Runtime.evaluate", `{"expression":%q}`, fakebrowser.OpenPopup)
	case 10:
		w.send("", "Target.getTargets", `{}`)
	case 11:
		w.closing[page] = true
		w.send("", "Target.closeTarget", `{"targetId":%q}`, page)
	case 12:
		w.closing[contextID] = true
		w.send("", "Target.disposeBrowserContext", `{"browserContextId":%q}`, contextID)
	case 13:
		if other := w.sim.workers[random.IntN(len(w.sim.workers))]; other.reuseKey == "" && other != w {
			w.send("", "Target.closeTarget", `{"targetId":%q}`, pick(other.pages))
		}
	}
}
