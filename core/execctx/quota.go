package execctx

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Quota is the number of CPUs that this process's control groups allow, or 0 for no limit. root is the file system
// from "/". The tightest quota between the process's own group and the top of the mount counts.
func Quota(root fs.FS) int {
	if quota, inUse := unified.tightest(root); inUse {
		return quota
	}
	quota, _ := legacy.tightest(root)
	return quota
}

// hierarchy is one version of the control group tree.
type hierarchy struct {
	fileSystem string
	controller string // as /proc/self/cgroup names it
	usualMount string
	// quota reads one group's limit, and tells whether the group has a CPU controller at all.
	quota func(root fs.FS, dir string) (cpus int, present bool)
}

var (
	unified = hierarchy{"cgroup2", "", "/sys/fs/cgroup", unifiedQuota}
	legacy  = hierarchy{"cgroup", "cpu", "/sys/fs/cgroup/cpu", legacyQuota}
)

func unifiedQuota(root fs.FS, dir string) (int, bool) {
	text := readText(root, dir, "cpu.max")
	var quota, period int
	if _, err := fmt.Sscan(text, &quota, &period); err != nil || quota <= 0 || period <= 0 {
		return 0, text != ""
	}
	return (quota + period - 1) / period, true
}

func legacyQuota(root fs.FS, dir string) (int, bool) {
	text := readText(root, dir, "cpu.cfs_quota_us") + " " + readText(root, dir, "cpu.cfs_period_us")
	var quota, period int
	if _, err := fmt.Sscan(text, &quota, &period); err != nil || quota <= 0 || period <= 0 {
		return 0, err == nil
	}
	return max(quota/period, 1), true
}

func (h hierarchy) tightest(root fs.FS) (tightest int, inUse bool) {
	mount, group := h.locate(root)
	for ; ; group = path.Dir(group) {
		cpus, present := h.quota(root, path.Join(mount, group))
		inUse = inUse || present
		if cpus > 0 && (tightest == 0 || cpus < tightest) {
			tightest = cpus
		}
		if group == "/" {
			return tightest, inUse
		}
	}
}

// locate returns where the hierarchy is mounted, and the process's group as an absolute path within that mount.
// The two differ from the obvious in a container, whose mount shows only a subtree of the host's groups.
func (h hierarchy) locate(root fs.FS) (mount, group string) {
	own := h.ownGroup(root)
	for line := range strings.Lines(readText(root, "/proc/self", "mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		where, what := strings.Fields(before), strings.Fields(after)
		if len(where) < 5 || len(what) < 3 || what[0] != h.fileSystem {
			continue
		}
		if h.controller != "" && !listHas(what[2], h.controller) {
			continue
		}
		subtree := strings.TrimSuffix(where[3], "/") + "/"
		if below, inside := strings.CutPrefix(own+"/", subtree); inside {
			return where[4], path.Join("/", below)
		}
	}
	return h.usualMount, path.Join("/", own)
}

func (h hierarchy) ownGroup(root fs.FS) string {
	for line := range strings.Lines(readText(root, "/proc/self", "cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && listHas(fields[1], h.controller) {
			return fields[2]
		}
	}
	return "/"
}

func listHas(list, item string) bool {
	return slices.Contains(strings.Split(list, ","), item)
}

// readText returns a file's text, or nothing if it is missing or unreadable: such a file sets no limit.
func readText(root fs.FS, dir, name string) string {
	text, _ := fs.ReadFile(root, strings.TrimPrefix(path.Join(dir, name), "/"))
	return strings.TrimSpace(string(text))
}
