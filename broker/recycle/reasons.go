package recycle

import "fmt"

// Reason is why a context is not recycled.
type Reason string

// The reasons, which are also values of a metric's label.
const (
	Off         Reason = "off"         // for this lease or browser
	Command     Reason = "command"     // one that is not known to leave nothing
	Input       Reason = "input"       // a button, a touch or a dialog is still held
	Scheme      Reason = "scheme"      // a page was sent to a URL that is not of the web
	Credentials Reason = "credentials" // HTTP authentication
	Header      Reason = "header"      // one that Chrome remembers
	WebSockets  Reason = "websockets"  // Chrome would hold the next ones back
	Requests    Reason = "requests"    // that outlive their page, and are not over
	Download    Reason = "download"
	Targets     Reason = "targets" // it has no page to keep, or something that does not end
	Crash       Reason = "crash"
	Frame       Reason = "frame" // the browser keeps a frame from one document to the next
	Worn        Reason = "worn"  // its renderer has had too many uses, or holds too much
	Deadline    Reason = "deadline"
	Check       Reason = "check"  // it was not like new after the wipe
	Canary      Reason = "canary" // the wipe is not known to work on the browser's build
)

var reasons = []Reason{
	Off, Command, Input, Scheme, Credentials, Header, WebSockets, Requests, Download, Targets, Crash, Frame, Worn,
	Deadline, Check, Canary,
}

// Error gives a Reason as an error.
func (r Reason) Error() string { return string(r) }

func (r Reason) because(detail string) error { return fmt.Errorf("%w: %.500s", r, detail) }
