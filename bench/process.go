package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/internal/testkit/relay"
)

// child is a program that the benchmark talks to by lines.
type child struct {
	cmd   *exec.Cmd
	in    io.WriteCloser
	lines chan string
}

const patience = 10 * time.Minute

func (b *bench) start(env []string, command ...string) (*child, error) {
	ctx, cancel := context.WithCancel(b.ctx)
	c := &child{cmd: exec.CommandContext(ctx, command[0], command[1:]...), lines: make(chan string, 64)}
	b.onStop(func() {
		cancel()
		_ = c.cmd.Wait() // it was told to end
	})
	c.cmd.Env = append(append(os.Environ(), "BENCH_BROWSER="+b.launcher.String()), env...)
	c.cmd.Cancel = func() error { return c.cmd.Process.Signal(syscall.SIGTERM) }
	c.cmd.WaitDelay = time.Minute
	out, err := c.cmd.StdoutPipe()
	if err == nil {
		c.cmd.Stderr = c.cmd.Stdout
		c.in, err = c.cmd.StdinPipe()
	}
	if err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	go c.read(out)
	return c, nil
}

// read keeps the newest lines, so that a program that logs much never waits.
func (c *child) read(out io.Reader) {
	defer close(c.lines)
	for scanner := bufio.NewScanner(out); scanner.Scan(); c.lines <- scanner.Text() {
		if len(c.lines) == cap(c.lines) {
			select {
			case <-c.lines:
			default:
			}
		}
	}
}

// await returns the first group of the next line that matches.
func (c *child) await(pattern string) (string, error) {
	wanted, late := regexp.MustCompile(pattern), time.After(patience)
	var said []string
	for {
		select {
		case line, ok := <-c.lines:
			if !ok {
				return "", fmt.Errorf("%s ended:\n%s", c.cmd, strings.Join(said, "\n"))
			}
			if match := wanted.FindStringSubmatch(line); match != nil {
				return match[1], nil
			}
			said = append(said, line)
		case <-late:
			return "", fmt.Errorf("%s did not say %s:\n%s", c.cmd, pattern, strings.Join(said, "\n"))
		}
	}
}

// ask gives crew.js an order, and returns its answer.
func (c *child) ask(order ...any) (string, error) {
	if _, err := fmt.Fprintln(c.in, order...); err != nil {
		return "", err
	}
	return c.await(`^done ?(.*)`)
}

func (c *child) pid() int { return c.cmd.Process.Pid }

func (c *child) tree() []int { return tree(c.pid(), 0) }

// broker is a running broker.
type broker struct {
	*child
	address, httpAddress string
	ctl                  []string // the start of a brokerctl command for it
}

func (b *bench) startBroker() (*broker, error) {
	command := []string{
		filepath.Join(b.bin, "broker"), "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--state-dir", b.dir,
		"--max-leases", "256", "--drain-timeout", "0s",
	}
	if !b.anyBrowser {
		command = append(command, "--browser-path", b.launcher.String())
	}
	c, err := b.start(nil, append(command, b.brokerFlags...)...)
	if err != nil {
		return nil, err
	}
	addresses, err := c.await(`msg=listening grpc=(\S+ http=\S+)`)
	address, httpAddress, _ := strings.Cut(addresses, " http=")
	if err == nil {
		address, err = b.reach(address)
	}
	return &broker{c, address, httpAddress, []string{filepath.Join(b.bin, "brokerctl"), "--addr", address}}, err
}

// startCrew starts Playwright workers, under a prefix such as `brokerctl run --`, and waits until they are ready.
func (b *bench) startCrew(prefix []string, mode string, workers int, env ...string) (*child, error) {
	crew, err := b.start(env, append(slices.Clip(prefix), "node", "bench/crew.js", mode, strconv.Itoa(workers))...)
	if err == nil {
		_, err = crew.await(`^(ready)`)
	}
	return crew, err
}

// The commands of Playwright's launchServer: on its defaults, and with the broker's scheduling policy and V8 flags.
var (
	plainServer = []string{"node", "bench/server.js"}
	tunedServer = []string{"chrt", "--batch", "0", "node", "bench/server.js", attach.ForRecycling}
)

func (b *bench) startServer(command []string) (server *child, url string, err error) {
	if server, err = b.start(nil, command...); err != nil {
		return nil, "", err
	}
	rest, err := server.await(`^ws://(\S+)`)
	address, path, _ := strings.Cut(rest, "/")
	if err == nil {
		address, err = b.reach(address)
	}
	return server, "ws://" + address + "/" + path, err
}

// reach is the address by which workers get to a host's.
func (b *bench) reach(address string) (string, error) {
	if b.roundTripTime == 0 {
		return address, nil
	}
	way, err := relay.Listen(address)
	if err != nil {
		return "", err
	}
	b.onStop(way.Close)
	way.Delay(b.roundTripTime)
	return way.Addr, nil
}
