// Package marks carries what a runner says of its tests to a lease's evidence.
//
// A mark travels among a client's CDP commands, so that its place between them is exact. It is a parameter that Chrome
// ignores, on a command that does nothing, so a suite that marks its tests also runs without a broker.
package marks

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"

	"github.com/browserbroker/browserbroker/devtools"
)

// The command and its parameter.
const (
	Method    = "Browser.getVersion"
	Parameter = "brokerTest"
)

// Mark is what a client says of a test. docs/jobs.md describes it.
type Mark struct {
	ID      string `json:"id,omitempty"`
	Title   string `json:"title"`
	File    string `json:"file,omitempty"`
	Attempt int32  `json:"attempt,omitempty"`
	Outcome string `json:"outcome"`
	Error   string `json:"error,omitempty"`
	// Reported says that the attempt comes on its job's stream, so the mark is only for the evidence and the error.
	Reported bool `json:"reported,omitempty"`
	// Alone says that the test has used no other lease, so this one can mask all of its error.
	Alone bool `json:"alone,omitempty"`
}

// The outcomes of a test that has not ended. One that is passing has nothing left to do but close its pages.
const (
	Running = "running"
	Passing = "passing"
)

// Outcomes has every word for one.
var Outcomes = map[string]pb.TestOutcome{
	"passed": pb.TestOutcome_TEST_OUTCOME_PASSED, "failed": pb.TestOutcome_TEST_OUTCOME_FAILED,
	"skipped": pb.TestOutcome_TEST_OUTCOME_SKIPPED,
	Running:   pb.TestOutcome_TEST_OUTCOME_UNSPECIFIED, Passing: pb.TestOutcome_TEST_OUTCOME_UNSPECIFIED,
}

// Ended reports whether the attempt is over.
func (m Mark) Ended() bool { return m.Outcome != Running && m.Outcome != Passing }

// start begins the marks that a Conn adds, and their replies. No client counts that far.
const start = `{"id":2147483601,`

// Conn is a client's connection, to which marks can be added.
type Conn struct {
	devtools.Conn
	sending sync.Mutex
}

// Send implements devtools.Conn.
func (c *Conn) Send(ctx context.Context, command []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.Conn.Send(ctx, command)
}

// Mark sends a mark that is valid JSON.
func (c *Conn) Mark(ctx context.Context, mark []byte) error {
	return c.Send(ctx, fmt.Appendf(nil, `%s"method":%q,"params":{%q:%s}}`, start, Method, Parameter, mark))
}

// Recv keeps the replies to marks from the client.
func (c *Conn) Recv(ctx context.Context) ([]byte, error) {
	for {
		message, err := c.Conn.Recv(ctx)
		if !bytes.HasPrefix(message, []byte(start)) {
			return message, err
		}
	}
}
