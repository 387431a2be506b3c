package process

import (
	"testing"
	"testing/fstest"
	"time"
)

func files(pairs ...string) fstest.MapFS {
	root := fstest.MapFS{}
	for i := 0; i < len(pairs); i += 2 {
		root[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1])}
	}
	return root
}

func TestCgroupWithTheLowestQuotaBinds(t *testing.T) {
	for name, c := range map[string]struct {
		root      fstest.MapFS
		quota     float64
		throttled time.Duration
	}{
		"none":      {files(), 0, 0},
		"unlimited": {files("proc/self/cgroup", "0::/\n", "sys/fs/cgroup/cpu.max", "max 100000\n"), 0, 0},
		"version 2, limited above": {files("proc/self/cgroup", "0::/pod/app\n",
			"sys/fs/cgroup/pod/app/cpu.max", "200000 100000\n", "sys/fs/cgroup/pod/cpu.max", "50000 100000\n",
			"sys/fs/cgroup/pod/cpu.stat", "nr_throttled 3\nthrottled_usec 1500\n"), 0.5, 1500 * time.Microsecond},
		"version 1, in a container": {files("proc/self/cgroup", "3:cpuset:/x\n2:cpu,cpuacct:/docker/abc\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n",
			"sys/fs/cgroup/cpu/cpu.stat", "throttled_time 7000\n"), 1.5, 7 * time.Microsecond},
	} {
		if got := findCgroupIn(c.root); got.quota != c.quota || got.throttled() != c.throttled {
			t.Errorf("%s: quota %v, throttled %v", name, got.quota, got.throttled())
		}
	}
}

func FuzzCgroup(f *testing.F) {
	f.Add("0::/a\n", "5 10", "throttled_usec 1")
	f.Fuzz(func(t *testing.T, membership, limit, stat string) {
		c := findCgroupIn(files("proc/self/cgroup", membership, "sys/fs/cgroup/cpu.max", limit, "sys/fs/cgroup/cpu.stat", stat))
		if throttled := c.throttled(); c.quota < 0 || c.quota == 0 && throttled != 0 {
			t.Errorf("quota %v, throttled %v", c.quota, throttled)
		}
	})
}
