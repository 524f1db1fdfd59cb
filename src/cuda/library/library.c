#include "cuda/library/library.h"

#include "ir/lapack.h"

void cuda_library_prepare(ir_module *module, ir_func *func) { (void)module, (void)func; }

bool cuda_library_takes(const ir_op *op) {
  return op->code == IR_FFT || op->code == IR_CHOLESKY || op->code == IR_TRIANGULAR_SOLVE ||
         ir_is_lapack(op);
}

bool cuda_library_reads_strided(const ir_op *op, int operand, const ir_dims *strides) {
  const ir_dims dense = ir_dims_strides(ir_shape(op->in[operand]));
  return ir_dims_equal(&dense, strides);
}

cuda_library_call cuda_library_plan(base_arena *arena, const ir_op *op, const ir_dims *strides) {
  (void)arena, (void)strides;
  base_throw(BASE_UNSUPPORTED, op->loc, "the cuda back end has no %s yet", ir_ops[op->code].name);
}
