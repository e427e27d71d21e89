package scope_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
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
	giveUp   context.CancelFunc
	commands chan string // in order, since a rule may hold its connection back

	// Guarded by sim.mu.
	lease                     *sessions.Lease
	conn                      devtools.Conn
	contexts, pages, sessions []string
	closing                   map[string]bool
	silent, finished          bool
}

func (s *simulation) startWorker() {
	ctx, giveUp := context.WithCancel(s.Context())
	w := &worker{sim: s, giveUp: giveUp, commands: make(chan string, 100), closing: map[string]bool{}}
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
	l, err := s.leases.Acquire(ctx, request)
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

var anyID = regexp.MustCompile(`(page-\d+\.)?ctx-\d+\.`)

func contextOf(id string) string {
	_, number, _ := strings.Cut(id, "ctx-")
	return "ctx-" + number
}

func (w *worker) read() {
	for {
		data, err := w.conn.Recv(w.sim.Context())
		if err != nil {
			return
		}
		m, _ := envelope.ParseMessage(data)
		w.sim.mu.Lock()
		for _, id := range anyID.FindAll(data, -1) {
			w.hearOf(contextOf(string(id)), &w.contexts)
			w.hearOf(string(id), &w.pages)
		}
		if m.Method == "Target.attachedToTarget" {
			session := envelope.ParseObject(m.Params).String("sessionId")
			w.sessions = append(w.sessions, session)
			w.send(session, "Runtime.runIfWaitingForDebugger", `{}`)
		}
		w.sim.mu.Unlock()
	}
}

// hearOf fails for what is the owner's or another lease's, unless that has handed it on.
func (w *worker) hearOf(id string, known *[]string) {
	before := w.sim.heardBy[id]
	if before == w || before != nil && before.inherits(w) {
		return // the second is a message that waited since before the lease's end
	}
	if id == fakebrowser.OwnersContext || before != nil && !w.inherits(before) {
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
	case w.commands <- fmt.Sprintf(`"sessionId":%q,"method":%q,"params":%s`, session, method, fmt.Sprintf(params, args...)):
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
	for range 1 + s.random.IntN(3) {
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
		w.send("", "Target.setAutoAttach", `{"autoAttach":%t,"waitForDebuggerOnStart":true,"flatten":true}`, random.IntN(5) > 0)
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
