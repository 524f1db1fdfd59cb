/* The product of a sparse matrix with an array. */
#ifndef IR_TOOLKIT_SPARSE_H
#define IR_TOOLKIT_SPARSE_H

#include "ir/toolkit/compose.h"

/* `in` has each entry's row, which never falls, its column and its value, and then x. */
ir_value *ir_sparse_product(ir_builder *b, ir_value *const *in, int64_t row_count);

/* A custom call whose routine computes the same, from those operands and two of its own.
 * Where a routine will not do, as for a derivative or an export, the ops above take its place. */
#define IR_SPARSE_PRODUCT "reagent.sparse_product"
bool ir_is_sparse_product(const ir_op *op);
void ir_expand_sparse_product(ir_builder *b, const ir_op *op, ir_value **out);

/* The custom call of a direct solve, which may factorise the matrix. */
#define IR_SPARSE_SOLVE "rg_sparse_solve"

#endif
