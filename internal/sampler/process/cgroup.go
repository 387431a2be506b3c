package process

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// cgroup is the control group whose CPU quota binds the process, if any.
type cgroup struct {
	root  fs.FS
	dir   string
	quota float64 // in CPUs; 0 if there is none
}

// CPUs returns how many CPUs the process may use.
func CPUs() float64 {
	procs := float64(runtime.GOMAXPROCS(0))
	if quota := findCgroup().quota; quota > 0 {
		return min(quota, procs)
	}
	return procs
}

func findCgroup() cgroup {
	if runtime.GOOS != "linux" {
		return cgroup{}
	}
	return findCgroupIn(os.DirFS("/"))
}

// findCgroupIn returns the group with the lowest quota among the process's own
// and those above it. A container's mount may begin anywhere on that path.
func findCgroupIn(root fs.FS) cgroup {
	best := cgroup{root: root}
	membership, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(membership)) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 {
			continue
		}
		mount := "sys/fs/cgroup"
		if slices.Contains(strings.Split(parts[1], ","), "cpu") {
			mount += "/cpu"
		} else if parts[1] != "" {
			continue
		}
		for group := path.Clean("/" + parts[2]); ; group = path.Dir(group) {
			c := cgroup{root: root, dir: path.Join(mount, group)}
			if c.quota = c.readQuota(); c.quota > 0 && (best.quota == 0 || c.quota < best.quota) {
				best = c
			}
			if group == "/" {
				break
			}
		}
	}
	return best
}

func (c cgroup) fields(name string) []string {
	text, _ := fs.ReadFile(c.root, path.Join(c.dir, name))
	return strings.Fields(string(text))
}

func (c cgroup) readQuota() float64 {
	fields := c.fields("cpu.max")
	if len(fields) == 0 { // version 1
		fields = append(c.fields("cpu.cfs_quota_us"), c.fields("cpu.cfs_period_us")...)
	}
	if len(fields) != 2 {
		return 0
	}
	quota, _ := strconv.ParseInt(fields[0], 10, 64) // "max" and -1 mean none
	period, _ := strconv.ParseInt(fields[1], 10, 64)
	if quota <= 0 || period <= 0 {
		return 0
	}
	return float64(quota) / float64(period)
}

func (c cgroup) throttled() time.Duration {
	if c.quota == 0 {
		return 0
	}
	fields := c.fields("cpu.stat")
	for i := 1; i < len(fields); i += 2 {
		n, _ := strconv.ParseInt(fields[i], 10, 64)
		switch fields[i-1] {
		case "throttled_usec":
			return time.Duration(n) * time.Microsecond
		case "throttled_time": // version 1
			return time.Duration(n)
		}
	}
	return 0
}
