/* Sorting, searching what is sorted, quantiles and sets. */
#include "array/check.h"
#include "array/element.h"
#include "array/indexing.h"
#include "array/reduction.h"
#include "array/shape.h"

/* The order */

/* One zero and one NaN, so that the total order of floats is ours. */
static ir_value *sort_key(ir_builder *b, ir_value *x) {
  if (!base_is(ir_dtype(x), BASE_KIND_FLOAT)) return x;
  return SELECT(ir_is_nan(b, x), NAN, SELECT(IS(x, EQ, 0), 0, x));
}

static ir_value *compare_keys(ir_builder *b, ir_direction direction, ir_value *x, ir_value *y) {
  const ir_compare_attrs how = {direction, .total_order = base_is(ir_dtype(x), BASE_KIND_FLOAT)};
  ir_value *keys[] = {sort_key(b, x), sort_key(b, y)};
  return ir_build(b, &(ir_spec){IR_COMPARE, 2, 1, .in = keys, .attrs = &how})->out[0];
}

static ir_value *comes_before(ir_builder *b, ir_value *x, ir_value *y) {
  if (!ir_is_complex(x)) return compare_keys(b, IR_LT, x, y);
  ir_value *x_real = CALL(REAL, x), *y_real = CALL(REAL, y);
  ir_value *by_imag = compare_keys(b, IR_LT, CALL(IMAG, x), CALL(IMAG, y));
  return OR(compare_keys(b, IR_LT, x_real, y_real),
            AND(compare_keys(b, IR_EQ, x_real, y_real), by_imag));
}

/* Sorts x and, if asked, the indices of its elements with it. */
static ir_value **sort_along(ir_builder *outer, ir_value *x, int axis, bool descending,
                             bool with_indices) {
  ir_value *in[] = {x, with_indices ? ir_iota(outer, BASE_I64, ir_shape(x), axis) : NULL};
  const int count = 1 + with_indices;
  ir_builder b = ir_region_builder(outer);
  for (int i = 0; i < 2 * count; i++)
    ir_block_add_arg(b.module, b.block, ir_scalar_type(b.module, ir_dtype(in[i / 2])));
  ir_value **pair = b.block->args.at;
  ir_block_add_result(b.module, b.block, comes_before(&b, pair[descending], pair[!descending]));
  const ir_sort_attrs how = {axis, .stable = true};
  return ir_build(outer, &(ir_spec){IR_SORT, count, count, 1, in, &b.block, .attrs = &how})->out;
}

ir_value *array_argsort(ir_builder *b, ir_value *x, int axis) {
  return sort_along(b, x, axis, false, true)[1];
}

static ir_value *sort(trace_op_call *c) {
  const int axis = trace_tag_axis(c->tags, ir_rank(c->in[0]), -1), indices = c->op->variant;
  return sort_along(c->b, c->in[0], axis, trace_tag(c->tags, "RG_DESCENDING"), indices)[indices];
}

TRACE_UNARY_TAGS(rg_sort, sort, .flags = TRACE_ANY_LENGTH, .tags = "RG_AXIS RG_DESCENDING")
TRACE_UNARY_TAGS(rg_argsort, sort, .flags = TRACE_ANY_LENGTH, .tags = "RG_AXIS RG_DESCENDING",
                 .variant = true)

