/* What must hold of every transform of a function, checked by value on the interpreter. */
#ifndef TESTS_TRANSFORM_PROPERTIES_H
#define TESTS_TRANSFORM_PROPERTIES_H

#include "support/program.h"

/* A function in a module of its own, whose body `build` fills in. */
typedef void transform_test_body(ir_builder *b, const void *context);
ir_func *transform_test_func(transform_test_body *build, const void *context);
ir_value *transform_test_arg(ir_builder *b, base_dtype dtype, ir_dims shape);

/* f's results, and then its derivatives by all floating and complex arguments. The new function
 * takes f's arguments, and then tangents or cotangents. */
ir_func *transform_test_jvp(const ir_func *f);
ir_func *transform_test_vjp(const ir_func *f);

test_arrays transform_test_run(const ir_func *f, compile_options options, test_arrays args);

/* At a random point of f64 and c128 arguments: forward mode agrees with central differences, and
 * reverse mode is its adjoint. Each is differentiated in turn, up to `order`. */
void transform_test_derivatives(const char *name, const ir_func *f, int order);

/* Batching agrees with a loop over the lanes: for each argument alone, and for all together. */
void transform_test_batching(const ir_func *f);

#endif
