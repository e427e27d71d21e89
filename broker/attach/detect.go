package attach

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// greet finds out what a new WebSocket speaks, unless backend says, and makes it carry flat CDP. It closes the socket
// on failure.
func greet(ctx context.Context, s *socket, backend Backend) (*Browser, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	browser := &Browser{Transport: s, Backend: backend}
	err := within(ctx, s, func() (err error) {
		if backend != BackendPlaywright {
			if browser.Backend, err = detect(s, backend); err != nil {
				return err
			}
		}
		if browser.Backend == BackendPlaywright {
			browser.Transport, err = openPlaywright(s)
		}
		return err
	})
	if err == nil {
		return browser, nil
	}
	_ = s.Close()
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it took the WebSocket and then did not answer in time (%w); "+
			"if it is a Playwright service, try --attach-type playwright", err)
	}
	return nil, err
}

// detect sends a harmless CDP command. A Playwright server answers with an error of its own shape, and carries on.
func detect(s *socket, given Backend) (Backend, error) {
	if err := s.Write([]byte(`{"id":1,"method":"Browser.getVersion","params":{}}`)); err != nil {
		return "", err
	}
	for {
		message, err := s.Read()
		if err != nil {
			return "", err
		}
		var reply struct {
			ID     int
			Result *struct{}
			Error  struct{ Error *struct{} }
		}
		err = json.Unmarshal(message, &reply)
		switch {
		case err == nil && reply.ID != 1:
			continue // an event
		case err == nil && reply.Error.Error != nil && given == BackendCDP:
			return "", hopeless{errors.New("it is a Playwright server, and --attach-type says cdp")}
		case err == nil && reply.Error.Error != nil:
			return BackendPlaywright, nil
		case reply.Result != nil || given == BackendCDP:
			return BackendCDP, nil
		}
		return "", fmt.Errorf("it is neither a Chromium browser nor a Playwright server: it answered %s",
			s.quote(string(message)))
	}
}
