//go:build deploy

package deploy

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// seccompRule is a rule of a profile that allows by default. The calls that match it fail.
type seccompRule struct {
	Action   string
	Names    []string
	ErrnoRet uint32
	Args     []struct {
		Op                     string
		Index, Value, ValueTwo uint32
	}
}

// seccompFilter compiles the pod's profile. deploy/seccomp stands for the kubelet's folder of profiles, and a profile
// that forbids only namespaces stands for the runtime's default.
func seccompFilter(t *testing.T, spec podSpec) []byte {
	var profile struct{ Syscalls []seccompRule }
	switch chosen := spec.SecurityContext.SeccompProfile; chosen.Type {
	case "Localhost":
		h.Check(t, json.Unmarshal([]byte(read(t, h.Path(t, "deploy/seccomp", chosen.LocalhostProfile))), &profile))
	case "RuntimeDefault":
		h.Check(t, json.Unmarshal([]byte(read(t, "testdata/no-namespaces.json")), &profile))
	}
	var program []bpf.Instruction
	macros, err := exec.Command("cc", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "/dev/null").Output()
	h.Check(t, err)
	for _, rule := range profile.Syscalls {
		for _, name := range rule.Names {
			// Runtimes also pass over a call that this architecture lacks.
			if match := regexp.MustCompile(`#define __NR_` + name + ` (\d+)`).FindSubmatch(macros); match != nil {
				number, _ := strconv.Atoi(string(match[1]))
				program = append(program, rule.compile(t, uint32(number))...)
			}
		}
	}
	raw, err := bpf.Assemble(append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}))
	h.Check(t, err)
	filter, err := binary.Append(nil, binary.NativeEndian, raw)
	h.Check(t, err)
	return filter
}

// compile reads struct seccomp_data: the call's number at 0, and arguments of 8 bytes from 16.
func (r seccompRule) compile(t *testing.T, number uint32) []bpf.Instruction {
	h.Equal(t, "a rule's action", r.Action, "SCMP_ACT_ERRNO")
	program := []bpf.Instruction{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | cmp.Or(r.ErrnoRet, uint32(unix.EPERM))}}
	require := func(offset, mask, value uint32) {
		program = append([]bpf.Instruction{
			bpf.LoadAbsolute{Off: offset, Size: 4},
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: mask},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(program))},
		}, program...)
	}
	for _, arg := range r.Args {
		h.Equal(t, "a rule's comparison", arg.Op, "SCMP_CMP_MASKED_EQ")
		require(16+8*arg.Index, arg.Value, arg.ValueTwo)
	}
	require(0, ^uint32(0), number)
	return program
}
