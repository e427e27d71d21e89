// Package install serves runners the brokerctl that goes with this broker, and a script that installs it.
package install

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
)

//go:embed install.sh
var script string

// Config says how runners reach gRPC.
type Config struct {
	Address  string // empty means the port of Listener, on the host that the runner has called
	Listener net.Addr
}

// API is /install, and what that fetches.
func (c Config) API(host *server.Server) server.API {
	i := &installer{Config: c, host: host}
	routes := map[string]http.HandlerFunc{"GET /install": i.serveScript, "GET /install/{file}": i.serveFile}
	return server.API{Routes: routes}
}

type installer struct {
	Config
	host    *server.Server
	digests sync.Map // func() string by version of a file
}

var buildName = regexp.MustCompile(`^brokerctl-[a-z0-9]+-[a-z0-9]+$`)

// builds finds each brokerctl-SYSTEM-CPU beside the broker, or in the image's folder for them.
func builds() map[string]string {
	program, _ := os.Executable() // then there are none
	dir := filepath.Dir(confine.Resolve(program))
	found := map[string]string{}
	if own, err := exec.LookPath(filepath.Join(dir, "brokerctl")); err == nil {
		found["brokerctl-"+runtime.GOOS+"-"+runtime.GOARCH] = own
	}
	for _, folder := range []string{dir, filepath.Join(dir, "..", "lib", "browserbroker")} {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if name := entry.Name(); buildName.MatchString(name) && found[name] == "" {
				found[name] = filepath.Join(folder, name)
			}
		}
	}
	return found
}

// digest is empty for a file that cannot be read.
func (i *installer) digest(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	once, _ := i.digests.LoadOrStore(fmt.Sprint(path, info.Size(), info.ModTime()), sync.OnceValue(func() string {
		content, err := os.ReadFile(path)
		if err != nil {
			return ""
		}
		return fmt.Sprintf("%x", sha256.Sum256(content))
	}))
	return once.(func() string)()
}

func (i *installer) serveScript(w http.ResponseWriter, r *http.Request) {
	var cases []string
	all := builds()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if digest := i.digest(all[name]); digest != "" {
			cases = append(cases, fmt.Sprintf("    %s) digest=%s ;;", strings.TrimPrefix(name, "brokerctl-"), digest))
		}
	}
	base := strings.Replace(strings.TrimSuffix(i.host.SocketBase(r).String(), "/"), "ws", "http", 1)
	quoted := "'" + strings.ReplaceAll(base, "'", `'\''`) + "'"
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	blanks := strings.NewReplacer("@BASE@", quoted, "@DIGESTS@", strings.Join(cases, "\n"))
	_, _ = blanks.WriteString(w, script) // the runner has gone
}

func (i *installer) serveFile(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	switch name := r.PathValue("file"); {
	case name == "address":
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = fmt.Fprintln(w, cmp.Or(i.Address, i.besidePage(r)))
	case builds()[name] != "":
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeFile(w, r, filepath.Clean(builds()[name]))
	default:
		http.NotFound(w, r)
	}
}

// besidePage is the gRPC address for a runner that has reached the HTTP port.
func (i *installer) besidePage(r *http.Request) string {
	tcp, isTCP := i.Listener.(*net.TCPAddr)
	if !isTCP {
		return "unix://" + i.Listener.String()
	}
	base := i.host.SocketBase(r)
	address := net.JoinHostPort(base.Hostname(), strconv.Itoa(tcp.Port))
	return strings.Replace(base.Scheme, "ws", "grpc", 1) + "://" + address
}
