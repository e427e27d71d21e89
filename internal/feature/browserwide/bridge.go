package browserwide

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	// maxInFlight keeps what a busy page has not read in the lease's bounded backlog, and out of the browser.
	maxInFlight = 16
	// maxPiece is how much of a message one script holds. A whole reply may be larger than any command.
	maxPiece = 1 << 20
)

// installScript wraps the binding in the object that Chrome documents, and takes it away from frames.
const installScript = `(name => {
	const send = window[name];
	delete window[name];
	if (window !== top) return;
	const pieces = [];
	window[name] = { send, onmessage() {} };
	window[Symbol.for(name)] = (piece, last) => {
		pieces.push(piece);
		if (last) window[name].onmessage(pieces.splice(0).join(''));
	};
})(%s)`

const deliverScript = `window[Symbol.for(%s)](%s, %t)`

// bridge joins a page's binding to a connection. Both ends are ordinary clients of the scope, under all its rules.
type bridge struct {
	carrier  devtools.Conn // attached to the page
	granted  devtools.Conn // the page's own
	session  string
	name     string
	inFlight chan struct{}
}

// openBridge waits only for the browser: the page may be paused until a later command of the client's.
func openBridge(ctx context.Context, s scope.Access, pageID, name string) (*bridge, error) {
	b := &bridge{name: name, inFlight: make(chan struct{}, maxInFlight)}
	var err error
	if b.carrier, err = s.Connect(ctx); err != nil {
		return nil, err
	}
	if b.granted, err = s.Connect(ctx); err != nil {
		return nil, errors.Join(err, b.carrier.Close())
	}
	if err := b.install(ctx, pageID); err != nil {
		return nil, errors.Join(err, b.carrier.Close(), b.granted.Close())
	}
	return b, nil
}

func (b *bridge) install(ctx context.Context, pageID string) (err error) {
	if b.session, err = devtools.Attach(ctx, b.carrier, pageID); err != nil {
		return err
	}
	script := fmt.Sprintf(installScript, envelope.Marshal(b.name))
	return errors.Join(
		b.send(ctx, "Page.enable", cdp.Params{}),
		b.send(ctx, "Runtime.enable", cdp.Params{}),
		b.send(ctx, "Runtime.addBinding", cdp.Params{"name": b.name}),
		b.send(ctx, "Page.addScriptToEvaluateOnNewDocument", cdp.Params{"source": script}),
		b.send(ctx, "Runtime.evaluate", cdp.Params{"expression": script}),
	)
}

// send needs no distinct ids: replies are only counted.
func (b *bridge) send(ctx context.Context, method string, params cdp.Params) error {
	if !wait.Send(ctx, b.inFlight, struct{}{}) {
		return context.Cause(ctx)
	}
	command := envelope.Command{ID: 1, Method: method, SessionID: b.session, Params: envelope.Marshal(params)}
	return b.carrier.Send(ctx, command.Bytes())
}

// run carries messages until the page closes or the lease ends.
func (b *bridge) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		b.fromPage(ctx)
	}()
	b.toPage(ctx)
	cancel()
	_ = errors.Join(b.carrier.Close(), b.granted.Close()) // nobody is left to tell
}

func (b *bridge) fromPage(ctx context.Context) {
	for {
		data, err := b.carrier.Recv(ctx)
		if err != nil {
			return
		}
		switch m, err := envelope.ParseMessage(data); {
		case err != nil || m.Method == "Target.detachedFromTarget":
			return
		case m.Method == "":
			<-b.inFlight
		case m.Method == "Runtime.bindingCalled":
			call := envelope.ParseObject(m.Params)
			if call.String("name") == b.name && b.granted.Send(ctx, []byte(call.String("payload"))) != nil {
				return
			}
		}
	}
}

func (b *bridge) toPage(ctx context.Context) {
	for {
		message, err := b.granted.Recv(ctx)
		if err != nil || b.deliver(ctx, message) != nil {
			return
		}
	}
}

func (b *bridge) deliver(ctx context.Context, message []byte) error {
	for len(message) > 0 {
		size := min(len(message), maxPiece)
		for size < len(message) && !utf8.RuneStart(message[size]) {
			size++
		}
		piece := envelope.Marshal(string(message[:size]))
		script := fmt.Sprintf(deliverScript, envelope.Marshal(b.name), piece, size == len(message))
		if err := b.send(ctx, "Runtime.evaluate", cdp.Params{"expression": script}); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}
