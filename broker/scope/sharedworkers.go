package scope

import (
	"bytes"
	"maps"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// A shared worker that has ended stays a target for as long as any session is on it, and Chrome crashes if one more
// session attaches to it then. Turning on a browser-level auto-attach that covers shared workers does just that. So:
//
//   - the pausers that cover them go on together, and stay on while a lease's worker may have a session;
//   - a client and the watchers take those pausers' sessions, which Chrome opens with the worker;
//   - when one ends, all its sessions are ended, and no new one is asked for.

const sharedWorker = "shared_worker"

// workerSession is a session on a shared worker, whoever has it.
type workerSession struct {
	worker *target
	parent string
}

// followSharedWorkers sees every event, after its session's listener.
func (b *Browser) followSharedWorkers(m envelope.Message) {
	switch m.Method {
	case "Target.attachedToTarget":
		if !bytes.Contains(m.Params, []byte(sharedWorker)) {
			return
		}
		attached := envelope.Read[attachment](m.Params)
		if t := b.observe(attached.Info); t.Type == sharedWorker {
			b.workerSessions[attached.SessionID] = workerSession{t, m.SessionID}
			t.keepPausersOn()
		}
	case "Inspector.targetCrashed": // as Chrome calls any end of a worker
		if on, ok := b.workerSessions[m.SessionID]; ok {
			on.worker.ended = true
			b.detach(m.SessionID, on.parent)
		}
	}
}

func (b *Browser) forgetWorkerSessions(worker *target) {
	maps.DeleteFunc(b.workerSessions, func(_ string, on workerSession) bool { return on.worker == worker })
}

// keepPausersOn lasts until the lease no longer has the worker.
func (t *target) keepPausersOn() {
	if t.scope() != nil && !t.keepsPausersOn {
		t.keepsPausersOn = true
		t.browser.main.want(+1)
	}
}

func (t *target) releasePausers() {
	if t.keepsPausersOn {
		t.keepsPausersOn = false
		t.browser.main.want(-1)
	}
}
