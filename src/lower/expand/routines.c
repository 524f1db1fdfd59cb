/* Routines, as plain ops. */
#include "ir/toolkit/sparse.h"
#include "lower/expand/expand.h"

static bool without_routine(ir_builder *b, const ir_op *op, ir_value **out) {
  if (ir_is_sparse_product(op)) ir_expand_sparse_product(b, op, out);
  return ir_is_sparse_product(op);
}

bool lower_expand_routines(ir_module *module, ir_func *func) {
  return lower_expand_all(module, func, without_routine);
}
