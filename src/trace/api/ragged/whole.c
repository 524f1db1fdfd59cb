/* Functions of the array library, on whole ragged arrays.
 *
 * Nothing here knows a function by name. One that is elementwise, or works along a later axis, is
 * mapped over the rows, where it meets one level fewer. One that reduces gets all the values. */
#include "trace/api/ragged/ragged.h"

#include "trace/record/lengths.h"

#include <string.h>

static trace_arrays apply_to(const void *application, trace_arrays arrays) {
  trace_application a = *(const trace_application *)application;
  a.arrays = arrays;
  return trace_apply_now(&a);
}

static trace_arrays for_each_row(const trace_application *a) {
  return trace_map_rows(trace_fn_of_body(apply_to, a), a->arrays);
}

/* A negative axis is the same in a row. */
static trace_arrays along_later_axis(trace_application a, const rg_arg *axis) {
  rg_arg *tags =
      memcpy(TRACE_SCRATCH(rg_arg, a.tags.count), a.tags.at, a.tags.count * sizeof *tags);
  rg_shape in_row = *(const rg_shape *)axis->value.pointer;
  in_row.dims[0] -= in_row.dims[0] > 0;
  tags[axis - a.tags.at].value.pointer = &in_row;
  a.tags.at = tags;
  return for_each_row(&a);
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
  if (axis && trace_dims(*axis, "RG_AXIS").at[0]) return along_later_axis(*a, axis);
  if (op->flags & TRACE_JOINS) return trace_fn_call(trace_fn_of_body(join, a), a->arrays);
  if (!has_axes && op->flags & (TRACE_BROADCAST | TRACE_IN_ROWS)) return for_each_row(a);
  if (!has_axes && (op->flags & TRACE_TALLIES || trace_names_tag(op->tags, "RG_KEEPDIMS")))
    return on_all_values(a);
  TRACE_THROW("the array is ragged\n  hint: %sapply a function to its rows with rg_map_rows",
              trace_names_tag(op->tags, "RG_AXIS") ? "give RG_AXIS(1) to work along each row, or "
                                                   : "");
}
