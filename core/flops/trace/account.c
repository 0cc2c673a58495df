#define _GNU_SOURCE
#include "trace.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

__thread trace_account *trace_own __attribute__((tls_model("initial-exec")));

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
    LONGEST_PERIOD = 1 << 21, /* half a millisecond or more, of which a sample takes about a microsecond */
    FEWEST_SAMPLES = 16,
    TINY_WORK = 64,
    THREADED_WORK = 1024,
    MAYBE_PREEMPTED_NS = 20000,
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
        TRACE_STORE(account->countdown, 0);
    }
}

/* From half a period to one and a half, so that samples do not fall in step with the program's loop. */
static int64_t next_gap(trace_account *account, int64_t period) {
    account->random = account->random * 6364136223846793005u + 1442695040888963407u;
    return period / 2 + 1 + (int64_t)((account->random >> 33) % (uint64_t)(period + 1));
}

static int timing_workers; /* one call at a time, since each sees the time of all the other threads */

/* Reading a CPU clock costs as much as adding a thousand numbers. So large calls are all timed, and of the others one
 * in each period of work, which stands for that period. The period grows with the work done, so that a short run has
 * samples too. */
void trace_begin_sample(trace_sample *sample, trace_account *account, int64_t work, int may_use_workers) {
    int64_t period = TRACE_LOAD(account->period), countdown = TRACE_LOAD(account->countdown), stands_for = 0;
    int64_t next_period = TRACE_LOAD(account->work) / FEWEST_SAMPLES;
    if (next_period > LONGEST_PERIOD)
        next_period = LONGEST_PERIOD;
    if (work >= 2 * period) {
        stands_for = work;
        countdown = next_period > period ? next_gap(account, next_period) : countdown + work;
    } else {
        for (; countdown <= 0; countdown += next_gap(account, next_period > period ? next_period : period))
            stands_for += period;
    }
    if (next_period < LONGEST_PERIOD)
        TRACE_ADD(account->work, stands_for);
    if (next_period > period)
        TRACE_STORE(account->period, next_period);
    TRACE_STORE(account->countdown, countdown);

    sample->work = work;
    sample->scale = (double)stands_for / (double)work;
    sample->with_workers =
        may_use_workers && work >= THREADED_WORK && !__atomic_exchange_n(&timing_workers, 1, __ATOMIC_ACQUIRE);
    sample->thread = now(CLOCK_THREAD_CPUTIME_ID);
    if (sample->with_workers)
        sample->process = now(CLOCK_PROCESS_CPUTIME_ID);
    int64_t before = now(CLOCK_MONOTONIC);
    sample->wall = now(CLOCK_MONOTONIC);
    sample->clock_cost = sample->wall - before;
}

void trace_end_sample(const trace_sample *sample, trace_account *account) {
    int64_t used = now(CLOCK_MONOTONIC) - sample->wall - sample->clock_cost, all = 0;
    if (sample->with_workers) {
        all = now(CLOCK_PROCESS_CPUTIME_ID) - sample->process;
        __atomic_store_n(&timing_workers, 0, __ATOMIC_RELEASE);
    }
    if (sample->with_workers || used > MAYBE_PREEMPTED_NS) {
        int64_t own = now(CLOCK_THREAD_CPUTIME_ID) - sample->thread;
        used = own < used ? own : used;
        if (all > own)
            TRACE_ADD(account->counts.workers_ns, (uint64_t)((double)(all - own) * sample->scale));
    }
    /* A tiny call runs several times slower after a system call than among its like, which must not inflate coverage. */
    if (sample->work < TINY_WORK && used > sample->work)
        used = sample->work;
    if (used > 0)
        TRACE_ADD(account->counts.own_ns, (uint64_t)((double)used * sample->scale));
}
