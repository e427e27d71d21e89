package hostinfo

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// ReadMemory reads a few small files on each call.
func ReadMemory() Memory { return readMemory(os.DirFS("/")) }

// cgroupFiles names the memory controller's files in one version of cgroups.
type cgroupFiles struct{ mount, limit, usage, reclaimable string }

var (
	cgroupV1 = cgroupFiles{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"}
	cgroupV2 = cgroupFiles{"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"}
)

func readMemory(root fs.FS) Memory {
	meminfo := read(root, "proc/meminfo")
	memory := Memory{Limit: field(meminfo, "MemTotal:") << 10, Available: field(meminfo, "MemAvailable:") << 10}
	files, group := ownCgroup(read(root, "proc/self/cgroup"))
	// Any ancestor may set a limit. A container often has only the mount's root, which is then its own group.
	for ; ; group = path.Dir(group) {
		dir := path.Join(files.mount, group)
		if limit := number(read(root, path.Join(dir, files.limit))); limit > 0 {
			usage := number(read(root, path.Join(dir, files.usage)))
			usage -= min(usage, field(read(root, path.Join(dir, "memory.stat")), files.reclaimable))
			memory.Limit = min(memory.Limit, limit)
			memory.Available = min(memory.Available, limit-min(usage, limit-1))
		}
		if group == "/" {
			return memory
		}
	}
}

// ownCgroup finds the memory controller in the lines of /proc/self/cgroup, which read "id:controllers:path".
func ownCgroup(text string) (cgroupFiles, string) {
	group := "/"
	for line := range strings.Lines(text) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, name, _ := strings.Cut(rest, ":")
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			return cgroupV1, path.Join("/", name)
		}
		if controllers == "" {
			group = path.Join("/", name)
		}
	}
	return cgroupV2, group
}

// read returns nothing for a missing file: which ones exist depends on the kernel and the container.
func read(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name)
	return string(data)
}

// field returns the number that follows a word.
func field(text, word string) uint64 {
	words := strings.Fields(text)
	if i := slices.Index(words, word); i >= 0 && i+1 < len(words) {
		return number(words[i+1])
	}
	return 0
}

// number is 0 for anything else, such as the "max" of a cgroup without a limit.
func number(text string) uint64 {
	n, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	return n
}
