#include "trace.h"

#include <stdarg.h>
#include <string.h>

trace_routine trace_routines[TRACE_ROUTINES];
_Static_assert(sizeof(trace_routine) == 1 << TRACE_ROUTINE_SHIFT, "thunks.S finds an entry by a shift");

/* One function stands in for routines of every signature. On x86-64 and arm64, integers and pointers fill their own
 * registers and then a word of the stack each, and floating-point numbers fill theirs. So it passes on as many of each
 * as any routine takes, and returns both registers that a result may be in. */
#ifdef __x86_64__
#define IN_REGISTERS intptr_t w0, intptr_t w1, intptr_t w2, intptr_t w3, intptr_t w4, intptr_t w5
#define FROM_REGISTERS w0, w1, w2, w3, w4, w5
#define STACK_OF(list) list->overflow_arg_area
enum { REGISTERS = 6 };
#elif defined(__aarch64__)
#define IN_REGISTERS intptr_t w0, intptr_t w1, intptr_t w2, intptr_t w3, intptr_t w4, intptr_t w5, intptr_t w6, intptr_t w7
#define FROM_REGISTERS w0, w1, w2, w3, w4, w5, w6, w7
#define STACK_OF(list) list.__stack
enum { REGISTERS = 8 };
#endif

#ifdef IN_REGISTERS

enum { WORDS = 28 }; /* zheevr has 23 arguments, and the lengths of three strings */
#define FOUR_WORDS intptr_t, intptr_t, intptr_t, intptr_t
#define FOUR_FROM(i) words[i], words[i + 1], words[i + 2], words[i + 3]

typedef struct {
    double first, second;
} result;

typedef result (*any_routine)(double, double, FOUR_WORDS, FOUR_WORDS, FOUR_WORDS, FOUR_WORDS, FOUR_WORDS, FOUR_WORDS,
                              FOUR_WORDS);

static int64_t integer_of(const trace_routine *routine, intptr_t word) {
    if (routine->is_cblas)
        return routine->is_wide ? (int64_t)word : (int32_t)word;
    return routine->is_wide ? *(const int64_t *)word : *(const int32_t *)word;
}

static char option_of(const trace_routine *routine, intptr_t word) {
    enum { CBLAS_LEFT = 141 }; /* the only option of CBLAS that a count depends on */
    if (routine->is_cblas)
        return (int32_t)word == CBLAS_LEFT ? 'L' : 'R';
    return *(const char *)word & ~0x20; /* in upper case */
}

/* It must raise no floating-point exception but "inexact", because NumPy reports them as the call's own. */
static uint64_t flops_of(const trace_routine *routine, const intptr_t *words) {
    const int8_t *position = routine->position;
    int workspace = position[TRACE_ARGUMENTS - 1];
    if (workspace >= 0 && integer_of(routine, words[workspace]) < 0)
        return 0; /* the caller only asks how much it needs */
    double sizes[TRACE_SIZES] = {0};
    char options[TRACE_OPTIONS] = {0};
    for (int i = 0; i < TRACE_SIZES; i++)
        if (position[i] >= 0 && (sizes[i] = (double)integer_of(routine, words[position[i]])) < 0)
            return 0;
    for (int i = 0; i < TRACE_OPTIONS; i++)
        if (position[TRACE_SIZES + i] >= 0)
            options[i] = option_of(routine, words[position[TRACE_SIZES + i]]);
    double flops = routine->formula->flops(sizes, options, routine->is_complex);
    return flops > 0 && flops < 0x1p62 ? (uint64_t)(int64_t)(flops + 0.5) : 0;
}

/* Every routine's thunk comes here, with its index in the bits of the last floating-point register. The words on the
 * stack are variadic so that they are only read: beyond the real arguments lies the caller's own frame. */
__attribute__((visibility("hidden"), used)) result trace_run_routine(IN_REGISTERS, double x0, double x1, double x2,
                                                                     double x3, double x4, double x5, double x6,
                                                                     double index_bits, ...) {
    union {
        double bits;
        int64_t number;
    } index = {index_bits};
    const trace_routine *routine = &trace_routines[index.number];
    intptr_t words[WORDS], in_registers[] = {FROM_REGISTERS};
    memcpy(words, in_registers, sizeof in_registers);
    va_list stack;
    va_start(stack, index_bits);
    memcpy(words + REGISTERS, STACK_OF(stack), sizeof words - sizeof in_registers);
    va_end(stack);

    trace_account *account = trace_own_account();
    uint64_t flops = flops_of(routine, words);
    if (routine->formula->level == TRACE_ITERATIVE)
        TRACE_ADD(account->counts.estimated, flops);
    trace_sample sample;
    int timed = trace_count(account, flops, trace_dense_work(flops));
    if (timed)
        trace_begin_sample(&sample, account, trace_dense_work(flops), 1);
    result returned = ((any_routine)routine->original)(x0, x1, FOUR_FROM(0), FOUR_FROM(4), FOUR_FROM(8), FOUR_FROM(12),
                                                       FOUR_FROM(16), FOUR_FROM(20), FOUR_FROM(24));
    if (timed)
        trace_end_sample(&sample, account);
    return returned;
}

extern const char trace_thunks[] __attribute__((visibility("hidden")));

uintptr_t trace_routine_thunk(int index) { return (uintptr_t)trace_thunks + TRACE_THUNK_SIZE * index; }
#else
uintptr_t trace_routine_thunk(int index) { return 0; }
#endif

int trace_gemm_works(uintptr_t hook, int is_cblas) {
    enum { COLUMN_MAJOR = 102, NO_TRANSPOSE = 111 };
    typedef const int64_t *size; /* little-endian, so that a library of 32-bit integers reads the same */
    const int64_t m = 2, n = 1, k = 3;
    const double a[] = {1, 2, 3, 4, 5, 6}, b[] = {7, 8, 9}, alpha = 2, beta = 3;
    double c[] = {1, 10};
    trace_divert(1);
    if (is_cblas)
        ((void (*)(int, int, int, int64_t, int64_t, int64_t, double, const double *, int64_t, const double *, int64_t,
                   double, double *, int64_t))hook)(COLUMN_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, m, n, k, alpha, a, m, b,
                                                    k, beta, c, m);
    else
        ((void (*)(const char *, const char *, size, size, size, const double *, const double *, size, const double *,
                   size, const double *, double *, size, intptr_t, intptr_t))hook)("N", "N", &m, &n, &k, &alpha, a, &m,
                                                                                   b, &k, &beta, c, &m, 1, 1);
    return trace_divert(0) == 12 && c[0] == 155 && c[1] == 230;
}
