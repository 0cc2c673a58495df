/* The textbook counts of BLAS and LAPACK routines, to leading order. */
#include "trace.h"

#include <stddef.h>

/* X(identifier, names without the letter of their type, arguments, level, flops)
 *
 * `arguments` has a character for each argument of the Fortran routine, up to the last that matters: one of
 * TRACE_LETTERS, '.' for any other, and 'R' or 'C' for one that only the real or the complex routine has. In a formula,
 * s and l are the smaller and the larger of m and n, and z tells a complex routine. Above TRACE_VECTOR the formula is
 * the real one: a complex multiplication and addition take four times as many flops. */
#define FORMULAS(X)                                                                                                    \
    X(dot, "dot dotu dotc dotu_sub dotc_sub axpy", "n", TRACE_VECTOR, (z ? 8 : 2) * n)                                 \
    X(scal, "scal", "n", TRACE_VECTOR, (z ? 6 : 1) * n)                                                                \
    X(real_scal, "sscal dscal", "n", TRACE_VECTOR, 2 * n)                                                              \
    X(nrm2, "nrm2", "n", TRACE_VECTOR, 2 * n)                                                                          \
    X(complex_nrm2, "cnrm2 znrm2", "n", TRACE_VECTOR, 4 * n)                                                           \
    X(asum, "asum", "n", TRACE_VECTOR, n)                                                                              \
    X(complex_asum, "casum zasum", "n", TRACE_VECTOR, 2 * n)                                                           \
    X(rot, "rot", "n", TRACE_VECTOR, (z ? 20 : 6) * n)                                                                 \
    X(real_rot, "srot drot", "n", TRACE_VECTOR, 12 * n)                                                                \
                                                                                                                       \
    X(gemv, "gemv", ".mn", TRACE_MATRIX, 2 * m * n)                                                                    \
    X(gbmv, "gbmv", ".mnkr", TRACE_MATRIX, 2 * s * (k + r + 1))                                                        \
    X(symv, "symv hemv spmv hpmv syr2 her2 spr2 hpr2", ".n", TRACE_MATRIX, 2 * n * n)                                  \
    X(sbmv, "sbmv hbmv", ".nk", TRACE_MATRIX, 2 * n * (2 * k + 1))                                                     \
    X(trmv, "trmv trsv tpmv tpsv", "...n", TRACE_MATRIX, n * n)                                                        \
    X(tbmv, "tbmv tbsv", "...nk", TRACE_MATRIX, n * (2 * k + 1))                                                       \
    X(ger, "ger geru gerc", "mn", TRACE_MATRIX, 2 * m * n)                                                             \
    X(syr, "syr her spr hpr", ".n", TRACE_MATRIX, n * (n + 1))                                                         \
    X(gemm, "gemm", "..mnk", TRACE_MATRIX, 2 * m * n * k)                                                              \
    X(symm, "symm hemm", "f.mn", TRACE_MATRIX, 2 * m * n * (f == 'L' ? m : n))                                         \
    X(syrk, "syrk herk", "..nk", TRACE_MATRIX, n * (n + 1) * k)                                                        \
    X(syr2k, "syr2k her2k", "..nk", TRACE_MATRIX, 2 * n * (n + 1) * k)                                                 \
    X(trmm, "trmm trsm", "f...mn", TRACE_MATRIX, m * n * (f == 'L' ? m : n))                                           \
                                                                                                                       \
    X(getrf, "getrf", "mn", TRACE_MATRIX, l * s * s - cube(s) / 3)                                                     \
    X(getrs, "getrs potrs pptrs sytrs hetrs", ".nk", TRACE_MATRIX, 2 * n * n * k)                                      \
    X(gesv, "gesv", "nk", TRACE_MATRIX, 2 * cube(n) / 3 + 2 * n * n * k)                                               \
    X(getri, "getri", "n....w", TRACE_MATRIX, 4 * cube(n) / 3)                                                         \
    X(potrf, "potrf pptrf pstrf", ".n", TRACE_MATRIX, cube(n) / 3)                                                     \
    X(posv, "posv ppsv", ".nk", TRACE_MATRIX, cube(n) / 3 + 2 * n * n * k)                                             \
    X(potri, "potri pptri sytri hetri", ".n", TRACE_MATRIX, 2 * cube(n) / 3)                                           \
    X(sytrf, "sytrf hetrf", ".n....w", TRACE_MATRIX, cube(n) / 3)                                                      \
    X(sysv, "sysv hesv", ".nk......w", TRACE_MATRIX, cube(n) / 3 + 2 * n * n * k)                                      \
    X(trtri, "trtri", "..n", TRACE_MATRIX, cube(n) / 3)                                                                \
    X(trtrs, "trtrs", "...nk", TRACE_MATRIX, n * n * k)                                                                \
    X(gbtrf, "gbtrf", "mnkr", TRACE_MATRIX, 2 * s * k * (k + r))                                                       \
    X(gbtrs, "gbtrs", ".nkrm", TRACE_MATRIX, 2 * n * (2 * k + r) * m)                                                  \
    X(gbsv, "gbsv", "nkrm", TRACE_MATRIX, 2 * n * k * (k + r) + 2 * n * (2 * k + r) * m)                               \
    X(pbtrf, "pbtrf", ".nk", TRACE_MATRIX, n * k * (k + 3))                                                            \
    X(pbtrs, "pbtrs", ".nkm", TRACE_MATRIX, 4 * n * k * m)                                                             \
    X(pbsv, "pbsv", ".nkm", TRACE_MATRIX, n * k * (k + 3) + 4 * n * k * m)                                             \
    X(gttrf, "gttrf pttrf", "n", TRACE_MATRIX, 3 * n)                                                                  \
    X(gttrs, "gttrs", ".nk", TRACE_MATRIX, 5 * n * k)                                                                  \
    X(pttrs, "pttrs", "Cnk", TRACE_MATRIX, 5 * n * k)                                                                  \
    X(gtsv, "gtsv ptsv", "nk", TRACE_MATRIX, 3 * n + 5 * n * k)                                                        \
    X(geqrf, "geqrf gelqf gerqf geqlf", "mn....w", TRACE_MATRIX, qr(l, s))                                             \
    X(geqp3, "geqp3", "mn.....w", TRACE_MATRIX, qr(l, s))                                                              \
    X(orgqr, "orgqr ungqr orgrq ungrq", "mnk....w", TRACE_MATRIX,                                                      \
      4 * m * n * k - 2 * (m + n) * k * k + 4 * cube(k) / 3)                                                           \
    X(ormqr, "ormqr unmqr", "f.mnk......w", TRACE_MATRIX, 4 * m * n * k - 2 * (f == 'L' ? n : m) * k * k)              \
    X(gels, "gels", ".mnk.....w", TRACE_MATRIX, qr(l, s) + (4 * l - s) * s * k)                                        \
    X(gehrd, "gehrd", "n......w", TRACE_MATRIX, 10 * cube(n) / 3)                                                      \
    X(orghr, "orghr unghr", "n......w", TRACE_MATRIX, 4 * cube(n) / 3)                                                 \
                                                                                                                       \
    X(syev, "syev heev syevd heevd", "f.n....w", TRACE_ITERATIVE, symmetric_eigen(n, f))                               \
    X(syevx, "syevx heevx", "f..n............w", TRACE_ITERATIVE, symmetric_eigen(n, f))                               \
    X(syevr, "syevr heevr", "f..n.............w", TRACE_ITERATIVE, symmetric_eigen(n, f))                              \
    X(sygv, "sygv hegv sygvd hegvd", ".f.n......w", TRACE_ITERATIVE, (f == 'V' ? 14 : 8.0 / 3) * cube(n))              \
    X(geev, "geev", "fgn...R.....w", TRACE_ITERATIVE, (f == 'V' || g == 'V' ? 25 : 10) * cube(n))                      \
    X(gees, "gees", "f..n....R...w", TRACE_ITERATIVE, (f == 'V' ? 25 : 10) * cube(n))                                  \
    X(ggev, "ggev", "fgn.....R......w", TRACE_ITERATIVE, (f == 'V' || g == 'V' ? 46 : 30) * cube(n))                   \
    X(gesdd, "gesdd", "fmn........w", TRACE_ITERATIVE, svd(l, s, f))                                                   \
    X(gesvd, "gesvd", "fgmn........w", TRACE_ITERATIVE, svd(l, s, f == 'N' ? g : f))                                   \
    X(gelsd, "gelsd gelss", "mnk........w", TRACE_ITERATIVE, svd(l, s, 'N') + 4 * l * s * k)

