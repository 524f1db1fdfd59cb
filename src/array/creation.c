/* Making arrays. */
#include "array/check.h"
#include "array/matrix.h"
#include "array/reduction.h"
#include "array/shape.h"
#include "compile/compile.h"
#include "ir/size.h"
#include "trace/object/settings.h"

#include <string.h>

/* Filled arrays */

static ir_value *filled(trace_op_call *c) {
  const ir_dims shape = trace_shape_arg(c->params[1]);
  return ir_full(c->b, ir_tensor_type(c->b->module, trace_dtype_arg(c->params[0]), &shape),
                 c->op->variant);
}

/* Eager mode makes an array on the host without running a program. */
static bool is_made_on_host(int tag_count) {
  return !trace_here.recorder && !tag_count && !compile_has_devices(trace_backend());
}

static void *unfilled(const trace_call *c) {
  const ir_dims shape = trace_shape_arg(c->args.at[1]);
  return trace_array_new(trace_dtype_arg(c->args.at[0]), &shape);
}

static void *cleared(const trace_call *c) {
  trace_array *array = unfilled(c);
  memset(trace_host_data(array), 0, trace_bytes(array));
  return array;
}

/* Threads would clear more elements sooner. */
static bool is_small(const rg_shape *shape) {
  double count = 1;
  for (int i = 0; i < shape->rank && i < RG_MAX_RANK; i++) count *= (double)shape->dims[i];
  return count <= 1 << 15;
}

#define FILLED(name, number)                                                                       \
  rg_array(name)(rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags) {                  \
    static const trace_op op = {filled, .flags = TRACE_ANY_LENGTH, .variant = (number)};           \
    if (!(number) && is_made_on_host(count) && is_small(&shape))                                   \
      return TRACE_MAKE(rg_array, cleared, .args = TRACE_ARGS(dtype, shape));                      \
    return TRACE_APPLY(&op, count, tags, dtype, shape);                                            \
  }

FILLED(rg_zeros, 0)
FILLED(rg_ones, 1)
FILLED(rg_empty, 0)

static ir_value *filled_like(trace_op_call *c) {
  const base_dtype dtype = trace_tag_dtype(c->tags, ir_dtype(c->in[0]));
  return ir_full(c->b, ir_with_dtype(c->b->module, c->in[0]->type, dtype), c->op->variant);
}

#define LIKE(number)                                                                               \
  filled_like, .flags = TRACE_IN_ROWS | TRACE_ANY_LENGTH | TRACE_STRONG, .tags = "RG_DTYPE",       \
               .variant = (number)

TRACE_UNARY_TAGS(rg_zeros_like, LIKE(0))
TRACE_UNARY_TAGS(rg_ones_like, LIKE(1))
TRACE_UNARY_TAGS(rg_empty_like, LIKE(0))

static rg_array assigned(rg_array array, rg_arg value) {
  return rg_assign(array, value) == RG_OK ? rg_keep(array) : (rg_array){0};
}

rg_array(rg_full)(rg_dtype dtype, rg_shape shape, rg_arg value, int count, const rg_arg *tags) {
  TRACE_COMPOSITE;
  if (!is_made_on_host(count)) return assigned((rg_zeros)(dtype, shape, count, tags), value);
  return assigned(TRACE_MAKE(rg_array, unfilled, .args = TRACE_ARGS(dtype, shape)), value);
}

rg_array(rg_full_like)(rg_arg x, rg_arg value, int count, const rg_arg *tags) {
  TRACE_COMPOSITE;
  return assigned((rg_zeros_like)(x, count, tags), value);
}

/* Ranges and grids */

static ir_value *integer_range(trace_op_call *c, base_dtype dtype) {
  ir_builder *b = c->b;
  const int64_t start = trace_integer(c->params[1], "the start of a range of integers");
  const int64_t stop = trace_integer(c->params[2], "the stop of a range of integers");
  const int64_t step = trace_tag_integer(c->tags, "RG_STEP", 1);
  int64_t distance;
  if (__builtin_sub_overflow(stop, start, &distance) || distance == INT64_MIN)
    TRACE_THROW("the range is too long");
  const bool is_empty = !distance || (distance > 0) != (step > 0);
  const int64_t count = is_empty ? 0 : (distance - (step > 0 ? 1 : -1)) / step + 1;
  if (count) {
    const int64_t last = start + (count - 1) * step;
    trace_scalar_as(RG_A_(start), dtype);
    trace_scalar_as(RG_A_(last), dtype);
  }
  return ADD(MUL(ir_iota(b, BASE_I64, &IR_DIMS(count), 0), step), start);
}

static ir_value *float_range(trace_op_call *c) {
  ir_builder *b = c->b;
  const double start = trace_number(c->params[1], "the start");
  const double step = trace_tag_number(c->tags, "RG_STEP", 1);
  const double count = ceil((trace_number(c->params[2], "the stop") - start) / step);
  if (!(count < 0x1p62) || !isfinite(step)) TRACE_THROW("the range is too long, or is not finite");
  return ADD(MUL(ir_iota(b, BASE_F64, &IR_DIMS((int64_t)fmax(count, 0)), 0), step), start);
}

