/* Making ragged arrays, and taking them apart. */
#include "trace/api/ragged/ragged.h"

#include "ir/toolkit/formula.h"
#include "runtime/owners.h"
#include "runtime/pool.h"
#include "trace/record/lengths.h"
#include "transform/sizes/cuts.h"

#include <string.h>

#define BAD_OFFSETS "the offsets must rise from 0 to %s, the number of values"

transform_ragged trace_read_ragged(trace_array *array) {
  transform_ragged ragged = {trace_read(array), .depth = trace_depth(array)};
  for (int level = 0; level < ragged.depth; level++)
    ragged.levels[level] = (transform_row_layout){trace_read(trace_ends(array, level)),
                                                  trace_read(trace_owners(array, level))};
  return ragged;
}

trace_array *trace_traced_ragged(const transform_ragged *ragged) {
  trace_array *leaves[1 + 2 * BASE_MAX_RANK] = {trace_traced(ragged->values)}, **next = leaves + 1;
  for (int level = 0; level < ragged->depth; level++) {
    *next++ = trace_traced_constant(ragged->levels[level].ends);
    *next++ = trace_traced_constant(ragged->levels[level].owners);
  }
  return trace_from_leaves(leaves, ragged->depth);
}

static trace_arrays leaves_of(trace_array *array) {
  return trace_flatten((trace_arrays){1, &array});
}

/* Concrete rows */

static int64_t total_of(const trace_array *ends) {
  return ends->count ? ((const int32_t *)trace_dense(ends))[ends->count - 1] : 0;
}

trace_array *trace_owners_for(const trace_array *ends, int64_t count, int64_t capacity) {
  const rt_owners_plan plan = {ends->count, capacity, rt_threads()};
  if (capacity > INT32_MAX || plan.rows >= INT32_MAX) TRACE_THROW(TRANSFORM_TOO_MANY);
  const int32_t *end = trace_dense(ends);
  bool rises = total_of(ends) == count && (!plan.rows || end[0] >= 0);
  for (int64_t row = 1; row < plan.rows; row++) rises &= end[row] >= end[row - 1];
  if (!rises) TRACE_THROW(BAD_OFFSETS, ir_size_str(count).at);
  trace_array *owners = trace_array_new(BASE_I32, &IR_DIMS(capacity));
  rt_find_owners(&plan, (void *[]){(void *)end, trace_host_data(owners)}, NULL);
  return owners;
}

/* Gives the level a new array of what it groups, which is `*grouped`, and returns their number. */
static int64_t pad_level(trace_array *ends, int64_t count, trace_array **owners,
                         trace_array **grouped) {
  ir_dims shape = trace_shape(*grouped);
  shape.at[0] = transform_capacity(count, false);
  *owners = trace_owners_for(ends, count, shape.at[0]);
  trace_array *padded = trace_array_new((*grouped)->dtype, &shape),
              *real = trace_rows(padded, 0, count);
  memset(trace_host_data(padded) + trace_bytes(real), 0, trace_bytes(padded) - trace_bytes(real));
  trace_assign(real, trace_rows(*grouped, 0, count), TRACE_COPY);
  *grouped = padded;
  return count;
}

/* A copy, from leaves that may lack owners. The outermost rows must hold `count`. */
static trace_array *padded_copy(trace_array **leaves, int depth, int64_t count) {
  trace_array **level = leaves + 1, *ends = *level;
  for (; depth - 1 > (level - leaves) / 2; level += 2) {
    ends = trace_rows(level[2], 0, pad_level(ends, count, &level[1], &level[2]));
    count = total_of(ends);
  }
  pad_level(ends, count, &level[1], &leaves[0]);
  return trace_from_leaves(leaves, depth);
}

trace_array *trace_with_capacities(trace_array *ragged) {
  for (int level = 0; level < trace_depth(ragged); level++) {
    const int64_t size = trace_owners(ragged, level)->count;
    if (size != transform_capacity(size, false))
      return padded_copy(leaves_of(ragged).at, trace_depth(ragged),
                         total_of(trace_ends(ragged, 0)));
  }
  return ragged;
}

static trace_array *concrete_ends(trace_array *offsets) {
  trace_array *wide = trace_array_new(BASE_I64, &IR_DIMS(offsets->count)),
              *ends = trace_array_new(BASE_I32, &IR_DIMS(offsets->count - 1));
  trace_assign(wide, offsets, TRACE_COPY);
  const int64_t *given = trace_dense(wide);
  int32_t *end = (int32_t *)trace_host_data(ends);
  for (int64_t i = 0; i < ends->count; i++)
    end[i] = given[0] || given[i + 1] != (int32_t)given[i + 1] ? -1 : (int32_t)given[i + 1];
  if (!ends->count && given[0]) TRACE_THROW(BAD_OFFSETS, "0");
  return ends;
}

/* Making them */

static transform_row_layout traced_level(trace_array *given, int64_t count) {
  ir_builder *b = trace_builder();
  if (count > INT32_MAX && !ir_is_symbolic(count)) TRACE_THROW(TRANSFORM_TOO_MANY);
  ir_value *offsets = ir_convert(b, trace_read(given), BASE_I64), *ends;
  if (ir_is_symbolic(given->count)) {
    ends = ir_take_at(b, offsets, trace_range_indices(b, given->count, 1, RG_END, 1), 0);
  } else {
    ends = ir_slice_axis(b, offsets, 0, 1, given->count);
  }
  ir_value *narrow = ir_convert(b, ends, BASE_I32);
  ir_value *falls = OR(IS(narrow, LT, transform_row_starts(b, narrow)), IS(ends, GT, INT32_MAX));
  ir_value *wrong = OR(IS(ir_take_at(b, offsets, ir_index(b, 0), 0), NE, 0),
                       IS(transform_row_total(b, narrow), NE, count));
  wrong = OR(wrong, ir_reduce(b, IR_OR, OR(falls, IS(ends, LT, 0)), &IR_DIMS(0)));
  trace_check(OR(wrong, IS(ir_length(b, given->count), EQ, 0)), ir_length(b, count), BAD_OFFSETS,
              "{}");
  return transform_rows_ending(b, SELECT(ir_broadcast(b, wrong, ir_shape(narrow)), 0, narrow),
                               ir_iota(b, BASE_I32, &IR_DIMS(count), 0));
}

