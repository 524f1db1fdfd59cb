/* Programs of factorisations, for the back ends that have no LAPACK to be compared with it. */
#ifndef TESTS_SUPPORT_FACTORISATIONS_H
#define TESTS_SUPPORT_FACTORISATIONS_H

#include "support/program.h"

typedef struct {
  base_dtype dtype;
  int64_t m, n;
  test_program program;
} test_factor_case;

/* Each takes a test_factor_case, and builds its program. */
void test_build_factorisations(void *context);
void test_build_loop_factorisations(void *context);
void test_build_scaled_qr(void *context);
void test_build_qr(void *context);

/* `expand` may be NULL, or rewrites the test_program first. It skips where there is no LAPACK. */
void test_compare_with_lapack(void (*build)(void *), test_factor_case c,
                              void (*expand)(void *program), compile_options options);

#endif
