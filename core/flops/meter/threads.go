package meter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// tasks stays open, since opening it costs more than reading it.
var tasks struct {
	sync.Mutex
	open    bool
	fd      int
	entries [8192]byte
	names   []string
}

// Threads appends the ids of this process's OS threads.
func Threads(ids []int) ([]int, error) {
	tasks.Lock()
	defer tasks.Unlock()
	if err := readTasks(); err != nil {
		return ids, fmt.Errorf("cannot list the threads in /proc/self/task: %w", err)
	}
	for _, name := range tasks.names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// ThreadCount is the number of this process's OS threads, or 0 if it is unknown. It costs far less than listing them.
func ThreadCount() int {
	tasks.Lock()
	defer tasks.Unlock()
	var folder unix.Stat_t
	if openTasks() != nil || unix.Fstat(tasks.fd, &folder) != nil {
		return 0
	}
	return max(int(folder.Nlink)-2, 0) // a folder has a link for each folder in it, and two of its own
}

func openTasks() (err error) {
	if !tasks.open {
		tasks.fd, err = unix.Open("/proc/self/task", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		tasks.open = err == nil
	}
	return err
}

func readTasks() error {
	if err := openTasks(); err != nil {
		return err
	}
	if _, err := unix.Seek(tasks.fd, 0, unix.SEEK_SET); err != nil {
		return err
	}
	tasks.names = tasks.names[:0]
	for {
		n, err := unix.Getdents(tasks.fd, tasks.entries[:])
		if err != nil || n == 0 {
			return err
		}
		_, _, tasks.names = unix.ParseDirent(tasks.entries[:n], -1, tasks.names)
	}
}

// Alive tells whether a thread of this process still exists.
func Alive(thread int) bool {
	return unix.Tgkill(unix.Getpid(), thread, 0) == nil
}

// EveryThread joins one meter for each thread into one. Each must count its thread and those that it goes on to start.
//
// A thread born meanwhile may or may not have inherited a counter, so it can be neither added nor left out:
// the only safe course is to start again.
func EveryThread(open func(thread int) (Meter, error)) (Meter, error) {
	const attempts = 200
	for range attempts {
		before, err := Threads(nil)
		if err != nil {
			return nil, err
		}
		all, err := openEach(before, open)
		if err != nil {
			return nil, err
		}
		after, err := Threads(nil)
		if err == nil && !slices.ContainsFunc(after, func(id int) bool { return !slices.Contains(before, id) }) {
			return all, nil
		}
		all.Close()
	}
	return nil, errors.New("threads were starting faster than counters could be attached to them: " +
		"create the counter before the threads")
}

func openEach(threads []int, open func(thread int) (Meter, error)) (Joined, error) {
	var all Joined
	for _, thread := range threads {
		one, err := open(thread)
		switch {
		case err == nil:
			all = append(all, one)
		case !errors.Is(err, unix.ESRCH) && Alive(thread):
			all.Close()
			return nil, err
		}
	}
	return all, nil
}

// Joined reads several meters as one.
type Joined []Meter

// Read implements Meter.
func (j Joined) Read(samples []Sample) (_ []Sample, err error) {
	for _, one := range j {
		if samples, err = one.Read(samples); err != nil {
			break
		}
	}
	return samples, err
}

// Close implements Meter.
func (j Joined) Close() {
	for _, one := range j {
		one.Close()
	}
}
