/* What the direct solvers share, and a dense LU factorisation that is kept for many solves. */
#include "array/check.h"
#include "array/element.h"
#include "array/matrix.h"
#include "array/reduction.h"
#include "array/shape.h"

/* Rounding leaves a residual of about epsilon |A| |x|. That reaches this share of b only if x is
 * so large that a quarter of its digits at most can be right. */
double array_direct_tolerance(base_dtype dtype) { return pow(base_epsilon(dtype), 0.25); }

ir_value *array_size_of(ir_builder *b, ir_value *x) {
  return array_reduce_all(b, IR_MAXIMUM, CALL(ABS, x));
}

ir_value *array_is_solved(ir_builder *b, ir_value *rhs, ir_value *image, double tolerance) {
  return IS(array_size_of(b, SUB(rhs, image)), LE, MUL(array_size_of(b, rhs), tolerance));
}

void array_check_singular(trace_args tags, ir_value *is_singular, const char *or_else) {
  if (!trace_tag(tags, "RG_ALLOW_SINGULAR") && !trace_here.recorder->unchecked)
    trace_check(is_singular, NULL,
                "the matrix is singular to working precision%s\n"
                "  hint: see that each unknown is tied down; or take NaN with RG_ALLOW_SINGULAR",
                or_else);
}

static void check_sound(trace_args tags, ir_value *is_sound) {
  array_check_singular(tags, ir_unary(trace_builder(), IR_NOT, is_sound),
                       ", or a number is not finite");
}

ir_value *array_unless_singular(trace_args tags, ir_value *is_solved, ir_value *x) {
  ir_builder *b = trace_builder();
  check_sound(tags, is_solved);
  return MUL(x, array_spread(b, SELECT(is_solved, ir_scalar(b, BASE_F32, 1), NAN), x));
}

static ir_value *factor(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *a = array_widen(b, c->in[0]);
  if (ir_rank(a) != 2 || ir_rows(a) != ir_columns(a))
    TRACE_THROW("the matrix is %s, and must be square\n  hint: rg_vmap takes a batch",
                trace_value_str(c->in[0]));
  ir_value *order = ir_iota(b, BASE_I32, &IR_DIMS(ir_rows(a), 1), 0), *swaps;
  if (ir_count(a)) {
    a = array_lu(b, a, &swaps);
    order = ir_swap_rows(b, order, swaps);
    check_sound(c->tags, CALL(IS_FINITE, array_size_of(b, a)));
  }
  trace_yield(c, a);
  return ir_flatten(b, order);
}

ARRAY_UNARY_LIST(rg_lu_factor, factor, .flags = ARRAY_FLOATING, .tags = "RG_ALLOW_SINGULAR")

/* The operands are b, the factors and the order of the rows. */
static ir_value *solve(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *given = c->in[0], *factors = c->in[c->count > 1], *order = c->in[c->count - 1];
  if (c->count != 3 || ir_rank(order) != 1 || !base_is(ir_dtype(order), BASE_KIND_INTEGER) ||
      !ir_is_inexact(factors) ||
      !ir_dims_equal(ir_shape(factors), &IR_DIMS(ir_count(order), ir_count(order))))
    TRACE_THROW("`lu` must be the list that rg_lu_factor returns");
  const int64_t n = ir_count(order);
  if (ir_rank(given) < 1 || ir_rank(given) > 2 || ir_dim(given, 0) != n)
    TRACE_THROW("b is %s, and must be a vector or a matrix of %" PRId64 " rows",
                trace_value_str(given), n);
  const base_dtype dtype = trace_promote((trace_dtype){.dtype = ir_dtype(given)},
                                         (trace_dtype){.dtype = ir_dtype(factors)})
                               .dtype;
  ir_value *x = ir_convert(b, given, dtype);
  if (!ir_count(x)) return x;
  x = ir_take_at(b, ir_reshape(b, x, &IR_DIMS(n, ir_count(x) / n)), order, 0);
  return ir_reshape(b, array_solve_by_lu(b, ir_convert(b, factors, dtype), x), ir_shape(given));
}

rg_array(rg_lu_solve)(rg_list lu, rg_arg b) {
  static const trace_op op = {solve, 2, .flags = TRACE_LISTS};
  return TRACE_APPLY(&op, 0, NULL, b, lu);
}
