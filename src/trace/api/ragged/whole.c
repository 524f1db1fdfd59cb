/* Functions of the array library, on whole ragged arrays.
 *
 * Nothing here knows a function by name. One that is elementwise, or works along a later axis, is
 * mapped over the rows, where it meets one level fewer. One that reduces gets all the values. */
#include "trace/api/ragged/ragged.h"

#include "trace/record/lengths.h"

#include <limits.h>
#include <string.h>

static trace_arrays apply_to(const void *application, trace_arrays arrays) {
  trace_application a = *(const trace_application *)application;
  a.arrays = arrays;
  return trace_apply_now(&a);
}

typedef struct {
  const trace_application *a;
  int fewest_axes; /* of a plain array that has an axis of rows; the rows share any other whole */
} in_rows;

static bool is_column(const in_rows *r, const trace_array *x) {
  return x->partition || !x->rank || x->rank >= r->fewest_axes;
}

static trace_arrays apply_to_row(const void *context, trace_arrays row) {
  const in_rows *r = context;
  const trace_arrays given = r->a->arrays, arrays = trace_arrays_new(given.count);
  for (int i = 0; i < given.count; i++)
    arrays.at[i] = is_column(r, given.at[i]) ? *row.at++ : given.at[i];
  return apply_to(r->a, arrays);
}

static trace_arrays for_each_row(const trace_application *a, int fewest_axes) {
  const in_rows r = {a, fewest_axes};
  trace_arrays columns = trace_arrays_new(a->arrays.count);
  columns.count = 0;
  for (int i = 0; i < a->arrays.count; i++)
    if (is_column(&r, a->arrays.at[i])) columns.at[columns.count++] = a->arrays.at[i];
  return trace_map_rows(trace_fn_of_body(apply_to_row, &r), columns);
}

/* A negative axis is the same in a row. As with plain arrays, an operand that has fewer axes, such
 * as the indices of rg_take, is the same for all rows. */
static trace_arrays along_later_axis(trace_application a, const rg_arg *axis) {
  rg_arg *tags =
      memcpy(TRACE_SCRATCH(rg_arg, a.tags.count), a.tags.at, a.tags.count * sizeof *tags);
  rg_shape in_row = *(const rg_shape *)axis->value.pointer;
  in_row.dims[0] -= in_row.dims[0] > 0;
  tags[axis - a.tags.at].value.pointer = &in_row;
  a.tags.at = tags;
  int axes = 0;
  for (int i = 0; i < a.arrays.count; i++)
    if (a.arrays.at[i]->partition)
      axes = (int)base_max(axes, a.arrays.at[i]->rank + trace_depth(a.arrays.at[i]));
  return for_each_row(&a, a.op->flags & TRACE_JOINS ? 1 : axes);
}

/* Joining */

static trace_arrays join(const void *application, trace_arrays parts) {
  const trace_arrays values = trace_arrays_new(parts.count);
  for (int i = 0; i < parts.count; i++) {
    if (trace_depth(parts.at[i]) != trace_depth(parts.at[0]))
      TRACE_THROW("to join their rows, all the arrays must be ragged, and nested alike");
    values.at[i] = trace_traced(trace_read(parts.at[i]));
  }
  const trace_arrays joined = apply_to(application, values);
  joined.at[0] = trace_join_rows(parts, trace_read(joined.at[0]));
  return joined;
}

/* All values */

static ir_value *operands(trace_op_call *c) {
  for (int i = 0; i < c->count; i++) trace_yield(c, c->in[i]);
  return NULL;
}

static trace_array *first_entries(trace_array *x, int64_t count) {
  if (!ir_is_symbolic(count)) return trace_rows(x, 0, count);
  ir_builder *b = trace_builder();
  return trace_traced(ir_take_at(b, trace_read(x), ir_counting(b, count), 0));
}

/* Arrays that go with the values, such as weights, first get one entry for each. */
static trace_arrays on_all_values(const trace_application *a) {
  static const trace_op alike = {operands, .flags = TRACE_BROADCAST | TRACE_ANY_LENGTH};
  trace_arrays arrays = trace_arrays_new(a->arrays.count), all = trace_arrays_new(arrays.count);
  all.count = 0;
  for (int i = 0; i < arrays.count; i++)
    if (a->arrays.at[i]->rank) all.at[all.count++] = a->arrays.at[i];
  if (all.count > 1) all = trace_apply_to(&alike, all, (trace_args){0}, (trace_args){0});
  trace_array *first = all.at[0];
  while (first->partition) first = trace_without_level(first);
  for (int i = 0, next = 0; i < arrays.count; i++) {
    arrays.at[i] = a->arrays.at[i];
    if (arrays.at[i]->rank)
      arrays.at[i] = next++ ? first_entries(all.at[next - 1], first->shape[0]) : first;
  }
  return apply_to(a, arrays);
}

trace_arrays trace_apply_to_ragged(const trace_application *a) {
  const trace_op *op = a->op;
  const rg_arg *axis = trace_tag(a->tags, "RG_AXIS");
  const bool has_axes = axis || trace_tag(a->tags, "RG_AXES") || trace_tag(a->tags, "RG_KEEPDIMS");
  const bool takes_axis = trace_names_tag(op->tags, "RG_AXIS");
  if (op->flags & TRACE_IN_ROWS && !(takes_axis && a->arrays.at[0]->partition))
    return for_each_row(a, INT_MAX);
  if (axis && trace_dims(*axis, "RG_AXIS").at[0]) return along_later_axis(*a, axis);
  if (op->flags & TRACE_JOINS) return trace_fn_call(trace_fn_of_body(join, a), a->arrays);
  if (!has_axes && (op->flags & TRACE_TALLIES || trace_names_tag(op->tags, "RG_KEEPDIMS")))
    return on_all_values(a);
  if (!has_axes && op->flags & TRACE_BROADCAST) return for_each_row(a, 1);
  if (axis)
    TRACE_THROW("it cannot work along an axis whose entries are ragged rows\n"
                "  hint: name a later axis, take a level away with rg_ragged_values, or work on "
                "indices and use rg_at");
  TRACE_THROW("the array is ragged\n  hint: %sapply a function to its rows with rg_map_rows",
              takes_axis ? "give RG_AXIS(1) to work along each row, or " : "");
}
