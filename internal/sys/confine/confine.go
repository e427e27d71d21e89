// Package confine runs a command that the kernel keeps to some files and sockets, with Landlock. A process can only
// confine itself, so the command is started through this program, whose main function must call Main first.
package confine

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Policy says what a command may open. A path covers all that is below it, and need not exist.
type Policy struct {
	Read  []string // and run
	Write []string // and read
	// Private paths are cut out of the others. What is made beside one of them later cannot be opened either.
	Private []string
	// Sockets are the only paths at which it may connect to a Unix socket that it has not made itself.
	Sockets []string
	// Ports, unless there are none, are the only ones to which it may open TCP connections, at any address.
	Ports []uint16
	// NoLinks keeps it from making symbolic links, which another process might follow.
	NoLinks bool
}

// Guard is one thing that the kernel can keep a command from.
type Guard string

// The guards.
const (
	Files           Guard = "files"
	TCP             Guard = "TCP"
	Signals         Guard = "signals"
	AbstractSockets Guard = "abstract sockets"
	UnixSockets     Guard = "Unix sockets"
)

// AllGuards lists them in the order in which Linux has gained them.
var AllGuards = []Guard{Files, TCP, Signals, AbstractSockets, UnixSockets}

const helperName = "broker-confine"

// Apply changes a command that has not started.
func (p Policy) Apply(cmd *exec.Cmd) {
	policy, _ := json.Marshal(p) // strings cannot fail
	cmd.Args = append([]string{helperName, string(policy), cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/proc/self/exe"
}

// Main returns only if this process was not started by Apply.
func Main() {
	if os.Args[0] != helperName || len(os.Args) < 3 {
		return
	}
	var policy Policy
	err := json.Unmarshal([]byte(os.Args[1]), &policy)
	if err == nil {
		err = policy.exec(os.Args[2:])
	}
	fmt.Fprintln(os.Stderr, "cannot run it confined:", err)
	os.Exit(1)
}

// Resolve follows the links of as much of a path as exists.
func Resolve(path string) string {
	path, _ = filepath.Abs(path) // it fails only without a working folder
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolve(parent), filepath.Base(path))
	}
	return path
}

// Within reports whether a path is a folder or lies in it. Both are resolved.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// without lists what covers the paths, but none of the private ones. Landlock has no rule that denies.
func without(paths, private []string) (covering []string) {
	for _, path := range paths {
		switch {
		case slices.Contains(private, path):
		case slices.ContainsFunc(private, func(secret string) bool { return Within(secret, path) }):
			covering = append(covering, without(children(path), private)...)
		default:
			covering = append(covering, path)
		}
	}
	return covering
}

// children leaves out links, which the kernel judges by where they lead.
func children(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // what this user cannot list, the command does without
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Allowed lists the resolved paths that the policy lets a command read, and those that it may write too.
func (p Policy) Allowed() (read, write []string) {
	resolve := func(paths []string) (resolved []string) {
		for _, path := range paths {
			resolved = append(resolved, Resolve(path))
		}
		return resolved
	}
	private := resolve(p.Private)
	return without(resolve(p.Read), private), without(resolve(p.Write), private)
}
