/* Rewrites the types that a CPU lacks, and the ops that have neither a task nor a routine there. */
#include "cpu/prepare/prepare.h"

#include "cpu/library/library.h"
#include "ir/toolkit/compose.h"
#include "lower/expand/expand.h"
#include "opt/opt.h"

static bool expand_types(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_value *product = cpu_thin_complex_product(b, op);
  if (product) return (out[0] = product);
  return !cpu_library_takes_complex(op) && lower_expand_op_types(b, op, out);
}

static bool expand_types_but_halves(ir_builder *b, const ir_op *op, ir_value **out) {
  if (op->code != IR_CONVERT || ir_as_splat(op->in[0])) return expand_types(b, op, out);
  const base_dtype from = ir_dtype(op->in[0]), to = ir_dtype(op->out[0]);
  if (from == BASE_F16 ? to == BASE_F32 : from == BASE_F32 && to == BASE_F16) return false;
  if (from != BASE_F16 || to == BASE_F16) return expand_types(b, op, out);
  return (out[0] = ir_convert(b, ir_convert(b, op->in[0], BASE_F32), to));
}

bool cpu_expand_types(ir_module *module, ir_func *func, const cpu_machine *machine) {
  return lower_expand_all(module, func,
                          machine->isa == RT_ISA_SSE2 ? expand_types : expand_types_but_halves);
}

static bool expand(ir_builder *b, const ir_op *op, ir_value **out) {
  return cpu_expand_integer_op(b, op, out) || prepare_expand_op(&cpu_fuse_machine, b, op, out);
}

void cpu_expand_ops(ir_module *module, ir_func *func) {
  ir_count_uses(func->body);
  if (lower_expand_all(module, func, expand)) opt_clean(module, func);
}
