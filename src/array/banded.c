/* Banded and tridiagonal solves, by Gaussian elimination with row swaps.
 *
 * Each trip of the loop holds a window: the few rows that reach the current column, from that
 * column on, with their right-hand sides. It takes in the next row, sets the pivot's row aside as a
 * row of U, eliminates, and moves one column to the right. It starts above the matrix, on rows of
 * the identity, so that the first rows are no special case.
 *
 * It is an op of the array library, built as IR, so that a call outside a trace is traced only
 * once. It works in double precision, since in single the residual of a fine mesh looks like a
 * singularity. */
#include "array/check.h"
#include "array/element.h"
#include "array/matrix.h"
#include "array/reduction.h"
#include "array/shape.h"

static ir_value *columns(ir_builder *b, ir_value *x, int64_t start, int64_t limit) {
  return ir_slice_axis(b, x, ir_rank(x) - 1, start, limit);
}

static ir_value *side_by_side(ir_builder *b, ir_value *x, ir_value *y) {
  return ir_concatenate(b, 2, (ir_value *[]){x, y}, 1);
}

/* `rows` has `width` coefficients and then the right-hand sides. Returns U in the same form. */
static ir_value *eliminate(ir_builder *b, ir_value *rows, int64_t width, int64_t lower) {
  const int64_t n = ir_dim(rows, 0), all = ir_dim(rows, 1);
  rows = ir_pad_axis(b, rows, NULL, 0, 0, lower);
  ir_value *start[] = {ir_convert(b, array_band(b, &IR_DIMS(lower, all), IR_EQ, 0), ir_dtype(rows)),
                       ir_full_like(b, rows, 0)};
  ir_loop loop = ir_counted_begin(b, ir_values_of(2, start));
  ir_value **s = loop.state;
  b = &loop.body;
  ir_value *next = array_new_axis(b, ir_stack_get(b, rows, loop.counter), 0);
  ir_value *window = ir_concatenate(b, 2, (ir_value *[]){s[0], next}, 0);
  ir_value *best = array_index_of_extreme(b, IR_MAXIMUM, CALL(ABS, array_pick(b, window, 1, 0)), 0);
  ir_value *pivot = ir_stack_get(b, window, best);
  window =
      ir_slice_axis(b, ir_stack_set(b, window, best, array_pick(b, window, 0, 0)), 0, 1, lower + 1);
  ir_value *leads = array_pick(b, window, 1, 0);
  leads = DIV(leads, array_spread(b, array_pick(b, pivot, 0, 0), leads));
  window = SUB(window, MUL(ir_by_row(b, leads, window), ir_by_column(b, pivot, window)));
  s[0] = side_by_side(b, ir_pad_axis(b, columns(b, window, 1, width), NULL, 1, 0, 1),
                      columns(b, window, width, all));
  s[1] = ir_stack_set(b, s[1], loop.counter, pivot);
  ir_value *upper = ir_counted_end(&loop, ir_index(loop.outer, n + lower))->out[1];
  return ir_slice_axis(loop.outer, upper, 0, lower, n + lower);
}

static ir_value *substitute(ir_builder *b, ir_value *upper, int64_t width) {
  const int64_t n = ir_dim(upper, 0), all = ir_dim(upper, 1);
  ir_value *x = ir_full_like(b, columns(b, upper, width, all), 0);
  ir_value *start[] = {ir_resize_matrix(b, x, width - 1, all - width), x};
  ir_loop loop = ir_counted_begin(b, ir_values_of(2, start));
  ir_value **s = loop.state;
  b = &loop.body;
  ir_value *i = SUB(n - 1, loop.counter), *row = ir_stack_get(b, upper, i);
  ir_value *known =
      ir_sum_over(b, MUL(ir_by_row(b, columns(b, row, 1, width), s[0]), s[0]), &IR_DIMS(0));
  x = DIV(SUB(columns(b, row, width, all), known),
          array_spread(b, array_pick(b, row, 0, 0), known));
  s[0] = ir_slice_axis(b, ir_concatenate(b, 2, (ir_value *[]){array_new_axis(b, x, 0), s[0]}, 0), 0,
                       0, width - 1);
  s[1] = ir_stack_set(b, s[1], i, x);
  return ir_counted_end(&loop, ir_index(loop.outer, n))->out[1];
}

