package attach

import (
	"errors"
	"fmt"
	"strconv"
)

const (
	wrapStart = `{"id":`
	wrapEnd   = `"}}}`
	longestID = len("9007199254740991")
)

// escapes has the form in a JSON string of each byte that cannot stand for itself. Going by bytes keeps the rest
// exactly as it is, and the lengths are those that the server writes to the browser.
var escapes = func() (table [256]string) {
	for b := range ' ' {
		table[b] = fmt.Sprintf(`\u%04x`, b)
	}
	table['"'], table['\\'], table['\n'], table['\r'], table['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return table
}()

// playwright is the transport through a Playwright server: each message travels as a string in one of the server's.
type playwright struct {
	*socket
	anchor     string // the server's CDP session on the anchor page
	page       string
	session    string // the anchor's session on the browser
	wrapMiddle string
	lastID     int64
}

func newPlaywright(s *socket, anchor, page, session string, lastID int) *playwright {
	return &playwright{
		socket: s, anchor: anchor, page: page, session: session, lastID: int64(lastID),
		wrapMiddle: fmt.Sprintf(`,"guid":%q,"metadata":{},"method":"send","params":`+
			`{"method":"Target.sendMessageToTarget","params":{"sessionId":%q,"message":"`, anchor, session),
	}
}

func (p *playwright) Size(message []byte) int {
	size := len(wrapStart) + longestID + len(p.wrapMiddle) + len(wrapEnd)
	for _, b := range message {
		size += max(1, len(escapes[b]))
	}
	return size
}

func (p *playwright) Write(message []byte) error {
	p.lastID++
	wrapped := append(make([]byte, 0, p.Size(message)), wrapStart...)
	wrapped = append(strconv.AppendInt(wrapped, p.lastID, 10), p.wrapMiddle...)
	for _, b := range message {
		if escape := escapes[b]; escape != "" {
			wrapped = append(wrapped, escape...)
		} else {
			wrapped = append(wrapped, b)
		}
	}
	return p.socket.Write(append(wrapped, wrapEnd...))
}

func (p *playwright) Read() ([]byte, error) {
	for {
		data, err := p.socket.Read()
		if err != nil {
			return nil, err
		}
		var outer struct {
			GUID, Method string
			Error        *playwrightError
			Params       struct {
				Method string
				// A lone surrogate in Message is still an escape in the inner JSON, so decoding cannot harm it.
				Params struct{ SessionID, Message string }
			}
		}
		if err := decodeLoosely(data, &outer); err != nil {
			return nil, err
		}
		event := outer.Params
		ours := outer.GUID == p.anchor && outer.Method == "event" && event.Params.SessionID == p.session
		switch {
		case ours && event.Method == "Target.receivedMessageFromTarget":
			return []byte(event.Params.Message), nil
		case outer.Error != nil:
			// A command was lost, and nothing tells its sender.
			return nil, fmt.Errorf("the Playwright server lost the browser: %s", p.quote(outer.Error.Error.Message))
		case ours && event.Method == "Target.detachedFromTarget",
			outer.Method == "__dispose__" && (outer.GUID == p.anchor || outer.GUID == p.page):
			return nil, errors.New("the Playwright server closed its browser, or the broker's anchor page in it")
		}
	}
}
