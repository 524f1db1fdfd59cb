/* Functions of sampled data: integrals, covariances and polynomials. */
#include "array/check.h"
#include "array/element.h"
#include "array/matrix.h"
#include "array/reduction.h"
#include "array/shape.h"

/* The distances from each sample to the next, in the type and the shape of `like`. */
static ir_value *widths(trace_op_call *c, const ir_value *like, int axis) {
  ir_builder *b = c->b;
  ir_value *points = array_tag_array(c, "RG_POINTS");
  if (!points) return ir_full_like(b, like, trace_tag_number(c->tags, "RG_STEP", 1));
  if (trace_tag(c->tags, "RG_STEP")) TRACE_THROW("it takes RG_STEP or RG_POINTS, and not both");
  array_require_kind(points, "RG_POINTS", ARRAY_REAL);
  if (ir_rank(points) != 1 || ir_count(points) != ir_dim(c->in[0], axis))
    TRACE_THROW("RG_POINTS is %s, and must be a vector as long as axis %d of %s",
                trace_value_str(points), axis, trace_value_str(c->in[0]));
  points = ir_is_inexact(points) ? array_widen(b, points) : ir_convert(b, points, BASE_F64);
  ir_value *later = array_all_but_one(b, points, 0, true);
  ir_value *gaps = SUB(later, array_all_but_one(b, points, 0, false));
  return array_along(b, ir_convert(b, gaps, ir_dtype(like)), ir_shape(like), axis);
}

static ir_value *trapezoid(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *y = array_widen(b, c->in[0]);
  const int axis = trace_tag_axis(c->tags, ir_rank(y), -1);
  ir_value *earlier = array_all_but_one(b, y, axis, false);
  ir_value *pairs = ADD(earlier, array_all_but_one(b, y, axis, true));
  ir_value *sum = ir_reduce(b, IR_ADD, MUL(pairs, widths(c, pairs, axis)), &IR_DIMS(axis));
  return array_narrow(c, MUL(sum, 0.5));
}

static ir_value *covariance(trace_op_call *c) {
  ir_builder *b = c->b;
  array_require_rank(c->in[0], "x", 1, BASE_MAX_RANK);
  ir_value *x = array_widen(b, c->in[0]);
  const int last = ir_rank(x) - 1;
  ir_value *freedom = SUB(ir_convert(b, ir_length(b, ir_dim(x, last)), BASE_F64),
                          trace_tag_number(c->tags, "RG_CORRECTION", 1));
  freedom = SELECT(IS(freedom, GT, 0), freedom, NAN);
  x = SUB(x, array_unreduce(b, array_mean(b, x, &IR_DIMS(last)), x, &IR_DIMS(last)));
  ir_value *products = array_matmul(b, x, last ? ir_dagger(b, x) : ir_conj(b, x));
  return array_narrow(c, DIV(products, array_spread(b, freedom, products)));
}

static ir_value *polyval(trace_op_call *c) {
  ir_builder *b = c->b;
  array_require_rank(c->in[0], "the array of coefficients", 1, 1);
  trace_require_fixed(ir_shape(c->in[0]));
  ir_value *coefficients = array_widen(b, c->in[0]), *x = array_widen(b, c->in[1]), *y = NULL;
  for (int64_t i = 0; i < ir_count(coefficients); i++)
    y = ir_sum(b, y ? MUL(y, x) : NULL, array_spread(b, array_pick(b, coefficients, 0, i), x));
  return array_narrow(c, ir_or_zeros(b, y, x));
}

TRACE_UNARY_TAGS(rg_trapezoid, trapezoid, .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH,
                 .tags = "RG_AXIS RG_STEP RG_POINTS")
TRACE_UNARY_TAGS(rg_cov, covariance, .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH,
                 .tags = "RG_CORRECTION")
TRACE_BINARY_TAGS(rg_polyval, polyval, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH,
                  .kinds = BASE_KIND_NUMBER)
