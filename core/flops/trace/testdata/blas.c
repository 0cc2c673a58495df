/* A stand-in for a BLAS library. With MISCOUNTED, its dgemm_ is not the routine that the name promises. */
#include "blas.h"

void scipy_cblas_dgemm64_(int layout, int ta, int tb, int64_t m, int64_t n, int64_t k, double alpha, const double *a,
                          int64_t lda, const double *b, int64_t ldb, double beta, double *c, int64_t ldc) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            c[i + j * ldc] *= beta;
            for (int l = 0; l < k; l++)
                c[i + j * ldc] += alpha * a[i + l * lda] * b[l + j * ldb];
        }
}

void scipy_dgemm_(const char *ta, const char *tb, const int *m, const int *n, const int *k, const double *alpha,
                  const double *a, const int *lda, const double *b, const int *ldb, const double *beta, double *c,
                  const int *ldc) {
    scipy_cblas_dgemm64_(102, 111, 111, *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);
}

void dgemm_(const char *ta, const char *tb, const int *m, const int *n, const int *k, const double *alpha,
            const double *a, const int *lda, const double *b, const int *ldb, const double *beta, double *c,
            const int *ldc) {
#ifndef MISCOUNTED
    scipy_dgemm_(ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
#endif
}

float scipy_cblas_sdot64_(int64_t n, const float *x, int64_t incx, const float *y, int64_t incy) { return *x * *y; }
float complex scipy_cdotu_(const int *n) { return *n + 0.5f * I; }
double complex scipy_zdotu_(const int *n) { return *n + 0.25 * I; }

void zheevr_(const char *job, long a1, long a2, const int *n, long a4, long a5, long a6, long a7, long a8, long a9,
             long a10, long a11, long a12, long a13, long a14, long a15, long a16, const int *lwork, long a18, long a19,
             long a20, long a21, long *sum, long a23, long a24, long a25) {
    long all[] = {a1, a2, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a18, a19, a20, a21, a23, a24, a25};
    for (int i = 0; i < 22; i++)
        *sum += all[i] * (i + 1);
}