static ir_value *top_k(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0];
  const int axis = trace_tag_axis(c->tags, ir_rank(x), -1), last = ir_rank(x) - 1;
  const ir_top_k_attrs attrs = {array_count_arg(c->params[0], "k")};
  if (attrs.k > ir_dim(x, axis))
    TRACE_THROW("k is %" PRId64 ", more than axis %d of %s has", attrs.k, axis, trace_value_str(x));
  const bool is_row = ir_is_symbolic(ir_dim(x, axis)) && trace_here.recorder->maps_rows;
  if (ir_is_symbolic(ir_dim(x, axis)) && !is_row)
    trace_check(IS(ir_length(b, ir_dim(x, axis)), LT, attrs.k), NULL,
                "k is %" PRId64 ", more than axis %d has", attrs.k, axis);
  ir_value *keys = ir_move_axis(b, sort_key(b, x), axis, last);
  ir_value *indices = ir_build(b, &(ir_spec){IR_TOP_K, 1, 2, .in = &keys, .attrs = &attrs})->out[1];
  indices = ir_move_axis(b, ir_convert(b, indices, BASE_I64), last, axis);
  ir_value *values = !ir_count(indices) ? ir_slice_axis(b, x, axis, 0, attrs.k)
                     : last             ? ir_take_along(b, x, indices, axis)
                                        : ir_take_at(b, x, indices, 0);
  if (is_row) { /* what a short row lacks is as the maximum of an empty one */
    ir_value *is_there = IS(ir_iota(b, BASE_I64, ir_shape(values), axis), LT, ir_dim(x, axis));
    values =
        SELECT(is_there, values, ir_splat(b, values->type, ir_identity(IR_MAXIMUM, ir_dtype(x))));
    indices = SELECT(is_there, indices, -1);
  }
  trace_yield(c, values);
  return indices;
}

rg_list(rg_top_k)(rg_arg x, int64_t k, int count, const rg_arg *tags) {
  static const trace_op op = {top_k, .operands = 1, .flags = TRACE_ANY_LENGTH, .tags = "RG_AXIS",
                              .kinds = ARRAY_REAL};
  return TRACE_APPLY_LIST(&op, count, tags, x, k);
}

/* Searching */

void array_neighbours(ir_builder *b, ir_value *x, ir_value **earlier, ir_value **later) {
  const int64_t size = ir_count(x);
  if (ir_is_symbolic(size)) {
    *earlier = ir_take_at(b, *later = x, SUB(ir_counting(b, size), 1), 0);
  } else {
    *earlier = ir_slice_axis(b, x, 0, 0, base_max(size - 1, 0));
    *later = ir_slice_axis(b, x, 0, size > 0, size);
  }
}

/* `found`, with the bit added where the value belongs at least so far on. */
static ir_value *try_bit(ir_builder *b, ir_value *sorted, ir_value *values, bool right,
                         ir_value *found, ir_value *bit) {
  ir_value *tried = BINARY(IR_MINIMUM, ADD(found, array_spread(b, bit, found)), ir_count(sorted));
  ir_value *probe = ir_take_at(b, sorted, SUB(tried, 1), 0);
  return right ? SELECT(comes_before(b, values, probe), found, tried)
               : SELECT(comes_before(b, probe, values), tried, found);
}

/* A binary search with no branch: it tries each bit of the answer, from the highest. */
ir_value *array_search(ir_builder *b, ir_value *sorted, ir_value *values, bool right) {
  const int64_t size = ir_count(sorted);
  ir_value *found = ir_any_zeros(b, BASE_I64, ir_shape(values));
  if (!ir_is_symbolic(size)) {
    for (int64_t bit = INT64_C(1) << 62; bit; bit /= 2)
      if (bit <= size) found = try_bit(b, sorted, values, right, found, ir_index(b, bit));
    return found;
  }
  ir_value *state[] = {found, SHR(ir_index(b, INT64_MIN), CALL(CLZ, ir_length(b, size)))};
  ir_loop loop = ir_loop_begin(b, ir_values_of(2, state));
  b = &loop.body;
  loop.state[0] = try_bit(b, sorted, values, right, loop.state[0], loop.state[1]);
  loop.state[1] = SHR(loop.state[1], 1);
  b = &loop.test;
  return ir_loop_end(&loop, IS(loop.seen[1], NE, 0))->out[0];
}

static void check_sorted(ir_builder *b, ir_value *x) {
  ir_value *earlier, *later;
  array_neighbours(b, x, &earlier, &later);
  trace_check(comes_before(b, later, earlier), NULL,
              "the vector is not sorted\n  hint: sort it, or give RG_SORTER(rg_argsort(vector))");
}

