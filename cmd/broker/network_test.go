//go:build unix

package main

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"127.0.0.2:0": "127.0.0.2:0", "localhost:80": "127.0.0.1:80", "[::1]:80": "[::1]:80",
		"unix:///run/b.sock": "unix:///run/b.sock", "unix:b.sock": "unix:b.sock",
		":7070": ":7070", "[::]:7070": "[::]:7070", "192.0.2.1:7070": "192.0.2.1:7070", "localhost.example:7070": "",
		"7070": "", "127.0.0.1": "", "127.0.0.1:65536": "", "127.0.0.1:http": "",
		"http://127.0.0.1:7070": "", "unix://": "", "": "",
	} {
		if got, err := parseAddress(text); got.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q and %v", text, got, err)
		}
	}
}

func TestPortInUseIsNamedAndTheOtherListenerIsClosed(t *testing.T) {
	taken, err := address{"tcp", "127.0.0.1:0"}.listen("")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	socket := filepath.Join(t.TempDir(), "s")
	_, _, err = (&networkConfig{grpc: address{"unix", socket}, http: addressOf(taken)}).listen()
	if err == nil || !strings.Contains(err.Error(), taken.Addr().String()+" is already in use") ||
		!strings.Contains(err.Error(), "--http-listen") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(socket); err == nil {
		t.Error("the gRPC socket is still there")
	}
}

func TestOnlyAStaleSocketIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	socket := address{"unix", "s"}
	live, err := socket.listen("")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := socket.listen(""); err == nil {
		t.Error("took over a live socket")
	}
	live.(*net.UnixListener).SetUnlinkOnClose(false)
	_ = live.Close()
	next, err := socket.listen("")
	if err != nil {
		t.Fatal(err)
	}
	_ = next.Close()

	if err := os.WriteFile("s", []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = socket.listen("")
	if data, _ := os.ReadFile("s"); err == nil || string(data) != "precious" {
		t.Errorf("got %v, and the file holds %q", err, data)
	}
}

func TestDefaultStateDirIsPrivate(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_STATE_HOME", "relative paths do not count")
	dir, err := (&config{}).makeStateDir()
	if err != nil || runtime.GOOS == "linux" && dir != home+"/.local/state/browserbroker" {
		t.Fatalf("got %s and %v", dir, err)
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v and %v", info, err)
	}
}
