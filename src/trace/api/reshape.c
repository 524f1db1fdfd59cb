/* rg_reshape and rg_transpose. */
#include "trace/record/lengths.h"
#include "trace/record/view.h"

static void *reshape(const trace_call *c) {
  trace_array *x = trace_array_arg(c->args.at[0]);
  const ir_dims asked = trace_dims(c->args.at[1], "the shape");
  ir_dims shape = asked;
  const int open = ir_dims_find(&shape, -1);
  if (open >= 0) shape.at[open] = 1;
  const int64_t bytes = ir_shape_bytes(BASE_I8, &shape);
  const int64_t known = bytes < 0 ? bytes : ir_dims_product(&shape);
  if (open >= 0 && known > 0 && !ir_is_symbolic(known) && ir_is_symbolic(x->count) &&
      ir_size_quotient(x->count, known) < 0 && !trace_here.recorder->maps_rows)
    x = trace_in_groups(x, known);
  if (open >= 0 && known > 0) shape.at[open] = ir_size_quotient(x->count, known);
  const bool fits = open >= 0 ? known > 0 && shape.at[open] >= 0 : known == x->count;
  if (x->step != TRACE_MASK && !fits)
    TRACE_THROW("cannot view %s as %s\n  hint: the sizes must multiply to %s, and one may be -1",
                trace_array_str(x), ir_dims_str(base_temp_open(), &asked),
                ir_size_str(x->count).at);
  return trace_reshape(x, &shape);
}

rg_array(rg_reshape)(rg_array x, rg_shape shape) {
  return TRACE_MAKE(rg_array, reshape, .args = TRACE_ARGS(x, shape));
}

static void *transpose(const trace_call *c) {
  trace_check_tags(c->tags, "RG_AXES");
  trace_array *x = trace_array_arg(c->args.at[0]);
  const rg_arg *given = trace_tag(c->tags, "RG_AXES");
  ir_dims order = given ? trace_dims(*given, "RG_AXES") : (ir_dims){0};
  for (int axis = x->rank - 1; !given && axis >= 0; axis--) ir_dims_push(&order, axis);
  if (order.len != x->rank)
    TRACE_THROW("RG_AXES has %d axes, and %s has %d", order.len, trace_array_str(x), x->rank);
  order = trace_axes(&order, x->rank);
  return trace_transpose(x, &order);
}

rg_array(rg_transpose)(rg_array x, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, transpose, .args = TRACE_ARGS(x), .tags = {count, tags});
}
