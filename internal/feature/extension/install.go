package extension

import (
	"bytes"
	"crypto/ecdh"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
)

//go:embed unpacked
var unpacked embed.FS

const (
	manifestFile   = "manifest.json"
	pairingFile    = "pairing.json"
	pairingVersion = 1
	secretLength   = 26 // of rand.Text
)

// pairing is what ties a loaded extension to a broker. It is kept in the extension's folder, where both read it.
type pairing struct {
	Version int    `json:"version"`
	Port    uint16 `json:"port"`
	Secret  string `json:"secret"`
	Key     []byte `json:"key"` // the manifest's public key, from which Chrome derives the extension's id
}

func readPairing(dir string) (p pairing, err error) {
	path := filepath.Join(dir, pairingFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return newPairing()
	} else if err != nil {
		return p, fmt.Errorf("reading the extension's pairing: %w", err)
	}
	err = json.Unmarshal(data, &p)
	if p.Version > pairingVersion {
		return p, fmt.Errorf("%s has format version %d, and this broker reads %d: use a newer broker or another --state-dir",
			path, p.Version, pairingVersion)
	}
	if err != nil || p.Version != pairingVersion || len(p.Secret) < secretLength || len(p.Key) == 0 {
		return p, fmt.Errorf("%s is damaged: delete it, start the broker, and load the extension afresh", path)
	}
	return p, nil
}

// newPairing throws the private key away, since an unpacked extension is not signed.
func newPairing() (pairing, error) {
	private, err := ecdh.P256().GenerateKey(rand.Reader)
	if err != nil {
		return pairing{}, err
	}
	key, err := x509.MarshalPKIXPublicKey(private.PublicKey())
	return pairing{Version: pairingVersion, Secret: rand.Text(), Key: key}, err
}

// listen keeps the port, unless another program has taken it. The extension reads it on each attempt.
func (p *pairing) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", p.address())
	if err != nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err == nil {
		p.Port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	return listener, err
}

func (p *pairing) address() string { return "127.0.0.1:" + strconv.Itoa(int(p.Port)) }

// origin has the extension's id: the start of the key's hash, with the letters a to p as digits.
func (p *pairing) origin() string {
	hash, id := sha256.Sum256(p.Key), []byte("chrome-extension://")
	for _, b := range hash[:16] {
		id = append(id, 'a'+b>>4, 'a'+b&15)
	}
	return string(id)
}

// install writes the manifest last, so that whoever finds it finds a whole extension.
func install(dir string, p pairing) error {
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return err
	}
	entries, _ := unpacked.ReadDir("unpacked") // what is embedded cannot fail
	var manifest map[string]any
	for _, entry := range entries {
		data, err := unpacked.ReadFile("unpacked/" + entry.Name())
		if entry.Name() == manifestFile {
			err = json.Unmarshal(data, &manifest)
		} else if err == nil {
			err = update(filepath.Join(dir, entry.Name()), data)
		}
		if err != nil {
			return err
		}
	}
	if err := updateJSON(filepath.Join(dir, pairingFile), p); err != nil {
		return err
	}
	manifest["key"] = p.Key
	return updateJSON(filepath.Join(dir, manifestFile), manifest)
}

func updateJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return update(path, append(data, '\n'))
}

func update(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return os.Chmod(path, 0o600)
	}
	return privatefile.Write(path, data)
}
