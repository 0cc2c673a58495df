package group

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"rankwise/core/fault"
)

// Poll returns an error once local work should stop, because this rank or
// another was interrupted. Any worker of Parallel may call it with its own
// number; outside Parallel, pass 0. It costs a reading of the clock.
func (g *Group) Poll(worker int) error {
	if err := g.stopped.Load(); err != nil {
		return err
	}
	if worker != 0 {
		return nil
	}
	t := Now()
	if t-g.asked < askEvery {
		return nil
	}
	err := g.askCaller(t)
	if err == nil && g.size > 1 && g.Err() == nil {
		g.post.listen()
		err = g.heedRetirement()
	}
	if err != nil {
		g.giveUpTransfers(err)
	}
	return err
}

// Parallel runs tasks 0 to tasks-1, handed out in order to at most workers
// goroutines, of which the caller is worker 0. After an error no task begins,
// and the error of the lowest task is returned. A panic is an error too.
func (g *Group) Parallel(workers, tasks int, run func(worker, task int) error) error {
	var (
		next    atomic.Int64
		mutex   sync.Mutex
		failure error
		failed  = tasks
	)
	work := func(worker int) {
		for task := int(next.Add(1) - 1); task < tasks; task = int(next.Add(1) - 1) {
			err := g.Poll(worker)
			if err == nil {
				err = fault.Guard(func() error { return run(worker, task) })
			}
			if err != nil {
				next.Store(int64(tasks))
				mutex.Lock()
				if task < failed {
					failed, failure = task, err
				}
				mutex.Unlock()
			}
		}
	}
	if workers = min(workers, tasks); workers <= 1 {
		work(0)
	} else {
		allowThreads(workers)
		g.runWorkers(workers, work)
	}
	if err := g.stopped.Load(); err != nil {
		return err
	}
	return failure
}

func (g *Group) runWorkers(workers int, work func(worker int)) {
	done := make(chan struct{}, workers)
	for worker := 1; worker < workers; worker++ {
		go func() {
			work(worker)
			done <- struct{}{}
		}()
	}
	work(0)
	tick := time.NewTicker(askEvery)
	defer tick.Stop()
	for running := workers - 1; running > 0; {
		select {
		case <-done:
			running--
		case <-tick.C:
			_ = g.Poll(0) // the workers, and Parallel, find the error in g.stopped
		}
	}
}

// allowThreads undoes as much of Node.LimitRuntime as n busy threads need.
func allowThreads(n int) {
	if n = min(n, runtime.NumCPU()); n > runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(n)
	}
}
