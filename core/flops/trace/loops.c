#include "trace.h"

#include <math.h>

trace_loop trace_loops[TRACE_LOOPS];

/* NumPy's PyUFuncGenericFunction. dims[0] is the number of elements, or of matrices or signals; core sizes follow. */
typedef void (*inner_loop)(char **arrays, const intptr_t *dims, const intptr_t *steps, void *data);

static uint64_t product_flops(const trace_loop *loop, char **arrays, const intptr_t *dims, const intptr_t *steps) {
    uint64_t terms = (uint64_t)dims[0];
    /* For a @ a.T, NumPy computes one triangle. */
    if (loop->core_dims == 3 && arrays[0] == arrays[1] && dims[1] == dims[3] && steps[0] == steps[1] &&
        steps[3] == steps[6] && steps[4] == steps[5])
        return loop->weight * terms * (uint64_t)(dims[1] * (dims[1] + 1) / 2 * dims[2]);
    for (int i = 1; i <= loop->core_dims; i++)
        terms *= (uint64_t)dims[i];
    return loop->weight * terms;
}

static uint64_t fft_flops(const trace_loop *loop, const intptr_t *dims) {
    double n = (double)(loop->real_fft ? 2 * dims[2] - loop->real_fft : dims[2]);
    return n > 1 ? (uint64_t)((double)dims[0] * loop->weight / 2 * n * log2(n) + 0.5) : 0;
}

__attribute__((noinline)) static void run_timed(char **arrays, const intptr_t *dims, const intptr_t *steps, void *data,
                                                const trace_loop *loop, int64_t work) {
    trace_account *account = trace_own_account();
    trace_sample sample;
    trace_begin_sample(&sample, account, work, loop->kind == TRACE_PRODUCT);
    ((inner_loop)loop->original)(arrays, dims, steps, data);
    trace_end_sample(&sample, account);
}

__attribute__((noinline)) static void run_any(char **arrays, const intptr_t *dims, const intptr_t *steps, void *data,
                                              const trace_loop *loop) {
    trace_account *account = trace_own_account();
    uint64_t flops = loop->kind == TRACE_PRODUCT ? product_flops(loop, arrays, dims, steps)
                     : loop->kind == TRACE_FFT   ? fft_flops(loop, dims)
                                                 : loop->weight * (uint64_t)dims[0];
    int64_t work = loop->kind == TRACE_ELEMENTWISE ? (int64_t)flops : trace_dense_work(flops);
    trace_in_product = loop->kind == TRACE_PRODUCT;
    if (trace_count(account, flops, work))
        run_timed(arrays, dims, steps, data, loop, work);
    else
        ((inner_loop)loop->original)(arrays, dims, steps, data);
    trace_in_product = 0;
}

/* A reduction along a short axis calls its loop for every few elements, so the common case is a few instructions. */
static inline __attribute__((always_inline)) void run(char **arrays, const intptr_t *dims, const intptr_t *steps,
                                                      void *data, int index) {
    const trace_loop *loop = &trace_loops[index];
    trace_account *account = trace_own;
    uint64_t flops = loop->weight * (uint64_t)dims[0];
    if (index >= TRACE_ELEMENTWISE_LOOPS || __builtin_expect(!account, 0))
        run_any(arrays, dims, steps, data, loop);
    else if (__builtin_expect(trace_count(account, flops, (int64_t)flops), 0))
        run_timed(arrays, dims, steps, data, loop, (int64_t)flops);
    else
        ((inner_loop)loop->original)(arrays, dims, steps, data);
}

/* NumPy passes nothing that tells hooks apart, so each is a function of its own, numbered in octal. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n)                                                                                               \
    EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EVERY_INDEX(X)                                                                                                 \
    SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03)                                            \
    SIXTY_FOUR(X, 04) SIXTY_FOUR(X, 05) SIXTY_FOUR(X, 06) SIXTY_FOUR(X, 07)

#define DEFINE(index)                                                                                                  \
    static void hook_##index(char **arrays, const intptr_t *dims, const intptr_t *steps, void *data) {                 \
        run(arrays, dims, steps, data, index);                                                                         \
    }
EVERY_INDEX(DEFINE)

#define LIST(index) hook_##index,
static const inner_loop hooks[TRACE_LOOPS] = {EVERY_INDEX(LIST)};

uintptr_t trace_loop_hook(int index) { return (uintptr_t)hooks[index]; }
