package extension

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

const (
	// linkVersion is VERSION in unpacked/link.js. Raise both when a loaded extension could no longer follow the broker.
	linkVersion   = 1
	handshakeTime = 10 * time.Second
)

// greeting is a message of the handshake. The extension sends a nonce, the broker a nonce and its proof, and the
// extension its proof and version. The broker's last one is empty, or a refusal for the popup to show.
type greeting struct {
	Nonce   string `json:"nonce,omitempty"`
	Proof   string `json:"proof,omitempty"`
	Version int    `json:"version,omitempty"`
	Refusal string `json:"refusal,omitempty"`
}

// proof covers the side, so that it cannot be sent back, and the port, so that a program on another cannot relay it.
func (p *pairing) proof(side, extensionNonce, brokerNonce string) string {
	mac := hmac.New(sha256.New, []byte(p.Secret))
	_, _ = fmt.Fprintln(mac, side, p.Port, extensionNonce, brokerNonce)
	return hex.EncodeToString(mac.Sum(nil))
}

func (s *Source) serve(listener net.Listener) {
	ctx, stop := context.WithCancel(context.Background())
	s.server = &http.Server{
		Handler: http.HandlerFunc(s.accept), ReadTimeout: handshakeTime, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	s.serving.Go(func() {
		defer stop()
		_ = s.server.Serve(listener) // it ends with Close
	})
}

func (s *Source) accept(w http.ResponseWriter, r *http.Request) {
	// Any web page may open a WebSocket to loopback, but none can choose its Origin.
	if r.Host != s.pairing.address() || r.Header.Get("Origin") != s.pairing.origin() {
		http.Error(w, "this port is only for the Browser Broker extension", http.StatusForbidden)
		return
	}
	extension, err := upgrade(w, r)
	if err != nil {
		return // upgrade has answered
	}
	ctx, cancel := context.WithTimeout(r.Context(), handshakeTime)
	defer cancel()
	interrupted := context.AfterFunc(ctx, func() { _ = extension.Close() })
	if err = s.handshake(extension); !interrupted() {
		return
	}
	if err == nil {
		select {
		case s.arrivals <- extension:
			return
		case <-ctx.Done():
			err = errors.New("the broker is not waiting for a browser")
		}
	}
	s.log.Debug("refused a connection on the extension's port", "error", err)
	_ = extension.say(greeting{Refusal: "Refused: " + err.Error() + "."})
	_ = extension.Close()
}

func (s *Source) handshake(extension *socket) error {
	first, err := extension.hear()
	if err != nil {
		return err
	}
	nonce := rand.Text()
	if err := extension.say(greeting{Nonce: nonce, Proof: s.pairing.proof("broker", first.Nonce, nonce)}); err != nil {
		return err
	}
	second, err := extension.hear()
	switch {
	case err != nil:
		return err
	case !hmac.Equal([]byte(second.Proof), []byte(s.pairing.proof("extension", first.Nonce, nonce))):
		return errors.New("this extension is not paired with the broker")
	case second.Version != linkVersion:
		return errors.New("the broker has written another version of this extension; reload it at chrome://extensions")
	case s.connected():
		return errors.New("the broker is connected to this extension in another browser or profile")
	}
	return nil
}
