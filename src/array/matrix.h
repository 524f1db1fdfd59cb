/* Products, bands and solves (product.c, creation.c, linalg.c, direct.c). */
#ifndef ARRAY_MATRIX_H
#define ARRAY_MATRIX_H

#include "array/op.h"

/* rg_matmul, of one element type. */
ir_value *array_matmul(ir_builder *b, ir_value *x, ir_value *y);
/* Along the last axis, of one shape. */
ir_value *array_cross(ir_builder *b, ir_value *x, ir_value *y);
/* Where `column - row` compares so with the offset, over the last two axes. */
ir_value *array_band(ir_builder *b, const ir_dims *shape, ir_direction direction, int64_t offset);
ir_value *array_diagonal(ir_builder *b, ir_value *x, int64_t offset);
/* The LU factors of square matrices, or NaN for one that is singular; and their row swaps. */
ir_value *array_lu(ir_builder *b, ir_value *a, ir_value **swaps);
/* For right-hand sides whose rows are swapped already. */
ir_value *array_solve_by_lu(ir_builder *b, ir_value *factors, ir_value *x);

/* The largest magnitude, which neither overflows nor vanishes as a sum of squares may. */
ir_value *array_size_of(ir_builder *b, ir_value *x);
/* Whether no element of the image of a solution misses by more than this share of rhs's size. */
ir_value *array_is_solved(ir_builder *b, ir_value *rhs, ir_value *image, double tolerance);
/* The share that a direct solve misses by only if its matrix is singular. */
double array_direct_tolerance(base_dtype dtype);
/* Fails where the bool is true, unless the tags allow that. `or_else` ends the message. */
void array_check_singular(trace_args tags, ir_value *is_singular, const char *or_else);
/* x, if the bool is true. Otherwise the call fails, or with RG_ALLOW_SINGULAR gives NaN. */
ir_value *array_unless_singular(trace_args tags, ir_value *is_solved, ir_value *x);

#endif