static bool is_symbolic_arg(const trace_op_call *c, int index) {
  const rg_arg *given = &c->params[index];
  return given->kind == RG_KIND_INT && ir_is_size_in(c->b->module, given->value.integers[0]);
}

static ir_value *varying_range(trace_op_call *c, base_dtype dtype) {
  const double start = trace_number(c->params[1], "the start"),
               step = trace_tag_number(c->tags, "RG_STEP", 1);
  if (!(start >= 0 && start <= INT32_MAX && step >= 1 && step <= INT32_MAX) ||
      start != floor(start) || step != floor(step))
    TRACE_THROW("a range with a varying size must rise to it from 0 or more, in whole numbers\n"
                "  hint: count from 0 up to the size, and compute the range from that");
  return trace_convert_weak(trace_range_indices(c->b, c->params[2].value.integers[0],
                                                (int64_t)start, RG_END, (int64_t)step),
                            dtype);
}

static ir_value *arange(trace_op_call *c) {
  const base_dtype dtype = array_dtype_arg(c->params[0], BASE_KIND_NUMBER);
  if (trace_tag_number(c->tags, "RG_STEP", 1) == 0) TRACE_THROW("RG_STEP is 0");
  if (is_symbolic_arg(c, 1) || is_symbolic_arg(c, 2)) return varying_range(c, dtype);
  ir_value *range = base_is(dtype, BASE_KIND_INTEGER) ? integer_range(c, dtype) : float_range(c);
  return ir_convert(c->b, range, dtype);
}

rg_array(rg_arange)(rg_dtype dtype, rg_arg start, rg_arg stop, int count, const rg_arg *tags) {
  static const trace_op op = {arange, .flags = TRACE_ANY_LENGTH, .tags = "RG_STEP"};
  return TRACE_APPLY(&op, count, tags, dtype, start, stop);
}

static ir_value *linspace(trace_op_call *c) {
  ir_builder *b = c->b;
  const base_dtype dtype = array_dtype_arg(c->params[0], BASE_KIND_INEXACT);
  const int64_t size = array_count_arg(c->params[1], "the size");
  ir_value *steps =
      BINARY(IR_MAXIMUM, SUB(ir_length(b, size), !trace_tag(c->tags, "RG_NO_ENDPOINT")), 1);
  for (int i = 0; i < c->count; i++) trace_require_assignable(dtype, ir_dtype(c->in[i]));
  ir_value *index = ir_iota(b, BASE_I64, &IR_DIMS(size), 0);
  ir_value *position = ir_convert(b, index, base_is(dtype, BASE_KIND_FLOAT) ? BASE_F64 : BASE_C128);
  ir_value *start = array_spread(b, array_scalar(b, c->in[0], "the start"), position);
  ir_value *stop = array_spread(b, array_scalar(b, c->in[1], "the stop"), position);
  ir_value *x = ADD(MUL(position, DIV(SUB(stop, start), array_spread(b, steps, position))), start);
  return ir_convert(b, SELECT(IS(index, EQ, array_spread(b, steps, index)), stop, x), dtype);
}

rg_array(rg_linspace)(rg_dtype dtype, rg_arg start, rg_arg stop, int64_t size, int count,
                      const rg_arg *tags) {
  static const trace_op op = {linspace, .operands = 2, .flags = TRACE_STRONG | TRACE_ANY_LENGTH,
                              .tags = "RG_NO_ENDPOINT"};
  return TRACE_APPLY(&op, count, tags, start, stop, dtype, size);
}

static ir_value *meshgrid(trace_op_call *c) {
  if (c->count > BASE_MAX_RANK) TRACE_THROW("a grid has at most %d axes", BASE_MAX_RANK);
  ir_dims axes = ir_dims_range(0, c->count), shape = axes;
  if (c->count > 1 && !trace_tag(c->tags, "RG_MATRIX_INDEXING")) axes.at[0] = 1, axes.at[1] = 0;
  for (int i = 0; i < c->count; i++) {
    array_require_rank(c->in[i], "a vector", 1, 1);
    shape.at[axes.at[i]] = ir_count(c->in[i]);
  }
  for (int i = 0; i < c->count; i++)
    trace_yield(c, array_along(c->b, c->in[i], &shape, (int)axes.at[i]));
  return NULL;
}

rg_list(rg_meshgrid)(int count, const rg_arg *vectors) {
  static const trace_op op = {meshgrid, .flags = TRACE_ANY_LENGTH, .tags = "RG_MATRIX_INDEXING"};
  return TRACE_MAKE(rg_list, array_list_of_many, .tags = {count, vectors}, .data = (void *)&op);
}

/* Matrices */

