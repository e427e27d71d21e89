// Package userstate is the folder that a user's brokers and clients both know. Where the system does not tell a broker
// which user has connected, a key file there does.
package userstate

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
)

// Dir is the user's folder, and the default state folder of a broker. It may not exist.
func Dir() (string, error) {
	base, err := userStateDir()
	return filepath.Join(base, "browserbroker"), err
}

func userStateDir() (string, error) {
	switch runtime.GOOS {
	case "darwin":
		return os.UserConfigDir()
	case "windows":
		return os.UserCacheDir() // the local one: the other roams
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// keyPath is for one address, so that a key goes to no other listener than its own broker's.
func keyPath(listener net.Addr) (string, error) {
	name := listener.String()
	if listener.Network() == "unix" {
		name, _ = filepath.Abs(name) // if this fails, so does listening or dialling
	}
	dir, err := Dir()
	return filepath.Join(dir, "keys", fmt.Sprintf("%.16x", sha256.Sum256([]byte(name)))), err
}

// NewKey writes a fresh key for the broker at an address. Call remove when that stops.
func NewKey(listener net.Addr) (key string, remove func(), err error) {
	path, err := keyPath(listener)
	if err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", nil, err
	}
	key = rand.Text()
	return key, func() { _ = os.Remove(path) }, privatefile.Write(path, []byte(key))
}

// Key is that of the user's broker at an address, or empty.
func Key(listener net.Addr) string {
	path, err := keyPath(listener)
	if err != nil {
		return ""
	}
	key, _ := os.ReadFile(path)
	return string(key)
}
