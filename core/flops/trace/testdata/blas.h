#include <complex.h>
#include <stdint.h>

void dgemm_(const char *, const char *, const int *m, const int *n, const int *k, const double *alpha, const double *a,
            const int *lda, const double *b, const int *ldb, const double *beta, double *c, const int *ldc);
void scipy_cblas_dgemm64_(int, int, int, int64_t m, int64_t n, int64_t k, double alpha, const double *a, int64_t lda,
                          const double *b, int64_t ldb, double beta, double *c, int64_t ldc);
void scipy_dgemm_(const char *, const char *, const int *m, const int *n, const int *k, const double *alpha,
                  const double *a, const int *lda, const double *b, const int *ldb, const double *beta, double *c,
                  const int *ldc);

/* These give back something of each argument, in each way that a result can be returned. */
float scipy_cblas_sdot64_(int64_t n, const float *x, int64_t incx, const float *y, int64_t incy);
float complex scipy_cdotu_(const int *n);
double complex scipy_zdotu_(const int *n);
void zheevr_(const char *job, long, long, const int *n, long, long, long, long, long, long, long, long, long, long, long,
             long, long, const int *lwork, long, long, long, long, long *sum, long, long, long);