static ir_value *searchsorted(trace_op_call *c) {
  ir_value *sorted = c->in[0], *sorter = array_tag_array(c, "RG_SORTER");
  array_require_rank(sorted, "the sorted array", 1, 1);
  if (sorter && !ir_dims_equal(ir_shape(sorter), ir_shape(sorted)))
    TRACE_THROW("RG_SORTER is %s, and must have the shape of %s", trace_value_str(sorter),
                trace_value_str(sorted));
  const bool checks = array_checks_values(c);
  if (sorter)
    sorted = ir_take_at(c->b, sorted, trace_checked_index(sorter, ir_count(sorted), 1, checks), 0);
  if (checks) check_sorted(c->b, sorted);
  return array_search(c->b, sorted, c->in[1], trace_tag(c->tags, "RG_RIGHT"));
}

static ir_value *find_by_search(ir_builder *b, ir_value *x, ir_value *set) {
  ir_value *sorted = sort_along(b, set, 0, false, false)[0];
  return IS(x, EQ, ir_take_at(b, sorted, array_search(b, sorted, x, false), 0));
}

/* How far each integer lies above `least`, as unsigned. */
static ir_value *distance_from(ir_builder *b, ir_value *x, ir_value *least) {
  return SUB(ir_convert(b, x, BASE_U64),
             ir_broadcast(b, ir_convert(b, least, BASE_U64), ir_shape(x)));
}

/* Integers that lie close together are looked up in a table, whose last entry is for all others. */
static ir_value *find_integers(ir_builder *outer, ir_value *x, ir_value *set) {
  enum { ENTRIES_PER_ELEMENT = 8 }; /* bytes, which cost less to clear than a step of a search */
  const int64_t size = ENTRIES_PER_ELEMENT * (ir_count(x) + ir_count(set));
  ir_builder arms[] = {ir_region_builder(outer), ir_region_builder(outer)}, *b = arms;
  ir_value *least = array_reduce_all(outer, IR_MINIMUM, set);
  ir_value *entries = distance_from(b, set, least);
  ir_value *table = ir_full(b, ir_tensor_type(b->module, BASE_BOOL, &IR_DIMS(size + 1)), false);
  table = ir_put(b, IR_OPCODE_COUNT, table, &entries, ir_shape(set), 0,
                 ir_full(b, ir_with_dtype(b->module, set->type, BASE_BOOL), true));
  ir_value *wanted = ir_convert(b, BINARY(IR_MINIMUM, distance_from(b, x, least), size), BASE_I64);
  ir_block_add_result(b->module, arms[0].block, ir_take_at(b, table, wanted, 0));
  ir_block_add_result(b->module, arms[1].block, find_by_search(&arms[1], x, set));
  b = outer;
  ir_value *span = distance_from(b, array_reduce_all(b, IR_MAXIMUM, set), least);
  return ir_if(b, IS(span, LT, size), arms[0].block, arms[1].block)->out[0];
}

static ir_value *is_in(trace_op_call *c) {
  enum { FEW = 16 }; /* a search among so few takes four gathers, which cost more than 16 tests */
  ir_builder *b = c->b;
  ir_value *x = c->in[0], *set = ir_flatten(b, c->in[1]);
  ir_value *found = ir_full(b, ir_with_dtype(b->module, x->type, BASE_BOOL), false);
  if (ir_is_symbolic(ir_count(set)))
    found = AND(find_by_search(b, x, set),
                array_spread(b, IS(ir_length(b, ir_count(set)), GT, 0), found));
  else if (ir_count(set) > FEW && ir_count(x))
    found = (base_is(ir_dtype(x), BASE_KIND_INTEGER) ? find_integers : find_by_search)(b, x, set);
  for (int64_t i = 0; ir_count(set) <= FEW && i < ir_count(set); i++)
    found = OR(found, IS(x, EQ, array_spread(b, array_pick(b, set, 0, i), x)));
  return trace_tag(c->tags, "RG_INVERT") ? CALL(NOT, found) : found;
}