/* `bands` is [width, n], as the caller gives it. */
static ir_value *solve(trace_op_call *c, ir_value *bands, int64_t lower, ir_value *given) {
  ir_builder *b = c->b;
  const int64_t width = ir_dim(bands, 0), n = ir_dim(bands, 1);
  if (ir_rank(given) < 1 || ir_rank(given) > 2 || ir_dim(given, 0) != n)
    TRACE_THROW("b is %s, and must be a vector or a matrix of %" PRId64 " rows",
                trace_value_str(given), n);
  if (!ir_count(given)) return given;
  const base_dtype wide = ir_is_complex(given) ? BASE_C128 : BASE_F64;
  ir_value *sides = ir_convert(b, ir_reshape(b, given, &IR_DIMS(n, ir_count(given) / n)), wide);
  /* Row i's coefficient d is that of column i + d - lower. */
  const ir_dims shape = IR_DIMS(n, width);
  ir_value *d = ir_iota(b, BASE_I64, &shape, 1);
  ir_value *column = SUB(ADD(ir_iota(b, BASE_I64, &shape, 0), d), lower);
  ir_value *rows =
      ir_take(b, ir_convert(b, bands, wide), (ir_value *[]){SUB(width - 1, d), column}, &shape, 0);
  rows = ir_mask(b, array_in_range(b, column, n), rows);
  ir_value *x = substitute(b, eliminate(b, side_by_side(b, rows, sides), width, lower), width);

  ir_value *near = ir_take_at(b, x, column, 0);
  ir_value *terms = MUL(ir_broadcast_in_dim(b, rows, ir_shape(near), &IR_DIMS(0, 1)), near);
  ir_value *is_solved = array_is_solved(b, sides, ir_sum_over(b, terms, &IR_DIMS(1)),
                                        array_direct_tolerance(ir_dtype(x)));
  x = array_unless_singular(c->tags, is_solved, x);
  return ir_convert(b, ir_reshape(b, x, ir_shape(given)), ir_dtype(given));
}

static ir_value *banded(trace_op_call *c) {
  array_require_rank(c->in[0], "`bands`", 2, 2);
  const int64_t lower = array_count_arg(c->params[0], "`lower`");
  if (lower >= ir_dim(c->in[0], 0))
    TRACE_THROW("`bands` is %s, which has no row for the diagonal above %" PRId64 " lower ones",
                trace_value_str(c->in[0]), lower);
  return solve(c, c->in[0], lower, c->in[1]);
}

static ir_value *tridiagonal(trace_op_call *c) {
  ir_builder *b = c->b;
  array_require_rank(c->in[3], "b", 1, 2);
  const int64_t n = ir_dim(c->in[3], 0);
  if (!n) return c->in[3];
  ir_value *bands[] = {
      ir_pad_axis(b, array_fit(b, c->in[2], "`above`", &IR_DIMS(n - 1)), NULL, 0, 1, 0),
      array_fit(b, c->in[1], "the diagonal", &IR_DIMS(n)),
      ir_pad_axis(b, array_fit(b, c->in[0], "`below`", &IR_DIMS(n - 1)), NULL, 0, 0, 1)};
  return solve(c, ir_reshape(b, ir_concatenate(b, 3, bands, 0), &IR_DIMS(3, n)), 1, c->in[3]);
}

rg_array(rg_solve_banded)(rg_arg bands, int64_t lower, rg_arg b, int count, const rg_arg *tags) {
  static const trace_op op = {banded, 2, ARRAY_FLOATING, .tags = "RG_ALLOW_SINGULAR"};
  return TRACE_APPLY(&op, count, tags, bands, b, lower);
}

rg_array(rg_solve_tridiagonal)(rg_arg below, rg_arg diagonal, rg_arg above, rg_arg b, int count,
                               const rg_arg *tags) {
  static const trace_op op = {tridiagonal, 4, ARRAY_FLOATING, .tags = "RG_ALLOW_SINGULAR"};
  return TRACE_APPLY(&op, count, tags, below, diagonal, above, b);
}
