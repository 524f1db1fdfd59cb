/* Copies what a custom call needs at run time out of its module. */
#include "ir/host_call.h"

ir_host_call ir_host_call_of(base_arena *arena, const ir_op *op) {
  ir_host_call host = {base_arena_format(arena, "%s", op->custom->target), *op->custom->routine,
                       op->in_count, op->out_count,
                       BASE_NEW(arena, base_tensor, (size_t)op->in_count + op->out_count)};
  for (int i = 0; i < op->in_count + op->out_count; i++) {
    const ir_value *v = i < op->in_count ? op->in[i] : op->out[i - op->in_count];
    const int64_t *shape = base_arena_copy(arena, ir_shape(v)->at, ir_rank(v), sizeof *shape);
    host.tensors[i] = (base_tensor){ir_dtype(v), ir_rank(v), shape, NULL};
  }
  return host;
}
