// Package fakebrowser is a scripted browser with Chrome's contexts, pages and sessions, and seeded faults. It is for
// tests of what happens in which order. What Chrome really does is tested on Chrome.
package fakebrowser

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// An attached browser has one page, in its default context.
const (
	OwnersContext = "C0000000000000000000000000000000"
	OwnersPage    = "B0000000000000000000000000000000"
)

// Faults are the chances, from 0 to 1, for each command that makes, removes or runs something.
type Faults struct {
	Late    float64 // it is carried out after later ones
	Lost    float64 // its reply never comes; half of these are carried out
	Refused float64
}

// Host has the browsers of one test. One lock guards them all.
type Host struct {
	// OnClose hears, with the lock held, the id of each context or page that the broker asks to close.
	OnClose func(id string)
	// OnConnect hears, with the lock held, of each connection to a context's proxy.
	OnConnect func(proxy string)
	// KeepsStorage makes the browsers a build on which the wipe does not work.
	KeepsStorage bool

	mu       sync.Mutex
	random   *rand.Rand
	faults   Faults
	serial   int
	browsers []*browser
}

// New makes a host without browsers.
func New(seed uint64) *Host {
	return &Host{OnClose: func(string) {}, OnConnect: func(string) {}, random: rand.New(rand.NewPCG(seed, 1))}
}

// SetFaults applies to later commands.
func (h *Host) SetFaults(faults Faults) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults = faults
}

func (h *Host) newID() string {
	h.serial++
	return fmt.Sprintf("%032X", h.serial)
}

// Source reaches a new browser each time, as the backend would: one that is not launched has a page of its owner's.
func (h *Host) Source(backend attach.Backend) attach.Source { return source{h, backend} }

type source struct {
	host    *Host
	backend attach.Backend
}

func (s source) String() string { return "fake" }

func (s source) Open(context.Context) (*attach.Browser, error) {
	h := s.host
	h.mu.Lock()
	defer h.mu.Unlock()
	b := &browser{host: h, sessions: []*session{{}}}
	b.readable = sync.NewCond(&h.mu)
	if s.backend != attach.BackendLaunch {
		b.pages = []*page{{id: OwnersPage, context: OwnersContext}}
	}
	h.browsers = append(h.browsers, b)
	return &attach.Browser{Transport: b, Backend: s.backend, Name: "fake"}, nil
}

// Drop ends the connection to a browser, with its unread messages. To the broker, a crash and a cut look alike.
func (h *Host) Drop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.browsers) > 0 {
		h.browsers[h.random.IntN(len(h.browsers))].end()
	}
}

// Census is what the connected browsers have, apart from their owners' pages and their root sessions.
type Census struct{ Browsers, Contexts, Pages, PageSessions, Paused int }

// Census counts.
func (h *Host) Census() (c Census) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, b := range h.browsers {
		c.Browsers++
		c.Contexts += len(b.contexts)
		for _, p := range b.pages {
			if p.context != OwnersContext {
				c.Pages++
			}
		}
		for _, s := range b.sessions {
			if s.page != nil && !s.unasked {
				c.PageSessions++
			}
			if s.waiting {
				c.Paused++
			}
		}
	}
	return c
}

// browser is a cdp.Transport.
type browser struct {
	host     *Host
	readable *sync.Cond
	unread   [][]byte
	ended    bool

	contexts []*browserContext
	pages    []*page
	sessions []*session // the root first
}

func (b *browser) Read() ([]byte, error) {
	b.host.mu.Lock()
	defer b.host.mu.Unlock()
	for len(b.unread) == 0 && !b.ended {
		b.readable.Wait()
	}
	if b.ended {
		return nil, io.ErrUnexpectedEOF
	}
	message := b.unread[0]
	b.unread = b.unread[1:]
	return message, nil
}

func (b *browser) send(m envelope.Message) {
	b.unread = append(b.unread, m.Bytes())
	b.readable.Signal()
}

var fallible = []string{
	"Target.createBrowserContext", "Target.disposeBrowserContext", "Target.createTarget", "Target.closeTarget",
	"Runtime.evaluate", "Page.navigate", "Storage.clearDataForOrigin", "Network.loadNetworkResource",
}

func (b *browser) Write(message []byte) error {
	h := b.host
	command, fault := envelope.ParseCommand(message)
	if fault != nil {
		return fault
	}
	params := envelope.ParseObject(command.Params)
	h.mu.Lock()
	defer h.mu.Unlock()
	switch contextID, pageID := params.String("browserContextId"), params.String("targetId"); {
	case command.Method == "Target.disposeBrowserContext" && (b.context(contextID) != nil || contextID == OwnersContext):
		h.OnClose(contextID)
	case command.Method == "Target.closeTarget" && b.page(pageID) != nil:
		h.OnClose(pageID)
	}
	switch roll, chance := h.random.Float64(), h.faults; {
	case !slices.Contains(fallible, command.Method) || roll >= chance.Lost+chance.Refused+chance.Late:
		b.answer(command, params)
	case roll < chance.Lost/2:
	case roll < chance.Lost:
		b.run(command, params)
	case roll < chance.Lost+chance.Refused:
		b.send(envelope.Message{ID: command.ID, SessionID: command.SessionID, Error: refusal("injected fault")})
	default:
		time.AfterFunc(time.Duration(h.random.ExpFloat64()*float64(300*time.Millisecond)), func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			b.answer(command, params)
		})
	}
	return nil
}

func (b *browser) answer(command envelope.Command, params *envelope.Object) {
	reply := b.run(command, params)
	reply.ID, reply.SessionID = command.ID, command.SessionID
	b.send(reply)
}

func (b *browser) Size(message []byte) int { return len(message) }

func (b *browser) Close() error {
	b.host.mu.Lock()
	defer b.host.mu.Unlock()
	b.end()
	return nil
}

func (b *browser) end() {
	b.ended = true
	b.readable.Signal()
	b.host.browsers = slices.DeleteFunc(b.host.browsers, func(other *browser) bool { return other == b })
}
