package hostinfo

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// cgroupFiles names the memory controller's files in one version of cgroups.
type cgroupFiles struct {
	mount, limit, usage string
	cache, busyCache    []string // fields of memory.stat
}

var (
	cgroupV1 = cgroupFiles{
		"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
		[]string{"total_active_file", "total_inactive_file"}, []string{"total_mapped_file", "total_dirty", "total_writeback"},
	}
	cgroupV2 = cgroupFiles{
		"sys/fs/cgroup", "memory.max", "memory.current",
		[]string{"active_file", "inactive_file"}, []string{"file_mapped", "file_dirty", "file_writeback"},
	}
)

func readMemory(root fs.FS) Memory {
	meminfo := read(root, "proc/meminfo")
	memory := Memory{Limit: field(meminfo, "MemTotal:") << 10, Available: field(meminfo, "MemAvailable:") << 10}
	files := cgroupV2
	group, isV1 := ownCgroup(read(root, "proc/self/cgroup"), "memory")
	if isV1 {
		files = cgroupV1
	}
	// Any ancestor may set a limit. A container often has only the mount's root, which is then its own group.
	for ; ; group = path.Dir(group) {
		dir := path.Join(files.mount, group)
		if limit := number(read(root, path.Join(dir, files.limit))); limit > 0 {
			usage := number(read(root, path.Join(dir, files.usage)))
			usage -= min(usage, files.reclaimable(read(root, path.Join(dir, "memory.stat"))))
			memory.Limit = min(memory.Limit, limit)
			memory.Available = min(memory.Available, limit-min(usage, limit-1))
		}
		if group == "/" {
			return memory
		}
	}
}

// reclaimable is the cache that the kernel can drop at once. Chrome keeps its shared memory in mapped files.
func (f cgroupFiles) reclaimable(stat string) uint64 {
	sum := func(names []string) (bytes uint64) {
		for _, name := range names {
			bytes += field(stat, name)
		}
		return bytes
	}
	cache := sum(f.cache)
	return cache - min(cache, sum(f.busyCache))
}

// Cores is how many cores this process may keep busy, which a cgroup's quota can make a fraction.
func Cores() float64 { return min(float64(runtime.NumCPU()), readQuota(os.DirFS("/"))) }

func readQuota(root fs.FS) float64 {
	cores := math.Inf(1)
	group, isV1 := ownCgroup(read(root, "proc/self/cgroup"), "cpu")
	for ; ; group = path.Dir(group) {
		quota, period, _ := strings.Cut(read(root, path.Join(cgroupV2.mount, group, "cpu.max")), " ")
		if isV1 {
			dir := path.Join("sys/fs/cgroup/cpu", group)
			quota, period = read(root, dir+"/cpu.cfs_quota_us"), read(root, dir+"/cpu.cfs_period_us")
		}
		if number(quota) > 0 && number(period) > 0 {
			cores = min(cores, float64(number(quota))/float64(number(period)))
		}
		if group == "/" {
			return cores
		}
	}
}

// ownCgroup finds a controller in the lines of /proc/self/cgroup, which read "id:controllers:path".
func ownCgroup(text, controller string) (group string, isV1 bool) {
	group = "/"
	for line := range strings.Lines(text) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, name, _ := strings.Cut(rest, ":")
		if slices.Contains(strings.Split(controllers, ","), controller) {
			return path.Join("/", name), true
		}
		if controllers == "" {
			group = path.Join("/", name)
		}
	}
	return group, false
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