ir_value *array_band(ir_builder *b, const ir_dims *shape, ir_direction direction, int64_t offset) {
  ir_value *above =
      SUB(ir_iota(b, BASE_I64, shape, shape->len - 1), ir_iota(b, BASE_I64, shape, shape->len - 2));
  return ir_compare(b, direction, above, ir_splat(b, above->type, (base_scalar){.i = offset}));
}

/* In the flattened matrix, a diagonal is a slice with a stride. */
ir_value *array_diagonal(ir_builder *b, ir_value *x, int64_t offset) {
  array_require_rank(x, "x", 2, BASE_MAX_RANK);
  const int axis = ir_rank(x) - 2;
  const int64_t rows = ir_dim(x, axis), columns = ir_dim(x, axis + 1);
  if (ir_is_symbolic(rows) && rows == columns && !offset) {
    ir_value *indices[BASE_MAX_RANK] = {0};
    indices[axis] = indices[axis + 1] = ir_counting(b, rows);
    return ir_take(b, x, indices, &IR_DIMS(rows), axis);
  }
  trace_require_fixed(&IR_DIMS(rows, columns));
  x = ir_join_axes(b, x, axis);
  if (!rows || !columns || offset >= columns || offset <= -rows)
    return ir_slice_axis(b, x, axis, 0, 0);
  const int64_t row = base_max(-offset, 0), column = base_max(offset, 0);
  return ir_slice_strided(b, x, axis, row * columns + column,
                          base_min(rows - row, columns - column), columns + 1);
}

static int64_t tag_offset(const trace_op_call *c) {
  return trace_tag_integer(c->tags, "RG_OFFSET", 0);
}

static ir_value *eye(trace_op_call *c) {
  const rg_arg *columns = trace_tag(c->tags, "RG_COLUMNS");
  const int64_t rows = array_count_arg(c->params[1], "the number of rows");
  const ir_dims shape = IR_DIMS(rows, columns ? array_count_arg(*columns, "RG_COLUMNS") : rows);
  return ir_convert(c->b, array_band(c->b, &shape, IR_EQ, tag_offset(c)),
                    trace_dtype_arg(c->params[0]));
}

rg_array(rg_eye)(rg_dtype dtype, int64_t rows, int count, const rg_arg *tags) {
  static const trace_op op = {eye, .flags = TRACE_ANY_LENGTH, .tags = "RG_COLUMNS RG_OFFSET"};
  return TRACE_APPLY(&op, count, tags, dtype, rows);
}

static ir_value *diag(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0];
  const int64_t offset = tag_offset(c);
  array_require_rank(x, "x", 1, 2);
  if (ir_rank(x) == 2) return array_diagonal(b, x, offset);
  if (offset < -INT32_MAX || offset > INT32_MAX) TRACE_THROW("RG_OFFSET is too large");
  if (offset) trace_require_fixed(ir_shape(x));
  x = ir_pad_axis(b, x, NULL, 0, base_max(offset, 0), base_max(-offset, 0));
  const ir_dims shape = IR_DIMS(ir_count(x), ir_count(x));
  return SELECT(array_band(b, &shape, IR_EQ, offset), ir_broadcast(b, x, &shape), 0);
}

static ir_value *triangle(trace_op_call *c) {
  ir_builder *b = c->b;
  array_require_rank(c->in[0], "x", 2, BASE_MAX_RANK);
  return SELECT(array_band(b, ir_shape(c->in[0]), c->op->variant, tag_offset(c)), c->in[0], 0);
}

TRACE_UNARY_TAGS(rg_diag, diag, .flags = TRACE_ANY_LENGTH, .tags = "RG_OFFSET")
TRACE_UNARY_TAGS(rg_tril, triangle, .flags = TRACE_ANY_LENGTH, .tags = "RG_OFFSET",
                 .variant = IR_LE)
TRACE_UNARY_TAGS(rg_triu, triangle, .flags = TRACE_ANY_LENGTH, .tags = "RG_OFFSET",
                 .variant = IR_GE)

static ir_value *one_hot(trace_op_call *c) {
  ir_builder *b = c->b;
  const int64_t count = array_count_arg(c->params[1], "the number of classes");
  ir_value *ids = array_checked_ids(c, c->in[0], "index", count);
  const int axis = ir_rank(c->in[0]);
  ir_dims shape = *ir_shape(c->in[0]);
  ir_dims_push(&shape, count);
  ir_value *classes = ir_iota(b, BASE_I64, &shape, axis);
  ir_value *index = array_unreduce(b, ids, classes, &IR_DIMS(axis));
  return ir_convert(b, IS(index, EQ, classes), trace_dtype_arg(c->params[0]));
}

rg_array(rg_one_hot)(rg_dtype dtype, rg_arg indices, int64_t classes, int count,
                     const rg_arg *tags) {
  static const trace_op op = {one_hot, .operands = 1, .flags = TRACE_ANY_LENGTH,
                              .tags = "RG_SKIP_OUT_OF_RANGE"};
  return TRACE_APPLY(&op, count, tags, indices, dtype, classes);
}