TRACE_BINARY_TAGS(rg_searchsorted, searchsorted,
                  .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH | TRACE_IN_ROWS,
                  .tags = "RG_RIGHT RG_SORTER RG_UNCHECKED")
TRACE_BINARY_TAGS(rg_isin, is_in, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH | TRACE_IN_ROWS,
                  .tags = "RG_INVERT")

/* Quantiles */

/* x, with these axes joined into one, which comes last. */
static ir_value *joined_last(ir_builder *b, ir_value *x, const ir_dims *axes) {
  const ir_dims others = ir_dims_others(ir_rank(x), axes), order = ir_dims_concat(&others, axes);
  const ir_dims sizes = ir_dims_pick(ir_shape(x), axes);
  ir_dims shape = ir_dims_pick(ir_shape(x), &others);
  ir_dims_push(&shape, ir_dims_product(&sizes));
  return ir_reshape(b, ir_transpose(b, x, &order), &shape);
}

/* By the gap where that is finite, so that between equal elements it is exactly their value. */
static ir_value *blend(ir_builder *b, ir_value *low, ir_value *high, ir_value *fraction) {
  ir_value *gap = SUB(high, low);
  ir_value *by_weights = ADD(MUL(low, SUB(1, fraction)), MUL(high, fraction));
  return SELECT(CALL(IS_FINITE, gap), ADD(low, MUL(gap, fraction)),
                SELECT(IS(fraction, EQ, 0), low, by_weights));
}

static ir_value *quantile_at(trace_op_call *c, ir_value *q) {
  ir_builder *b = c->b;
  const ir_dims axes = trace_tag_axes(c->tags, ir_rank(c->in[0]));
  ir_value *x = joined_last(b, array_widen(b, c->in[0]), &axes);
  const int axis = ir_rank(x) - 1;
  ir_value *last = SUB(ir_length(b, ir_dim(x, axis)), 1);
  x = sort_along(b, x, axis, false, false)[0];
  ir_value *position = MUL(q, ir_convert(b, last, BASE_F64)), *below = CALL(FLOOR, position),
           *index = ir_convert(b, below, BASE_I64);
  ir_value *low = ir_take_at(b, x, index, axis), *top = ir_take_at(b, x, last, axis),
           *high = ir_take_at(b, x, BINARY(IR_MINIMUM, ADD(index, 1), last), axis);
  ir_value *fraction = array_spread(b, SUB(position, below), low);
  top = SELECT(IS(last, LT, 0), NAN, top); /* an axis of unknown length is empty */
  ir_value *between = blend(b, low, high, fraction);
  return array_keep_axes(c, array_narrow(c, SELECT(ir_is_nan(b, top), top, between)), &axes);
}

static ir_value *quantile(trace_op_call *c) {
  ir_builder *b = c->b;
  array_require_kind(c->in[1], "q", ARRAY_REAL);
  ir_value *q = ir_convert(b, array_scalar(b, c->in[1], "q"), BASE_F64);
  trace_check(CALL(NOT, AND(IS(q, GE, 0), IS(q, LE, 1))), NULL, "q must be from 0 to 1");
  const ir_dims axes = trace_tag_axes(c->tags, ir_rank(c->in[0]));
  array_require_elements(c->in[0], &axes);
  return quantile_at(c, q);
}

static ir_value *median(trace_op_call *c) {
  ir_builder *b = c->b;
  if (ir_count(c->in[0])) return quantile_at(c, ir_scalar(b, BASE_F64, 0.5));
  const ir_dims axes = trace_tag_axes(c->tags, ir_rank(c->in[0]));
  return array_keep_axes(c, ADD(ir_reduce(b, IR_ADD, c->in[0], &axes), NAN), &axes);
}

