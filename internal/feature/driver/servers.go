package driver

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// connectionsPerServer is how many share a process, whose one thread would otherwise limit a large host.
const connectionsPerServer = 16

//go:embed server.js
var serverScript []byte

// A server that runs a browser uses the same bidiPort and proxyPort as a geckodriver.
const serverPorts = proxyPort + 1

// serverKey says which connections may share a server. Only those of Chromium do.
type serverKey struct{ tenant, pkg, lease string }

// playwrightServer is one `playwright run-server`.
type playwrightServer struct {
	*process
	key     serverKey
	started func() error // starts it at the first call

	// Guarded by servers.mu.
	connections int
	made        int
	idle        *time.Timer
}

// servers are those that run.
type servers struct {
	mu      sync.Mutex
	all     []*playwrightServer
	closing sync.WaitGroup
	// safeOnly has the packages whose servers know no --unsafe, and take launch options without it.
	safeOnly sync.Map
}

// join counts a session as a connection of a server with room, until it is disposed of. number names it there.
func (all *servers) join(s *session, pkg string) (server *playwrightServer, number int, err error) {
	key, idleTime := serverKey{tenant: s.spec.Tenant, pkg: pkg}, s.service.ServerIdleTime
	if !s.isChromium() {
		key.lease, idleTime = s.spec.ID, 0
	}
	all.mu.Lock()
	i := slices.IndexFunc(all.all, func(other *playwrightServer) bool {
		return other.key == key && other.connections < connectionsPerServer
	})
	if i < 0 {
		server = &playwrightServer{key: key}
		server.started = sync.OnceValue(func() error { return all.start(server, s) })
		all.all = append(all.all, server)
	} else {
		server = all.all[i]
	}
	server.connections++
	server.made++
	number = server.made
	all.mu.Unlock()

	s.onDisposed(func() { all.leave(server, idleTime) })
	if err = server.started(); err != nil {
		all.retire(server)
	}
	return server, number, err
}

// retire keeps further connections from a server.
func (all *servers) retire(server *playwrightServer) {
	all.mu.Lock()
	defer all.mu.Unlock()
	server.key = serverKey{}
}

func (all *servers) leave(server *playwrightServer, idleTime time.Duration) {
	all.mu.Lock()
	server.connections--
	if server.idle != nil {
		server.idle.Stop()
	}
	keep := idleTime > 0 && server.key != serverKey{}
	if keep {
		server.idle = time.AfterFunc(idleTime, func() { all.closeIfIdle(server) })
	}
	all.mu.Unlock()
	if !keep {
		all.closeIfIdle(server)
	}
}

func (all *servers) closeIfIdle(server *playwrightServer) {
	all.mu.Lock()
	i := slices.Index(all.all, server)
	if i < 0 || server.connections > 0 {
		all.mu.Unlock()
		return
	}
	all.all = slices.Delete(all.all, i, i+1)
	all.closing.Add(1)
	all.mu.Unlock()

	defer all.closing.Done()
	if server.process != nil {
		server.close()
	}
}

func (all *servers) close() {
	all.mu.Lock()
	left := slices.Clone(all.all)
	all.mu.Unlock()
	for _, server := range left {
		all.closeIfIdle(server)
	}
	all.closing.Wait()
}

func (all *servers) start(server *playwrightServer, s *session) error {
	pkg := server.key.pkg
	_, safeOnly := all.safeOnly.Load(pkg)
	err := server.start(s, pkg, !safeOnly)
	if err != nil && strings.Contains(err.Error(), "unknown option '--unsafe'") {
		all.safeOnly.Store(pkg, true)
		server.close()
		err = server.start(s, pkg, false)
	}
	if err == nil {
		go func() {
			<-server.Done()
			all.retire(server)
			all.closeIfIdle(server)
		}()
	}
	return err
}

func (server *playwrightServer) start(s *session, pkg string, unsafe bool) (err error) {
	if server.process, err = s.service.newProcess(serverPorts); err != nil {
		return err
	}
	script := filepath.Join(server.given, "server.js")
	if err := os.WriteFile(script, serverScript, 0o600); err != nil {
		return err
	}
	cmd := exec.Command(s.path, "--require", script, filepath.Join(pkg, "cli.js"), "run-server")
	if unsafe { // the broker has read the launch options
		cmd.Args = append(cmd.Args, "--unsafe")
	}
	cmd.Env = []string{"PLAYWRIGHT_BROWSERS_PATH=" + playwrightBrowsers(), "PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS=1"}
	further := []string{pkg, playwrightBrowsers()}
	if ffmpeg, err := s.service.program("ffmpeg"); err == nil {
		cmd.Env, further = append(cmd.Env, "STOCK_FFMPEG="+ffmpeg.Path), append(further, needsOf(ffmpeg.Path)...)
	}
	if !s.isChromium() {
		cmd.Env = append(slices.Concat(cmd.Env, firefoxVariables, s.zone()),
			fmt.Sprint("BIDI_PORT=", server.ports[bidiPort]), fmt.Sprint("PROXY_PORT=", server.ports[proxyPort]))
		further = append(further, fontFolders()...)
	}
	if stock, err := s.service.findFirefox(); err == nil && s.browser == firefox {
		cmd.Env, further = append(cmd.Env, "STOCK_FIREFOX="+stock.Path), append(further, needsOfBrowser(stock.Path)...)
	}
	if err := server.process.start(cmd, further...); err != nil {
		return err
	}
	return server.await(context.Background(), server.dial) // other sessions may be waiting for it too
}

func (server *playwrightServer) dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(server.disk, "server"))
}
