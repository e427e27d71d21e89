//go:build deploy

package deploy

import (
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

const (
	isolatedVariable = "E2E_DEPLOY_ISOLATED"
	nodeIP           = "192.0.2.1"

	// makeNetwork gives the tests a bridge for pods, and no way out. It takes a command.
	makeNetwork = `set -e
ip link set lo up
ip link add pods up type bridge
ip address add ` + nodeIP + `/24 dev pods
exec "$@"`
)

func TestMain(m *testing.M) {
	if os.Getenv(isolatedVariable) != "" {
		h.Main(m)
		return
	}
	if os.Geteuid() != 0 {
		log.Fatal("these tests need root, to start pods as another user")
	}
	unshare, err := exec.LookPath("unshare")
	if err == nil {
		err = syscall.Exec(unshare, append([]string{"unshare", "--net", "sh", "-c", makeNetwork, "sh"}, os.Args...),
			append(os.Environ(), isolatedVariable+"=1"))
	}
	log.Fatal(err)
}

// object is JSON to be written.
type object = map[string]any

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	h.Check(t, err)
	return string(text)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	h.Check(t, err)
	return string(text)
}

// write puts files into a new folder.
func write(t *testing.T, files map[string]string) (dir string) {
	t.Helper()
	dir = h.TempDir(t)
	for name, text := range files {
		h.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

func start(t *testing.T, path string, args ...string) *h.Process {
	t.Helper()
	return h.Command{Path: path, Args: args}.Start(t)
}

// certificate makes the files of a TLS Secret. The certificate is its own issuer.
func certificate(t *testing.T, name string, addresses ...string) map[string]string {
	t.Helper()
	text, key := h.Certificate(t, name, addresses...)
	return map[string]string{"ca.crt": text, "tls.crt": text, "tls.key": key}
}
