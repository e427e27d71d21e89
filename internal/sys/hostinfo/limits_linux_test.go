package hostinfo

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestReadMemory(t *testing.T) {
	const meminfo = "MemTotal:  1000 kB\nMemFree:  10 kB\nMemAvailable:  600 kB\n"
	host := Memory{Limit: 1000 << 10, Available: 600 << 10}
	for name, test := range map[string]struct {
		files map[string]string
		want  Memory
	}{
		"no cgroups": {nil, host},
		"no limit":   {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, host},
		"container, with page cache to give back": {map[string]string{
			"proc/self/cgroup":             "0::/\n",
			"sys/fs/cgroup/memory.max":     "5000\n",
			"sys/fs/cgroup/memory.current": "4000\n",
			"sys/fs/cgroup/memory.stat":    "active_file 1000\ninactive_file 1500\nfile_mapped 600\nfile_dirty 100\n",
		}, Memory{5000, 2800}},
		"a tighter parent, over its limit": {map[string]string{
			"proc/self/cgroup":               "0::/a/b\n",
			"sys/fs/cgroup/a/b/memory.max":   "9000\n",
			"sys/fs/cgroup/a/memory.max":     "5000\n",
			"sys/fs/cgroup/a/memory.current": "5001\n",
		}, Memory{5000, 1}},
		"version 1, mounted at the container's own group": {map[string]string{
			"proc/self/cgroup":                           "0::/\n5:cpu,memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "4000\n",
			"sys/fs/cgroup/memory/memory.stat":           "inactive_file 1\ntotal_inactive_file 1000\n",
		}, Memory{5000, 2000}},
		"version 1, no limit": {map[string]string{
			"proc/self/cgroup":                           "5:memory:/\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
		}, host},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte(meminfo)}}
		for path, text := range test.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := readMemory(root); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestThisHost(t *testing.T) {
	if m := ReadMemory(); m.Available == 0 || m.Available > m.Limit || DescriptorLimit() < 20 {
		t.Errorf("%+v, and %d descriptors", m, DescriptorLimit())
	}
}

func TestReadQuota(t *testing.T) {
	for want, files := range map[float64]map[string]string{
		math.Inf(1): {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "max 100000\n"},
		1.5: {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/cpu.max": "150000 100000\n",
			"sys/fs/cgroup/a/b/cpu.max": "4 1\n"},
		2: {
			"proc/self/cgroup":                    "2:cpu,cpuacct:/\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us":  "200000\n",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
		},
	} {
		root := fstest.MapFS{}
		for path, text := range files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := readQuota(root); got != want {
			t.Errorf("got %v cores, want %v", got, want)
		}
	}
}
