/* Combinations and products of the entries along an axis, and their local index. */
#include "array/check.h"
#include "array/shape.h"
#include "transform/ragged/ragged.h"

static ir_value *local_index(trace_op_call *c) {
  array_require_rank(c->in[0], "x", 1, BASE_MAX_RANK);
  return ir_counting(c->b, ir_dim(c->in[0], 0));
}

TRACE_UNARY(rg_local_index, local_index, .flags = TRACE_IN_ROWS | TRACE_ANY_LENGTH)

/* Combinations */

static int64_t size_of_choices(int64_t size, int64_t shift, int64_t k) {
  if (ir_is_symbolic(size)) return trace_size_of_choices(size, shift, k);
  int64_t ways = 1;
  for (int64_t i = 0; i < k && ways; i++) {
    ways = ways * base_max(base_min(size + shift, INT32_MAX) - i, 0) / (i + 1);
    if (ways >= INT32_MAX) TRACE_THROW("there would be more than 2^31 - 1 combinations");
  }
  return ways;
}

/* Repeats each combination for every entry from its `firsts` on, but for those kept back. Returns
 * `length` indices of the combinations, and as many of the entries. */
static ir_value **extended(ir_builder *b, int64_t size, ir_value *firsts, int64_t kept_back,
                           int64_t length) {
  ir_value **both = ir_is_symbolic(length) ? trace_built_for(length) : ir_new_values(b, 2);
  if (both[0]) return both;
  ir_value *choices = BINARY(IR_MAXIMUM, SUB(SUB(size, firsts), kept_back), 0);
  ir_value *like = ir_is_symbolic(length) ? trace_zeros_for_choices(length)
                                          : ir_iota(b, BASE_I32, &IR_DIMS(length), 0);
  if (trace_here.recorder->maps_rows && ir_is_symbolic(size))
    return memcpy(both, transform_repeat_in_row(b, choices, firsts, like, size), 2 * sizeof *both);
  const transform_row_layout runs = transform_rows_of_lengths(b, choices, like);
  both[0] = runs.owners, both[1] = transform_count_from(b, runs, firsts);
  return both;
}

/* They grow by one member at a time. Each combination so far is repeated for every entry that can
 * come next, and leaves enough for the rest. For 3 of 4:
 *
 *   0 1 2 3    ->    01 02 12    ->    012 013 023 123 */
static ir_value *combinations(trace_op_call *c) {
  enum { MOST_MEMBERS = 16 }; /* the ops grow with the square of this */
  ir_builder *b = c->b;
  const int axis = trace_tag_axis(c->tags, ir_rank(c->in[0]), 0);
  const int64_t k = trace_integer(c->params[0], "k"), size = ir_dim(c->in[0], axis);
  if (k < 1 || k > MOST_MEMBERS)
    TRACE_THROW("k is %" PRId64 ", and must be from 1 to %d", k, MOST_MEMBERS);
  const bool repeats = trace_tag(c->tags, "RG_WITH_REPLACEMENT");
  ir_value *members[MOST_MEMBERS] = {c->in[0]}, *last = ir_iota(b, BASE_I32, &IR_DIMS(size), 0);
  for (int64_t count = 2; count <= k; count++) {
    const int64_t kept_back = repeats ? 0 : k - count;
    const int64_t length = size_of_choices(size, repeats ? count - 1 : -kept_back, count);
    ir_value **both = extended(b, size, ADD(last, !repeats), kept_back, length);
    last = both[1];
    for (int64_t i = 0; i < count - 1; i++) members[i] = ir_take_at(b, members[i], both[0], axis);
    members[count - 1] = ir_take_at(b, c->in[0], last, axis);
  }
  for (int64_t i = 0; i < k; i++) trace_yield(c, members[i]);
  return NULL;
}

rg_list(rg_combinations)(rg_arg x, int64_t k, int count, const rg_arg *tags) {
  static const trace_op op = {combinations, .operands = 1, .flags = TRACE_ANY_LENGTH,
                              .tags = "RG_AXIS RG_WITH_REPLACEMENT"};
  return TRACE_APPLY_LIST(&op, count, tags, x, k);
}

/* Products */

static ir_value *cartesian(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_dims sizes = {0};
  for (int i = 0; i < c->count; i++)
    ir_dims_push(&sizes, ir_dim(c->in[i], trace_tag_axis(c->tags, ir_rank(c->in[i]), 0)));
  for (int i = 0; i < c->count; i++) {
    const int axis = trace_tag_axis(c->tags, ir_rank(c->in[i]), 0);
    ir_value *x = ir_move_axis(b, c->in[i], axis, 0);
    ir_dims rest = *ir_shape(x);
    ir_dims_remove(&rest, 0);
    const ir_dims grid = ir_dims_concat(&sizes, &rest),
                  flat = ir_with_leading(ir_dims_product(&sizes), &rest);
    ir_dims axes = ir_dims_range(sizes.len - 1, grid.len);
    axes.at[0] = i;
    x = ir_reshape(b, ir_broadcast_in_dim(b, x, &grid, &axes), &flat);
    trace_yield(c, ir_move_axis(b, x, 0, axis));
  }
  return NULL;
}

rg_list(rg_cartesian)(int count, const rg_arg *arrays) {
  static const trace_op op = {cartesian, .flags = TRACE_ANY_LENGTH, .tags = "RG_AXIS"};
  return TRACE_MAKE(rg_list, array_list_of_many, .tags = {count, arrays}, .data = (void *)&op);
}
