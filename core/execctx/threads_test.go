package execctx

import (
	"slices"
	"testing"
	"testing/fstest"
)

func cpus(from, to int) (mask []int) {
	for cpu := from; cpu < to; cpu++ {
		mask = append(mask, cpu)
	}
	return mask
}

func TestThreadsOfAProcessAloneWith16CPUs(t *testing.T) {
	for _, c := range []struct {
		nthread     int64
		omp         OpenMP
		quota, want int
	}{
		{nthread: 0, want: 16},
		{nthread: -1, want: 16},
		{nthread: 4, want: 4},
		{nthread: 64, want: 64},
		{nthread: 0, omp: OpenMP{NumThreads: "2"}, want: 2},
		{nthread: 8, omp: OpenMP{NumThreads: "2"}, want: 8},
		{nthread: 0, omp: OpenMP{NumThreads: "32"}, want: 16},
		{nthread: 0, omp: OpenMP{NumThreads: " 6, 2"}, want: 6},
		{nthread: 0, omp: OpenMP{NumThreads: "all", ThreadLimit: "-2"}, want: 16},
		{nthread: 8, omp: OpenMP{ThreadLimit: "3"}, want: 3},
		{nthread: 0, omp: OpenMP{ThreadLimit: "3"}, want: 3},
		{nthread: 0, quota: 3, want: 3},
		{nthread: 8, quota: 3, want: 3},
		{nthread: 0, quota: 100, want: 16},
	} {
		if got := (Context{NThread: c.nthread, Quota: c.quota}).Threads(cpus(0, 16), c.omp, Place{}); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestRanksDivideTheCPUsTheyShare(t *testing.T) {
	all := func(ranks, n int) [][]int { return slices.Repeat([][]int{cpus(0, n)}, ranks) }
	for _, c := range []struct {
		name      string
		masks     [][]int
		context   Context
		omp       OpenMP
		inProcess int
		want      []int
	}{
		{name: "unbound", masks: all(3, 16), want: []int{5, 5, 5}},
		{name: "sixths", masks: all(6, 12), want: []int{2, 2, 2, 2, 2, 2}},
		{name: "more ranks than CPUs", masks: all(3, 2), want: []int{1, 1, 1}},
		{name: "bound apart", masks: [][]int{cpus(0, 4), cpus(4, 16)}, want: []int{4, 12}},
		{name: "bound to sockets", masks: [][]int{cpus(0, 8), cpus(8, 16), cpus(0, 8)}, want: []int{4, 8, 4}},
		{name: "overlapping", masks: [][]int{cpus(0, 16), cpus(0, 4)}, want: []int{14, 2}},
		{name: "one quota", masks: all(2, 16), context: Context{Quota: 6}, want: []int{3, 3}},
		{name: "explicit", masks: all(2, 16), context: Context{NThread: 12}, want: []int{12, 12}},
		{name: "OpenMP is for each process", masks: all(2, 16), omp: OpenMP{NumThreads: "4"}, want: []int{4, 4}},
		{name: "threads of one process", masks: all(2, 16), omp: OpenMP{NumThreads: "4"}, inProcess: 2, want: []int{2, 2}},
		{name: "a thread on each CPU", masks: all(4, 4), inProcess: 4, want: []int{1, 1, 1, 1}},
	} {
		var got []int
		for rank, mask := range c.masks {
			got = append(got, c.context.Threads(mask, c.omp, Place{LocalRank: rank, CPUs: c.masks, InProcess: c.inProcess}))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestQuotaOnFixtureTrees(t *testing.T) {
	const (
		top       = "sys/fs/cgroup/"
		own       = "proc/self/cgroup"
		mounts    = "proc/self/mountinfo"
		v2Mount   = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
		setMount  = "31 24 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
		joinedDir = top + "cpu,cpuacct/"
	)
	type tree = map[string]string
	for _, c := range []struct {
		name  string
		files tree
		want  int
	}{
		{"no files", tree{}, 0},
		{"v2 rounds up", tree{top + "cpu.max": "250000 100000\n"}, 3},
		{"v2 half a CPU", tree{top + "cpu.max": "50000 100000\n"}, 1},
		{"v2 unlimited", tree{top + "cpu.max": "max 100000\n"}, 0},
		{"v2 garbled", tree{top + "cpu.max": "100000 0"}, 0},
		{"v2 unreadable", tree{top + "cpu.max/folder": ""}, 0},
		{"v1 rounds down", tree{top + "cpu/cpu.cfs_quota_us": "250000\n", top + "cpu/cpu.cfs_period_us": "100000\n"}, 2},
		{"v1 half a CPU", tree{top + "cpu/cpu.cfs_quota_us": "50000\n", top + "cpu/cpu.cfs_period_us": "100000\n"}, 1},
		{"v1 unlimited", tree{top + "cpu/cpu.cfs_quota_us": "-1\n", top + "cpu/cpu.cfs_period_us": "100000\n"}, 0},
		{"v1 without a period", tree{top + "cpu/cpu.cfs_quota_us": "250000\n"}, 0},
		{"v2 comes before v1", tree{
			top + "cpu.max": "max 100000", top + "cpu/cpu.cfs_quota_us": "200000", top + "cpu/cpu.cfs_period_us": "100000",
		}, 0},
		{"v2 own group", tree{
			own: "0::/jobs/7\n", mounts: v2Mount, top + "jobs/7/cpu.max": "400000 100000", top + "jobs/8/cpu.max": "100000 100000",
		}, 4},
		{"v2 parent in between", tree{
			own: "0::/a/b/c\n", mounts: v2Mount, top + "cpu.max": "800000 100000",
			top + "a/cpu.max": "200000 100000", top + "a/b/cpu.max": "max 100000", top + "a/b/c/cpu.max": "600000 100000",
		}, 2},
		{"v1 nested, beside an idle v2", tree{
			own: "4:cpuset:/other\n3:cpu,cpuacct:/slurm/job\n0::/user\n",
			mounts: setMount + "32 24 0:28 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n" +
				"33 24 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n",
			joinedDir + "slurm/cpu.cfs_quota_us": "500000", joinedDir + "slurm/cpu.cfs_period_us": "100000",
			joinedDir + "slurm/job/cpu.cfs_quota_us": "-1", joinedDir + "slurm/job/cpu.cfs_period_us": "100000",
		}, 5},
		{"a container that mounts its own subtree", tree{
			own: "0::/docker/abc/step\n", mounts: "30 24 0:26 /docker/abc /sys/fs/cgroup ro - cgroup2 cgroup rw\n",
			top + "cpu.max": "800000 100000", top + "step/cpu.max": "300000 100000",
		}, 3},
		{"a group outside the mount", tree{own: "0::/../elsewhere\n", mounts: v2Mount, top + "cpu.max": "200000 100000"}, 2},
	} {
		root := fstest.MapFS{}
		for name, text := range c.files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := Quota(root); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
