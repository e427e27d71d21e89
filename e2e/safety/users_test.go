//go:build linux

// Package safety_test checks that a broker with default settings lets no stranger in, and keeps an accident small.
package safety_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == withoutNetlink {
		panic(execWithoutNetlink(os.Args[2:]))
	}
	h.Main(m)
}

const stranger = "54321"

func needsRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can play another user")
	}
}

// asStranger runs a command as another user, who can reach the programs wherever they were built.
func asStranger(t *testing.T, c h.Command) *h.Process {
	c.Args = slices.Concat([]string{"--reuid", stranger, "--regid", stranger, "--clear-groups",
		"--inh-caps", "+dac_read_search", "--ambient-caps", "+dac_read_search", c.Path}, c.Args)
	c.Path, c.Env = "setpriv", append(c.Env, "HOME=/nonexistent")
	return c.Start(t)
}

func strangerGets(t *testing.T, url string) string {
	return asStranger(t, h.Command{Path: "node",
		Args: []string{"-e", `fetch(process.argv[1]).then(r => console.log(String(r.status)))`, url}}).Succeeds()
}

func TestABrokerWithoutTokensServesOnlyItsUser(t *testing.T) {
	needsRoot(t)
	t.Parallel()
	for name, listen := range map[string]string{"TCP": "", "Unix": h.UnixSocket(t)} {
		t.Run(name, func(t *testing.T) {
			b := h.BrokerOptions{Listen: listen}.Start(t)
			if listen != "" {
				h.Check(t, os.Chmod(strings.TrimPrefix(listen, "unix://"), 0o777))
			}
			lease := b.Lease(t, nil)
			for _, args := range []string{"leases", "status", "lease", "profile list", "evidence list", "revoke " + lease.ID(),
				"inspect " + lease.ID()} {
				asStranger(t, b.CtlCommand(strings.Fields(args)...)).Fails("only its own user", stranger, "--tokens-file")
			}
			for path, want := range map[string]string{
				"/healthz": "200", "/readyz": "200", "/metrics": "200", "/json/version": "401", "/ui/api/leases": "401",
			} {
				h.Equal(t, "a stranger's "+path, strangerGets(t, b.URL(path)), want)
			}
			h.Equal(t, "the lease's state", b.Listed(t, lease.ID()).GetState(), pb.LeaseState_LEASE_STATE_ACTIVE)
		})
	}
}

// withoutNetlink makes the test binary run a command that cannot ask the kernel about sockets, as on macOS or Windows.
const withoutNetlink = "without-netlink"

func execWithoutNetlink(command []string) error {
	const load, jumpIf, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K,
		unix.BPF_RET | unix.BPF_K
	const call, thirdArgument = 0, 32 // in struct seccomp_data
	filter := []unix.SockFilter{
		{Code: load, K: call}, {Code: jumpIf, K: unix.SYS_SOCKET, Jf: 3},
		{Code: load, K: thirdArgument}, {Code: jumpIf, K: unix.NETLINK_SOCK_DIAG, Jf: 1},
		{Code: give, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPROTONOSUPPORT)}, {Code: give, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0,
		uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return unix.Exec(command[0], command, os.Environ())
}

func TestAKeyStandsInWhereTheSystemDoesNotTellTheUser(t *testing.T) {
	t.Parallel()
	b := h.BrokerOptions{Under: []string{os.Args[0], withoutNetlink}}.Start(t)
	b.CtlEnv = []string{"XDG_STATE_HOME=", "HOME=" + h.TempDir(t)}
	b.Ctl(t, "leases").Fails("only its own user")

	b.CtlEnv = []string{"XDG_STATE_HOME=", "HOME=" + b.Options.Home}
	holder := b.CtlLease(t)
	h.Equal(t, "a script", holder.Connect().Open("about:blank").Eval("'ran'"), "ran")
	link := regexp.MustCompile(`http://\S+`).FindString(b.Ctl(t, "status").Succeeds())
	_, key, _ := strings.Cut(link, "?key=")
	h.Omits(t, "the log", b.Stderr(), key)

	browser := h.Dial(t, h.AttachedShell.Prepare(t).OwnerURL)
	page := browser.Open("about:blank")
	page.Call("Page.navigate", h.P{"url": link})
	page.AwaitTrue(fmt.Sprintf(`document.body.innerText.includes(%q) && !location.href.includes("key")`, holder.ID))
	browser.Open(b.URL("/")).AwaitTrue(`document.body.innerText.includes("brokerctl status")`)

	keys := h.Entries(filepath.Join(b.Options.Home, ".local/state/browserbroker/keys"))
	info, err := os.Stat(keys[0])
	h.Check(t, err)
	h.Equal(t, "the key's mode", info.Mode(), 0o600)
	b.Stop()
	h.Equal(t, "the keys after the broker", h.Entries(filepath.Dir(keys[0])), []string{})
}

func TestLeasesEndWithTheirToken(t *testing.T) {
	t.Parallel()
	file := h.NewTokensFile(t, "")
	stays := file.Add(t, "web", "--name", "stays", "--role", "operator")
	before, err := os.ReadFile(string(file))
	h.Check(t, err)
	goes := file.Add(t, "web", "--name", "goes")
	b := h.StartBroker(t, "--tokens-file", string(file))
	operator := b.As(t, stays)
	kept, lost := operator.Lease(t, nil), b.As(t, goes).Lease(t, &pb.LeaseOptions{Ttl: durationpb.New(time.Hour)})
	client := lost.Connect()

	h.Check(t, os.WriteFile(string(file), before, 0o600))
	client.AwaitClosed()
	operator.AwaitGone(t, lost.ID())
	_, err = h.TryDial(t, lost.Grant().GetCdpUrl())
	h.Refused(t, "its cdp_url", err, "revoked", "token")
	h.Equal(t, "the other token's lease", kept.Connect().Open("about:blank").Eval("'alive'"), "alive")
}
