package tunnel

import (
	"context"
	"errors"
	"strings"
	"testing"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

func TestAWorkerDialsOnlyWhatItExposedOrNamed(t *testing.T) {
	w, err := New(&v1.LeaseOptions{
		Tunnel:      &v1.TunnelOptions{Expose: []string{"192.0.2.1:80"}},
		LaunchFlags: []string{"--proxy-server=socks5://192.0.2.2"},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	w.Observe([]byte(`{"id":1,"method":"Target.createBrowserContext","params":{"proxyServer":"https=192.0.2.3:8"}}`))
	w.Observe([]byte(`{"id":2,"method":"Runtime.evaluate","params":{"proxyServer":"192.0.2.4:8"}}`))
	over, cancel := context.WithCancel(t.Context())
	cancel() // so nothing is really dialled
	for address, allowed := range map[string]bool{
		"a.localhost:1": true, "127.0.0.2:1": true, "192.0.2.1:80": true, "192.0.2.2:1080": true, "192.0.2.3:8": true,
		"192.0.2.1:81": false, "192.0.2.2:22": false, "192.0.2.4:8": false,
	} {
		target, _ := hostpattern.ParseTarget(address, 0)
		if _, err := w.dial(over, target); errors.Is(err, socketmux.ErrNotExposed) == allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestAWorkerSaysOnceWhichNameOnlyItResolves(t *testing.T) {
	var said []string
	w, err := New(&v1.LeaseOptions{}, func(text string) { said = append(said, text) })
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{"localhost", "localhost", "no..name", "192.0.2.1"} { // none needs a name server
		w.advise(t.Context(), hostpattern.Target{Host: host, Port: 80})
	}
	if len(said) != 1 || !strings.HasSuffix(said[0], "add --expose localhost") {
		t.Errorf("it said %q", said)
	}
}
