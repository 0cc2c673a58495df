/* The part of tracing that runs inside NumPy's calls. It never enters Go or Python, and takes no lock. */
#ifndef TRACE_H
#define TRACE_H

#define TRACE_ROUTINES 1024
#define TRACE_ROUTINE_SHIFT 6 /* log2 of sizeof(trace_routine) */
#define TRACE_THUNK_SIZE 48

#ifndef __ASSEMBLER__
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* ---- account.c: what each thread has counted ---- */

typedef struct {
    uint64_t flops;
    uint64_t estimated;  /* the part of flops that has no exact formula */
    uint64_t own_ns;     /* CPU time of the calling thread in counted calls */
    uint64_t workers_ns; /* and of all other threads, while it was in BLAS */
} trace_counts;

/* Only its thread writes the counts. An account outlives the thread and passes to a later one, so that the sum over
 * all accounts never shrinks. */
typedef struct trace_account {
    trace_counts counts;
    uint64_t next_sample; /* the total of flops at which a call is timed; see trace_begin_sample */
    int64_t period, work;
    uint64_t random;
    int64_t checked_wall, checked_cpu; /* when the thread's CPU clock was last read, and what it said */
    int thread;                        /* the kernel's id of the owner; 0 if there is none */
    struct trace_account *next;
} __attribute__((aligned(128))) trace_account;

extern __thread trace_account *trace_own __attribute__((tls_model("initial-exec")));

/* Set while BLAS may be called by a loop that has counted the work already. */
extern __thread int trace_in_product __attribute__((tls_model("initial-exec")));

extern trace_account *trace_accounts; /* a list that only grows, at its head */

trace_account *trace_open_account(void);
void trace_restart_sampling(void);

/* Sends this thread's counts to a private account, or ends that. Returns the flops counted there since the last call. */
uint64_t trace_divert(int on);

#define TRACE_LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define TRACE_STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
#define TRACE_ADD(field, value) TRACE_STORE(field, TRACE_LOAD(field) + (value))

static inline trace_account *trace_own_account(void) { return trace_own ? trace_own : trace_open_account(); }

/* Counts a call, and tells whether to time it. `work` is its size, in units of about one flop of an elementwise loop. */
static inline int trace_count(trace_account *account, uint64_t flops, int64_t work) {
    uint64_t total = TRACE_LOAD(account->counts.flops) + flops, next = TRACE_LOAD(account->next_sample);
    TRACE_STORE(account->counts.flops, total);
    if (flops != (uint64_t)work)
        TRACE_STORE(account->next_sample, next += flops - (uint64_t)work);
    return (int64_t)(next - total) < 0;
}

/* Dense kernels do several flops in the time of one unit of work. */
static inline int64_t trace_dense_work(uint64_t flops) { return (int64_t)(flops / 8) + 16; }

typedef struct {
    double scale;
    int64_t work, wall, process, clock_cost;
    int with_workers;
} trace_sample;

void trace_begin_sample(trace_sample *sample, trace_account *account, int64_t work, int may_use_workers);
void trace_end_sample(const trace_sample *sample, trace_account *account);

/* ---- loops.c: the inner loops of ufuncs ---- */

enum trace_loop_kind { TRACE_ELEMENTWISE, TRACE_PRODUCT, TRACE_FFT };

typedef struct {
    uintptr_t original;
    int kind;
    int weight;    /* flops for an element or a term of a product; for an FFT, twice the factor of n log2 n */
    int core_dims; /* of a product */
    int real_fft;  /* 0 if the output's length is the FFT's; else 2 if that is even and 1 if it is odd */
} trace_loop;

/* The first TRACE_ELEMENTWISE_LOOPS are for loops of that kind, and the rest for the others. */
#define TRACE_LOOPS 512
#define TRACE_ELEMENTWISE_LOOPS 384
extern trace_loop trace_loops[TRACE_LOOPS];

uintptr_t trace_loop_hook(int index);

/* ---- formulas.c, routines.c: BLAS and LAPACK ---- */

enum trace_level { TRACE_VECTOR, TRACE_MATRIX, TRACE_ITERATIVE };

/* The arguments that a count depends on: four sizes, two option letters, and the size of the workspace. */
#define TRACE_LETTERS "mnkrfgw"
enum { TRACE_SIZES = 4, TRACE_OPTIONS = 2, TRACE_ARGUMENTS = 7 };

typedef struct {
    const char *names, *arguments;
    int level;
    double (*flops)(const double *sizes, const char *options, int is_complex);
} trace_formula;

/* NULL past the last. */
const trace_formula *trace_formula_at(int index);

typedef struct {
    uintptr_t original; /* first, for thunks.S */
    const trace_formula *formula;
    int8_t position[TRACE_ARGUMENTS]; /* of each of TRACE_LETTERS among the integer and pointer arguments, or -1 */
    int is_cblas, is_wide, is_complex;
} __attribute__((aligned(1 << TRACE_ROUTINE_SHIFT))) trace_routine;

extern trace_routine trace_routines[TRACE_ROUTINES];

/* Whether a hook of dgemm gives the right product and the right count. */
int trace_gemm_works(uintptr_t hook, int is_cblas);

/* The hook of an entry of trace_routines, from thunks.S; 0 on CPUs that it does not know. */
uintptr_t trace_routine_thunk(int index);

/* ---- imports.c: the slots through which a loaded library calls others ---- */

typedef struct {
    const char *name;
    uintptr_t *slot;
    int is_read_only, is_bound;
} trace_import;

/* Fills in up to `capacity` imports and returns how many there are, or -1 if the library is not loaded. */
int trace_imports(const char *path, trace_import *imports, int capacity);

/* Returns whether the slot held `from`, and now holds `to`. */
int trace_swap_import(const trace_import *import, uintptr_t from, uintptr_t to);

#pragma GCC visibility pop

#endif
#endif