static double cube(double n) { return n * n * n; }
static double least(double a, double b) { return a < b ? a : b; }
static double qr(double l, double s) { return 2 * l * s * s - 2 * cube(s) / 3; }
static double symmetric_eigen(double n, char job) { return (job == 'V' ? 9 : 4.0 / 3) * cube(n); }

/* The cheaper of bidiagonalising at once and after a QR factorisation. */
static double svd(double l, double s, char job) {
    if (job == 'N')
        return least(4 * l * s * s - 4 * cube(s) / 3, 2 * l * s * s + 2 * cube(s));
    if (job == 'A')
        return least(4 * l * l * s + 8 * l * s * s + 9 * cube(s), 4 * l * l * s + 22 * cube(s));
    return least(14 * l * s * s + 8 * cube(s), 6 * l * s * s + 20 * cube(s));
}

#define DEFINE(identifier, names, arguments, level, formula)                                                           \
    static double identifier(const double *sizes, const char *options, int z) {                                        \
        __attribute__((unused)) double m = sizes[0], n = sizes[1], k = sizes[2], r = sizes[3];                         \
        __attribute__((unused)) double s = least(m, n), l = m + n - s;                                                 \
        __attribute__((unused)) char f = options[0], g = options[1];                                                   \
        return (z && level != TRACE_VECTOR ? 4 : 1) * (formula);                                                       \
    }
FORMULAS(DEFINE)

#define LIST(identifier, names, arguments, level, formula) {names, arguments, level, identifier},
static const trace_formula formulas[] = {FORMULAS(LIST)};

const trace_formula *trace_formula_at(int index) {
    return (size_t)index < sizeof formulas / sizeof *formulas ? &formulas[index] : NULL;
}
