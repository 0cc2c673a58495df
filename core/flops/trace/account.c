#define _GNU_SOURCE
#include "trace.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

__thread trace_account *trace_own __attribute__((tls_model("initial-exec")));
__thread int trace_in_product __attribute__((tls_model("initial-exec")));

trace_account *trace_accounts;
static pthread_key_t at_thread_exit;

static void close_account(void *account) {
    trace_own = NULL;
    __atomic_store_n(&((trace_account *)account)->thread, 0, __ATOMIC_RELEASE);
}

__attribute__((constructor)) static void watch_threads(void) { pthread_key_create(&at_thread_exit, close_account); }

static trace_account *first_account(void) { return __atomic_load_n(&trace_accounts, __ATOMIC_ACQUIRE); }

static trace_account *claim_account(int thread) {
    for (trace_account *account = first_account(); account; account = account->next)
        if (__sync_bool_compare_and_swap(&account->thread, 0, thread))
            return account;
    trace_account *account = aligned_alloc(_Alignof(trace_account), sizeof *account);
    if (!account)
        return NULL;
    *account = (trace_account){.thread = thread};
    do
        account->next = first_account();
    while (!__sync_bool_compare_and_swap(&trace_accounts, account->next, account));
    return account;
}

trace_account *trace_open_account(void) {
    static trace_account discarded; /* without memory, the call must still run */
    trace_account *account = claim_account((int)syscall(SYS_gettid));
    if (!account)
        return &discarded;
    account->checked_wall = 0; /* that was another thread's clock */
    pthread_setspecific(at_thread_exit, account);
    return trace_own = account;
}

/* One for all threads, since checks take turns. */
static trace_account diverted, *before_diversion;

uint64_t trace_divert(int on) {
    if (on && trace_own != &diverted) {
        before_diversion = trace_own;
        trace_own = &diverted;
    } else if (!on && trace_own == &diverted) {
        trace_own = before_diversion;
    }
    return __atomic_exchange_n(&diverted.counts.flops, 0, __ATOMIC_RELAXED);
}

/* ---- time ---- */

enum {
    LONGEST_PERIOD = 1 << 22, /* about a millisecond */
    FEWEST_SAMPLES = 8,
    TINY_WORK = 64,
    THREADED_WORK = 1 << 14,
    CHECK_CPU_NS = 200000, /* a CPU clock takes a system call of up to a microsecond, and the wall clock does not */
};

static int64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

void trace_restart_sampling(void) {
    for (trace_account *account = first_account(); account; account = account->next) {
        TRACE_STORE(account->work, 0);
        TRACE_STORE(account->period, 0);
        TRACE_STORE(account->next_sample, TRACE_LOAD(account->counts.flops));
    }
}

/* From half a period to one and a half, so that samples do not fall in step with the program's loop. */
static int64_t next_gap(trace_account *account, int64_t period) {
    account->random = account->random * 6364136223846793005u + 1442695040888963407u;
    return period / 2 + 1 + (int64_t)((account->random >> 33) % (uint64_t)(period + 1));
}

/* Large calls are all timed, and of the others one in each period of work, which stands for that period. The period
 * grows with the work done, so that a short run has samples too. Returns the work that this call stands for. */
static int64_t plan_next_sample(trace_account *account, int64_t work) {
    uint64_t total = TRACE_LOAD(account->counts.flops);
    int64_t period = TRACE_LOAD(account->period), left = (int64_t)(TRACE_LOAD(account->next_sample) - total);
    int64_t next_period = TRACE_LOAD(account->work) / FEWEST_SAMPLES, stands_for = 0;
    next_period = next_period < period ? period : next_period < LONGEST_PERIOD ? next_period : LONGEST_PERIOD;
    if (left < -work) /* a restart from another thread has crossed this one's counts */
        left = -work;
    if (work >= 2 * period) {
        stands_for = work;
        left = next_period > period ? next_gap(account, next_period) : left + work;
    }
    for (; left < 0; left += next_gap(account, next_period))
        stands_for += period;
    if (next_period < LONGEST_PERIOD)
        TRACE_ADD(account->work, stands_for);
    TRACE_STORE(account->period, next_period);
    TRACE_STORE(account->next_sample, total + (uint64_t)left);
    return stands_for;
}

/* Returns for how long the thread has not been running since the last check. */
static int64_t check_cpu_clock(trace_account *account, int64_t wall) {
    int64_t cpu = now(CLOCK_THREAD_CPUTIME_ID), away = (wall - account->checked_wall) - (cpu - account->checked_cpu);
    account->checked_wall = wall;
    account->checked_cpu = cpu;
    return away > 0 ? away : 0;
}

static int timing_workers; /* one call at a time, since each sees the time of all the other threads */

void trace_begin_sample(trace_sample *sample, trace_account *account, int64_t work, int may_use_workers) {
    sample->work = work;
    sample->scale = (double)plan_next_sample(account, work) / (double)(work > 0 ? work : 1);
    sample->with_workers =
        may_use_workers && work >= THREADED_WORK && !__atomic_exchange_n(&timing_workers, 1, __ATOMIC_ACQUIRE);
    int64_t wall = now(CLOCK_MONOTONIC);
    if (wall - account->checked_wall > CHECK_CPU_NS)
        check_cpu_clock(account, wall);
    if (sample->with_workers)
        sample->process = now(CLOCK_PROCESS_CPUTIME_ID);
    wall = now(CLOCK_MONOTONIC);
    sample->wall = now(CLOCK_MONOTONIC);
    sample->clock_cost = sample->wall - wall;
}

void trace_end_sample(const trace_sample *sample, trace_account *account) {
    int64_t wall = now(CLOCK_MONOTONIC), used = wall - sample->wall - sample->clock_cost;
    if (used > CHECK_CPU_NS) /* the thread may have been preempted, or have slept while BLAS workers ran */
        used -= check_cpu_clock(account, wall);
    /* A tiny call runs several times slower when it is timed than among its like, which must not inflate coverage. */
    if (sample->work < TINY_WORK && used > sample->work + 4)
        used = sample->work + 4;
    if (used < 0)
        used = 0;
    TRACE_ADD(account->counts.own_ns, (uint64_t)((double)used * sample->scale));
    if (sample->with_workers) {
        int64_t others = now(CLOCK_PROCESS_CPUTIME_ID) - sample->process - used;
        __atomic_store_n(&timing_workers, 0, __ATOMIC_RELEASE);
        if (others > 0)
            TRACE_ADD(account->counts.workers_ns, (uint64_t)((double)others * sample->scale));
    }
}
