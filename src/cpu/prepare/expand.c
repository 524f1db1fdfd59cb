/* Rewrites the ops that have neither a task nor a routine on a CPU. */
#include "cpu/prepare/prepare.h"

#include "lower/expand/expand.h"
#include "opt/opt.h"

static bool expand(ir_builder *b, const ir_op *op, ir_value **out) {
  return prepare_expand_op(&cpu_fuse_machine, b, op, out);
}

void cpu_expand_ops(ir_module *module, ir_func *func) {
  ir_count_uses(func->body);
  if (lower_expand_all(module, func, expand)) opt_clean(module, func);
}
