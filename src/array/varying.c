/* Working on the bounds of sizes that vary. */
#include "array/varying.h"

#include "trace/record/premises.h"

void array_require_fixed(const ir_value *x, const ir_dims *axes) {
  const ir_dims sizes = ir_dims_pick(ir_shape(x), axes);
  trace_require_fixed(trace_here.recorder->maps_rows ? ir_shape(x) : &sizes);
}

ir_value *array_at_bounds(ir_builder *b, ir_value *x, const ir_dims *axes, ir_opcode combine) {
  const bool is_costly = transform_has_costly_steps(ir_count(x));
  for (int i = 0; i < axes->len; i++) {
    ir_dims shape = *ir_shape(x);
    const int64_t axis = axes->at[i], size = shape.at[axis];
    if (!ir_is_symbolic(size)) continue;
    if (trace_here.recorder->maps_rows) trace_require_fixed(&shape);
    shape.at[axis] = trace_bound_size(size, is_costly);
    x = ir_resized(b, x, &shape, combine != IR_ADD);
    if (combine == IR_ADD) continue;
    x = SELECT(IS(ir_iota(b, BASE_I64, &shape, axis), LT, size), x,
               ir_splat(b, x->type, ir_identity(combine, ir_dtype(x))));
  }
  return x;
}

ir_value *array_first_of(ir_builder *b, ir_value *x, int axis, int64_t size, int64_t change,
                         int64_t step) {
  if (change > 0)
    size = ir_count(
        trace_concatenate(b, 2, (ir_value *[]){ir_counting(b, size), ir_counting(b, change)}, 0));
  ir_value *starts = trace_range_indices(b, size, 0, change < 0 ? change : RG_END, step);
  return ir_take_at(b, x, ir_counting(b, ir_count(starts)), axis);
}
