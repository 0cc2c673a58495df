#include "loops.h"

#if defined(__x86_64__)
#define VECTOR_REGISTER "+x"
#define NEEDS(features) __attribute__((target(features)))
#elif defined(__aarch64__)
#include <sys/auxv.h>
#define VECTOR_REGISTER "+w"
#endif

/* The empty assembly hides the values from the compiler, so that it can neither drop an operation nor widen it. */
#define DEFINE_LOOP(name, element, type)                                                                               \
    static double name(long rounds) {                                                                                  \
        union {                                                                                                        \
            type whole;                                                                                                \
            element lanes[sizeof(type) / sizeof(element)];                                                             \
        } result;                                                                                                      \
        type sum = {0}, one = sum + 1;                                                                                 \
        for (long round = 0; round < rounds; round++) {                                                                \
            __asm__ volatile("" : VECTOR_REGISTER(sum), VECTOR_REGISTER(one));                                         \
            sum = sum * one + one;                                                                                     \
        }                                                                                                              \
        result.whole = sum;                                                                                            \
        double total = 0;                                                                                              \
        for (unsigned lane = 0; lane < sizeof(type) / sizeof(element); lane++)                                         \
            total += result.lanes[lane];                                                                               \
        return total;                                                                                                  \
    }

typedef double double_x2 __attribute__((vector_size(16)));
typedef float single_x4 __attribute__((vector_size(16)));

DEFINE_LOOP(scalar_double, double, double)
DEFINE_LOOP(scalar_single, float, float)
DEFINE_LOOP(double_128, double, double_x2)
DEFINE_LOOP(single_128, float, single_x4)

#if defined(__x86_64__)

typedef double double_x4 __attribute__((vector_size(32)));
typedef float single_x8 __attribute__((vector_size(32)));
typedef double double_x8 __attribute__((vector_size(64)));
typedef float single_x16 __attribute__((vector_size(64)));

NEEDS("avx,fma") DEFINE_LOOP(double_256, double, double_x4)
NEEDS("avx,fma") DEFINE_LOOP(single_256, float, single_x8)
NEEDS("avx512f") DEFINE_LOOP(double_512, double, double_x8)
NEEDS("avx512f") DEFINE_LOOP(single_512, float, single_x16)

static known_loop *add_wide_loops(known_loop *next) {
    __builtin_cpu_init();
    if (__builtin_cpu_supports("fma")) {
        *next++ = (known_loop){"256-bit double", 4, double_256};
        *next++ = (known_loop){"256-bit single", 8, single_256};
    }
    if (__builtin_cpu_supports("avx512f")) {
        *next++ = (known_loop){"512-bit double", 8, double_512};
        *next++ = (known_loop){"512-bit single", 16, single_512};
    }
    return next;
}

#elif defined(__aarch64__)

/* Assembly, because the compilers of older systems have no SVE intrinsics. rounds is at least 1. */
static double scalable_double(long rounds) {
    double total;
    __asm__ volatile(".arch_extension sve\n"
                     "ptrue p0.d\n"
                     "dup z0.d, #0\n"
                     "fmov z1.d, #1.0\n"
                     "1: fmad z0.d, p0/m, z1.d, z1.d\n"
                     "subs %[rounds], %[rounds], #1\n"
                     "b.ne 1b\n"
                     "faddv %d[total], p0, z0.d"
                     : [total] "=w"(total), [rounds] "+r"(rounds)
                     :
                     : "v0", "v1", "cc");
    return total;
}

static known_loop *add_wide_loops(known_loop *next) {
    const unsigned long has_sve = 1UL << 22; /* HWCAP_SVE, which older C libraries do not name */
    if (getauxval(AT_HWCAP) & has_sve) {
        long lanes;
        __asm__ volatile(".arch_extension sve\ncntd %0" : "=r"(lanes));
        *next++ = (known_loop){"SVE double", (int)lanes, scalable_double};
    }
    return next;
}

#endif

int known_loops(known_loop loops[KNOWN_LOOPS_MAX]) {
    known_loop *next = loops;
    *next++ = (known_loop){"scalar double", 1, scalar_double};
    *next++ = (known_loop){"scalar single", 1, scalar_single};
    *next++ = (known_loop){"128-bit double", 2, double_128};
    *next++ = (known_loop){"128-bit single", 4, single_128};
    return (int)(add_wide_loops(next) - loops);
}
