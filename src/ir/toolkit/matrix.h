/* Matrix algebra on the last two axes. The axes before them are a batch. */
#ifndef IR_TOOLKIT_MATRIX_H
#define IR_TOOLKIT_MATRIX_H

#include "ir/toolkit/compose.h"

static inline int64_t ir_rows(const ir_value *x) { return ir_dim(x, ir_rank(x) - 2); }
static inline int64_t ir_columns(const ir_value *x) { return ir_dim(x, ir_rank(x) - 1); }

ir_value *ir_matmul(ir_builder *b, ir_value *x, ir_value *y);
ir_value *ir_transposed(ir_builder *b, ir_value *x);
ir_value *ir_dagger(ir_builder *b, ir_value *x); /* the conjugate transpose */
/* The top left corner, or x padded with zeros, or both. */
ir_value *ir_resize_matrix(ir_builder *b, ir_value *x, int64_t rows, int64_t columns);

/* Where `row direction column` holds; and x there, with zeros elsewhere. IR_GE is the lower
 * triangle. */
ir_value *ir_in_band(ir_builder *b, const ir_value *like, ir_direction direction);
ir_value *ir_identity_matrix_like(ir_builder *b, const ir_value *like);
ir_value *ir_band(ir_builder *b, ir_value *x, ir_direction direction);
/* The strict lower triangle, with ones on the diagonal. */
ir_value *ir_unit_lower(ir_builder *b, ir_value *x);
ir_value *ir_diagonal(ir_builder *b, ir_value *x);
/* The Hermitian matrix that one triangle stands for. */
ir_value *ir_hermitian(ir_builder *b, ir_value *x, bool lower);

/* v[j] or v[i] at (i, j), in the shape and the type of `like`. */
ir_value *ir_by_column(ir_builder *b, ir_value *v, const ir_value *like);
ir_value *ir_by_row(ir_builder *b, ir_value *v, const ir_value *like);

ir_value *ir_solve(ir_builder *b, ir_value *a, ir_value *x, ir_triangle_attrs how);
/* P x, for the row swaps of an LU factorisation. */
ir_value *ir_swap_rows(ir_builder *b, ir_value *x, ir_value *pivots);

#endif