#define QUANTILE                                                                                   \
  .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH, .tags = ARRAY_AXES_TAGS, .kinds = BASE_KIND_FLOAT

TRACE_BINARY_TAGS(rg_quantile, quantile, QUANTILE, .apart = 1 << 1)
TRACE_UNARY_TAGS(rg_median, median, QUANTILE)

/* Sets */

enum { WITH_INDICES = 1, WITH_INVERSE = 2, WITH_COUNTS = 4 };

/* The other two ops get x, then its sorted elements, and then their order if a result needs it. */
static ir_value *sort_all(trace_op_call *c) {
  const bool with_order = c->op->variant & (WITH_INDICES | WITH_INVERSE);
  ir_value **sorted = sort_along(c->b, ir_flatten(c->b, c->in[0]), 0, false, with_order);
  trace_yield(c, sorted[0]);
  return with_order ? sorted[1] : NULL;
}

/* Where a run of equal values starts. */
static ir_value *run_starts(ir_builder *b, ir_value *sorted) {
  ir_value *differs = IS(sorted, NE, array_roll(b, sorted, 0, 1));
  return OR(IS(ir_positions(b, ir_shape(differs)), EQ, 0), differs);
}

static ir_value *count_runs(trace_op_call *c) {
  return ir_count_true(c->b, run_starts(c->b, c->in[1]));
}

static ir_value *unique(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0], *sorted = c->in[1], *starts = run_starts(b, sorted);
  const int64_t size = array_checked_size(c, ir_count_true(b, starts));
  ir_value *first, *next;
  if (size == IR_DYNAMIC) {
    first = array_find_marks(b, starts, size);
    next = array_positions_at(b, first, ADD(ir_counting(b, ir_count(first)), 1), ir_count(x));
  } else {
    ir_value *bounds = array_find_marks(b, starts, size + (size < INT64_MAX));
    first = ir_slice_axis(b, bounds, 0, 0, size);
    next = ir_slice_axis(b, bounds, 0, 1, size + 1);
  }
  ir_value *found = IS(first, LT, ir_count(x));
  ir_value *values = ir_take_at(b, sorted, first, 0);
  trace_yield(c, SELECT(found, values, array_spread(b, array_tag_fill(c, ir_dtype(x)), values)));
  if (c->op->variant & WITH_INDICES)
    trace_yield(c, SELECT(found, ir_take_at(b, c->in[2], first, 0), 0));
  if (c->op->variant & WITH_INVERSE) {
    ir_value *run = ir_convert(b, SUB(ir_running_true(b, starts), 1), BASE_I64);
    trace_yield(
        c, ir_reshape(b, array_by_segment(b, IR_ADD, run, c->in[2], ir_count(x)), ir_shape(x)));
  }
  return c->op->variant & WITH_COUNTS ? SUB(next, first) : NULL;
}

static void *make_set(const trace_call *c) {
  const trace_arrays results = array_apply_sized(c);
  return results.count == 1 ? (void *)results.at[0] : trace_list_new(results);
}

#define UNIQUE(result, name, with)                                                                 \
  result(name)(rg_arg x, int count, const rg_arg *tags) {                                          \
    static const array_sized_op op = {{.build = count_runs},                                       \
                                      {unique, .flags = TRACE_ANY_LENGTH,                          \
                                       .tags = ARRAY_SIZE_TAGS " RG_FILL", .variant = (with)},     \
                                      {sort_all, .flags = TRACE_ANY_LENGTH, .variant = (with)}};   \
    return TRACE_MAKE(result, make_set, .args = TRACE_ARGS(x), .tags = {count, tags},              \
                      .data = (void *)&op);                                                        \
  }

UNIQUE(rg_array, rg_unique_values, 0)
UNIQUE(rg_list, rg_unique_counts, WITH_COUNTS)
UNIQUE(rg_list, rg_unique_inverse, WITH_INVERSE)
UNIQUE(rg_list, rg_unique_all, WITH_INDICES | WITH_INVERSE | WITH_COUNTS)