static void *make_ragged(const trace_call *c) {
  trace_check_tags(c->tags, NULL);
  trace_array *values = trace_any_array_arg(c->args.at[0]),
              *offsets = trace_array_arg(c->args.at[1]);
  if (!values->rank) TRACE_THROW("the values are %s, and need an axis", trace_array_str(values));
  if (offsets->rank != 1 || offsets->count < 1 || !base_is(offsets->dtype, BASE_KIND_INTEGER))
    TRACE_THROW(
        "the offsets are %s, and must be a vector of integers, one more than there are rows",
        trace_array_str(offsets));
  const int depth = trace_depth(values) + 1;
  trace_array *leaves[3 + 2 * BASE_MAX_RANK] = {trace_here.recorder ? trace_copy(values) : values};
  if (depth > 1) memcpy(leaves + 3, values->partition->leaves, sizeof values->partition->leaves);
  const int64_t count = trace_row_count(leaves[0]);
  if (!trace_here.recorder) {
    leaves[1] = concrete_ends(offsets);
    return padded_copy(leaves, depth, count);
  }
  const transform_row_layout level = traced_level(offsets, count);
  leaves[1] = trace_traced_constant(level.ends);
  leaves[2] = trace_traced_constant(level.owners);
  trace_array *ragged = trace_from_leaves(leaves, depth);
  ragged->partition->has_no_padding = depth == 1 || values->partition->has_no_padding;
  return ragged;
}

rg_array(rg_ragged)(rg_array values, rg_array offsets, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, make_ragged, .args = TRACE_ARGS(values, offsets),
                    .tags = {count, tags});
}

/* Their parts */

/* A new array of the entries of x that the outermost rows hold. */
static trace_array *held(const trace_partition *partition, trace_array *x) {
  trace_array *ends = partition->leaves[0];
  if (partition->has_no_padding) return trace_rows(x, 0, x->shape[0]);
  if (!ends->trace && !ir_is_symbolic(x->shape[0])) return trace_rows(x, 0, total_of(ends));
  ir_value *positions = trace_positions_in_rows(trace_read(ends), x->shape[0]);
  return trace_traced_constant(ir_take_at(trace_builder(), trace_read(x), positions, 0));
}

trace_array *trace_without_level(trace_array *ragged) {
  const trace_partition *outer = ragged->partition;
  if (outer->depth == 1) return held(outer, ragged);
  trace_array **leaves = leaves_of(ragged).at + 2;
  leaves[0] = trace_rows(ragged, 0, ragged->shape[0]);
  leaves[1] = held(outer, leaves[1]);
  trace_array *inner = trace_from_leaves(leaves, outer->depth - 1);
  inner->partition->has_no_padding = outer->has_no_padding;
  return inner;
}

static trace_array *ragged_of_call(const trace_call *c) {
  trace_array *ragged = trace_any_array_arg(c->args.at[0]);
  if (!ragged->partition) TRACE_THROW("%s is not ragged", trace_array_str(ragged));
  return ragged;
}

static void *values_of(const trace_call *c) { return trace_without_level(ragged_of_call(c)); }

rg_array(rg_ragged_values)(rg_array ragged) {
  return TRACE_MAKE(rg_array, values_of, .args = TRACE_ARGS(ragged));
}

static ir_value *offsets_from_ends(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *parts[] = {ir_counting(b, 1), ir_convert(b, c->in[0], BASE_I64)};
  return trace_concatenate(b, 2, parts, 0);
}

static ir_value *lengths_from_ends(trace_op_call *c) {
  return ir_convert(c->b, transform_row_lengths(c->b, c->in[0]), BASE_I64);
}

static void *from_ends(const trace_call *c) {
  trace_array *ends = trace_ends(ragged_of_call(c), 0);
  return trace_apply_to(c->data, (trace_arrays){1, &ends}, (trace_args){0}, (trace_args){0}).at[0];
}

rg_array(rg_ragged_offsets)(rg_array ragged) {
  static const trace_op op = {offsets_from_ends, .flags = TRACE_ANY_LENGTH};
  return TRACE_MAKE(rg_array, from_ends, .args = TRACE_ARGS(ragged), .data = (void *)&op);
}

rg_array(rg_ragged_lengths)(rg_array ragged) {
  static const trace_op op = {lengths_from_ends, .flags = TRACE_ANY_LENGTH};
  return TRACE_MAKE(rg_array, from_ends, .args = TRACE_ARGS(ragged), .data = (void *)&op);
}

static void *length_of(const trace_call *c) {
  trace_array *x = trace_any_array_arg(c->args.at[0]);
  if (!x->rank) TRACE_THROW("%s has no length", trace_array_str(x));
  const int64_t size = x->partition ? trace_row_count(x) : trace_size_of(x, 0);
  if (!ir_is_symbolic(size)) return trace_scalar_array(RG_A_(size), BASE_I64);
  trace_array *length = trace_traced(ir_length(trace_builder(), size));
  length->weak = true;
  return length;
}

rg_array(rg_length)(rg_array x) { return TRACE_MAKE(rg_array, length_of, .args = TRACE_ARGS(x)); }
