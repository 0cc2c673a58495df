/* A stand-in for an extension module. Each function returns whether the routine that it called did its work. */
#include "blas.h"

static const double ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, two = 2, zero = 0;
static const int m = 2, n = 3, k = 4;

/* As f2py's modules do, it keeps the routine's address in a table. */
__typeof__(dgemm_) *volatile table[] = {dgemm_};

long through_a_table(void) {
    double c[6] = {0};
    table[0]("N", "N", &m, &n, &k, &two, ones, &m, ones, &k, &zero, c, &m);
    return c[5] == 8;
}

long cblas_product(void) {
    double c[6] = {1, 1, 1, 1, 1, 1};
    scipy_cblas_dgemm64_(102, 111, 111, m, n, k, 2, ones, m, ones, k, 3, c, m);
    return c[5] == 11;
}

long wide_dot(void) { return scipy_cblas_sdot64_(1LL << 33, &(float){1.5f}, 0, &(float){3}, 0) == 4.5f; }

long complex_dots(void) { return scipy_cdotu_(&n) == 3 + 0.5f * I && scipy_zdotu_(&k) == 4 + 0.25 * I; }

static long eigenvalues(int lwork) {
    long sum = 0;
    zheevr_("v", 1, 2, &n, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, &lwork, 16, 17, 18, 19, &sum, 20, 21, 22);
    return sum == 22 * 23 * 45 / 6;
}

long most_arguments(void) { return eigenvalues(100); }
long workspace_query(void) { return eigenvalues(-1); }

void matmul_loop(char **arrays, const intptr_t *dims, const intptr_t *steps, void *works) {
    for (int i = 0; i < dims[0]; i++)
        *(long *)works += cblas_product();
}

long five_products(__typeof__(matmul_loop) *loop) {
    long works = 0;
    loop((char *[]){"a", "b", "c"}, (intptr_t[]){5, m, k, n}, (intptr_t[9]){0}, &works);
    return works == 5;
}
