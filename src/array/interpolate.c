/* Linear interpolation, on a line and on a grid. */
#include "array/check.h"
#include "array/element.h"
#include "array/indexing.h"
#include "array/reduction.h"
#include "array/shape.h"

enum { MOST_GRID_AXES = 8 }; /* each doubles the number of corners */

static ir_value *element(ir_builder *b, ir_value *vector, ir_value *index, const ir_value *like) {
  return array_spread(b, ir_item(b, vector, 0, index), like);
}

static ir_value *interp(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = array_widen(b, c->in[0]), *xs = array_widen(b, c->in[1]),
           *ys = array_widen(b, c->in[2]);
  if (ir_rank(xs) == 1) ys = trace_agreeing(b, ys, ir_shape(xs));
  if (ir_rank(xs) != 1 || xs->type != ys->type || !ir_count(xs))
    TRACE_THROW("xs is %s and ys is %s, and they must be vectors of one length that is not 0",
                trace_value_str(c->in[1]), trace_value_str(c->in[2]));
  ir_value *first = ir_index(b, 0), *last = SUB(ir_length(b, ir_count(xs)), 1), *earlier, *later;
  if (ir_is_symbolic(ir_count(xs)) && !trace_here.recorder->maps_rows)
    trace_check(IS(last, LT, 0), NULL, "xs and ys are empty");
  array_neighbours(b, xs, &earlier, &later);
  if (array_checks_values(c))
    trace_check(CALL(NOT, IS(earlier, LE, later)), NULL,
                "xs must rise\n  hint: put xs and ys in the order of rg_argsort(xs)");
  ir_value *right = BINARY(IR_MAXIMUM, array_search(b, xs, x, true), 1);
  right = BINARY(IR_MINIMUM, right, array_spread(b, last, right));
  ir_value *left = SUB(right, 1), *x0 = ir_take_at(b, xs, left, 0),
           *y0 = ir_take_at(b, ys, left, 0);
  ir_value *slope = DIV(SUB(ir_take_at(b, ys, right, 0), y0), SUB(ir_take_at(b, xs, right, 0), x0));
  /* A point of the line is itself, even beside one that is not finite. */
  slope = SELECT(AND(IS(x, EQ, x0), CALL(NOT, CALL(IS_FINITE, slope))), 0, slope);
  ir_value *y = ADD(MUL(slope, SUB(x, x0)), y0);
  y = SELECT(IS(x, LT, element(b, xs, first, x)), element(b, ys, first, x), y);
  y = SELECT(IS(x, GE, element(b, xs, last, x)), element(b, ys, last, x), y);
  if (ir_is_symbolic(ir_count(xs))) y = SELECT(IS(right, LT, 0), NAN, y); /* the row is empty */
  return array_narrow(c, y);
}

rg_array(rg_interp)(rg_arg x, rg_arg xs, rg_arg ys, int count, const rg_arg *tags) {
  static const trace_op op = {interp, .operands = 3,
                              .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH | TRACE_IN_ROWS,
                              .tags = "RG_UNCHECKED", .kinds = BASE_KIND_FLOAT};
  return TRACE_APPLY(&op, count, tags, x, xs, ys);
}

/* One corner's share. Bit k of `corner` says whether it is the upper neighbour on axis k. */
static ir_value *share_of_corner(trace_op_call *c, ir_value *x, ir_value *coordinates,
                                 unsigned corner) {
  ir_builder *b = c->b;
  const array_mode mode = array_tag_mode(c->tags);
  ir_value *indices[MOST_GRID_AXES], *weight = NULL, *inside = NULL;
  for (int axis = 0; axis < ir_rank(x); axis++) {
    const int upper = (int)(corner >> axis & 1);
    ir_value *position = array_pick(b, coordinates, 0, axis), *below = CALL(FLOOR, position);
    ir_value *fraction = SUB(position, below), *index = ir_convert(b, ADD(below, upper), BASE_I64);
    indices[axis] = array_fold_index(b, index, ir_dim(x, axis), mode);
    ir_value *own = upper ? fraction : SUB(1, fraction), *fits = IS(index, EQ, indices[axis]);
    weight = weight ? MUL(weight, own) : own;
    inside = inside ? AND(inside, fits) : fits;
  }
  ir_value *value = ir_take(b, x, indices, ir_shape(weight), 0);
  if (mode == ARRAY_CONSTANT)
    value = SELECT(inside, value, array_spread(b, array_tag_fill(c, ir_dtype(x)), value));
  /* A corner of no weight does not count, even if it is NaN. */
  ir_value *is_moot = AND(IS(weight, EQ, 0), CALL(NOT, CALL(IS_FINITE, CALL(ABS, value))));
  return MUL(SELECT(is_moot, 0, value), ir_convert(b, weight, ir_dtype(x)));
}

static ir_value *map_coordinates(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = array_widen(b, c->in[0]), *coordinates = c->in[1];
  const ir_dims axes = ir_dims_range(0, ir_rank(x));
  array_require_rank(x, "x", 1, MOST_GRID_AXES);
  array_require_elements(x, &axes);
  array_require_kind(coordinates, "`coordinates`", ARRAY_REAL);
  if (!ir_rank(coordinates) || ir_dim(coordinates, 0) != ir_rank(x))
    TRACE_THROW("`coordinates` is %s, and its first axis must have an entry for each axis of %s",
                trace_value_str(coordinates), trace_value_str(c->in[0]));
  coordinates = ir_is_inexact(coordinates) ? array_widen(b, coordinates)
                                           : ir_convert(b, coordinates, BASE_F64);
  ir_value *sum = NULL;
  for (unsigned corner = 0; corner < 1u << ir_rank(x); corner++)
    sum = ir_sum(b, sum, share_of_corner(c, x, coordinates, corner));
  return array_narrow(c, sum);
}

TRACE_BINARY_TAGS(rg_map_coordinates, map_coordinates, .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH,
                  .tags = "RG_MODE RG_FILL", .apart = 1 << 1)
