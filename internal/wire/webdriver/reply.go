// Package webdriver has what the broker and `brokerctl run` both know of W3C WebDriver: how a session is asked for, how
// a command is passed on, and how one is refused.
package webdriver

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Reply answers with a value.
func Reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"value": value}) // the client has gone
}

// fail answers with one of the standard's errors.
func fail(w http.ResponseWriter, status int, code, message string) {
	Reply(w, status, map[string]string{"error": code, "message": message, "stacktrace": ""})
}

// Serve gives a request with its body to a handler, and answers with that handler's error.
func Serve(w http.ResponseWriter, r *http.Request, handle func(http.ResponseWriter, *http.Request, []byte) error) {
	body, err := readBody(w, r)
	if err == nil {
		err = handle(w, r, body)
	}
	if failure, ok := errors.AsType[*Error](err); ok {
		fail(w, failure.Status, failure.Code, failure.Message)
	} else if err != nil {
		Refuse(w, err)
	}
}

// Refuse answers with the standard's error that is nearest to the broker's cause, which the message names.
func Refuse(w http.ResponseWriter, err error) {
	cause := refuse.CauseOf(err)
	status, code := http.StatusInternalServerError, "session not created"
	switch cause {
	case refuse.Invalid:
		status, code = http.StatusBadRequest, "invalid argument"
	case refuse.NoLease, refuse.LeaseEnded:
		status, code = http.StatusNotFound, "invalid session id"
	case refuse.Unauthenticated:
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Basic realm="Browser Broker"`) // Java sends a URL's password only when asked
	case refuse.ReplicaUnreachable, refuse.ConnectionClosed:
		code = "unknown error"
	}
	w.Header().Set(refuse.Header, string(cause))
	fail(w, status, code, string(cause)+": "+err.Error())
}

// RefusalText reads the words of a broker's refusal, from a W3C error or from plain text.
func RefusalText(body []byte, cause string) string {
	var reply struct{ Value struct{ Message string } }
	if json.Unmarshal(body, &reply) != nil {
		reply.Value.Message = string(bytes.TrimSpace(body))
	}
	return strings.TrimPrefix(reply.Value.Message, cause+": ")
}

// MaxBody bounds a request. An upload takes a third more than its zipped size.
const MaxBody = 128 << 20

// readBody refuses one that is too large, unread if the request tells its size.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	if r.ContentLength <= MaxBody {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || r.ContentLength > MaxBody {
		return nil, refuse.Invalid.Errorf("a WebDriver request may have %d MiB", MaxBody>>20)
	}
	return body, err
}

// ReplyStatus answers /status. obstacle is why no session could start now, if anything.
func ReplyStatus(w http.ResponseWriter, obstacle error) {
	message := "Browser Broker is ready"
	if obstacle != nil {
		message = obstacle.Error()
	}
	Reply(w, http.StatusOK, map[string]any{"ready": obstacle == nil, "message": message})
}
