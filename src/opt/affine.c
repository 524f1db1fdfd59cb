/* Finds indices that are an affine function of their position, without computing them. */
#include "opt/analysis.h"
#include "opt/match.h"

enum { MAX_DEPTH = 8 };

/* Small enough that no sum or product below overflows. */
static const opt_range index_limit = {-((opt_wide)1 << 40), (opt_wide)1 << 40};
static const opt_range factor_limit = {-(1 << 20), 1 << 20};

typedef struct {
  const ir_op *loop; /* NULL outside opt_affine_in_loop */
  int64_t trips;
} space;

opt_range opt_affine_range(const opt_affine *affine, const ir_dims *shape) {
  opt_range range = {affine->base, affine->base};
  for (int axis = 0; axis < shape->len; axis++) {
    opt_wide reach = (opt_wide)affine->step[axis] * (shape->at[axis] - 1);
    *(reach < 0 ? &range.low : &range.high) += reach;
  }
  return range;
}

static bool narrow(opt_wide number, opt_range limit, int64_t *narrowed) {
  *narrowed = (int64_t)number;
  return opt_within((opt_range){number, number}, limit);
}

static bool element(const ir_value *constant, int64_t offset, int64_t *number) {
  base_scalar value = base_load(ir_dtype(constant), constant->op->constant->blob->data, offset);
  return narrow(opt_widen(ir_dtype(constant), value), index_limit, number);
}

/* Fits the elements of a dense constant that lie in `shape` from `first` on. */
static bool fit(const ir_value *v, const ir_dims *shape, int64_t first, opt_affine *affine) {
  ir_dims strides = ir_dims_strides(ir_shape(v));
  if (!element(v, first, &affine->base)) return false;
  for (int axis = 0; axis < shape->len; axis++) {
    int64_t next = affine->base;
    if (shape->at[axis] > 1 && !element(v, first + strides.at[axis], &next)) return false;
    affine->step[axis] = next - affine->base;
  }
  for (int64_t i = 0, count = ir_dims_product(shape); i < count; i++) {
    int64_t offset = first, rest = i, found;
    opt_wide expected = affine->base;
    for (int axis = shape->len - 1; axis >= 0; rest /= shape->at[axis--]) {
      offset += rest % shape->at[axis] * strides.at[axis];
      expected += (opt_wide)(rest % shape->at[axis]) * affine->step[axis];
    }
    if (!element(v, offset, &found) || found != expected) return false;
  }
  return true;
}

static bool find(const ir_value *v, space where, int depth, opt_affine *affine);

static void add_scaled(opt_affine *sum, const opt_affine *term, int64_t factor) {
  sum->base += factor * term->base;
  for (int axis = 0; axis < BASE_MAX_RANK; axis++) sum->step[axis] += factor * term->step[axis];
}

static bool find_moved(const ir_op *op, const opt_affine *x, opt_affine *affine) {
  affine->base = x->base;
  for (int axis = 0; axis < ir_rank(op->in[0]); axis++) {
    if (x->step[axis] == 0) continue;
    int to = opt_place_of(op, axis);
    if (to < 0) return false;
    affine->step[to] = x->step[axis];
  }
  return true;
}

static bool find_computed(const ir_op *op, space where, int depth, opt_affine *affine) {
  opt_affine x, y;
  opt_wide number;
  int64_t factor = 1;
  if (op->in_count == 0 || !find(op->in[0], where, depth - 1, &x)) return false;
  switch (op->code) {
  case IR_BROADCAST_IN_DIM:
  case IR_RESHAPE: return !where.loop && find_moved(op, &x, affine);
  case IR_ADD:
  case IR_SUBTRACT:
    if (!find(op->in[1], where, depth - 1, &y)) return false;
    add_scaled(affine, &y, op->code == IR_ADD ? 1 : -1);
    break;
  case IR_MULTIPLY:
    if (!opt_constant_integer(op->in[1], &number) || !narrow(number, factor_limit, &factor))
      return false;
    break;
  case IR_NEGATE: factor = -1; break;
  case IR_CONVERT: break;
  default: return false;
  }
  add_scaled(affine, &x, factor);
  return true;
}

static bool find_unchecked(const ir_value *v, space where, int depth, opt_affine *affine) {
  opt_wide number;
  opt_counter counter;
  if (opt_constant_integer(v, &number)) return narrow(number, index_limit, &affine->base);
  if (!v->op)
    return where.loop && v->block == where.loop->regions[1] &&
           opt_find_counter(where.loop, v->index, &counter) &&
           narrow(counter.start, index_limit, &affine->base) &&
           narrow(counter.step, index_limit, &affine->step[0]);
  if (v->op->code == IR_CONSTANT) return fit(v, ir_shape(v), 0, affine);
  if (v->op->code != IR_IOTA) return depth > 0 && find_computed(v->op, where, depth, affine);
  affine->step[v->op->axis->axis] = ir_dim(v, v->op->axis->axis) > 1;
  return true;
}

static bool find(const ir_value *v, space where, int depth, opt_affine *affine) {
  *affine = (opt_affine){0};
  if (!base_is(ir_dtype(v), BASE_KIND_INTEGER) || ir_count(v) == 0) return false;
  if ((where.loop && ir_rank(v) > 0) || !find_unchecked(v, where, depth, affine)) return false;
  opt_range range = opt_affine_range(affine, where.loop ? &IR_DIMS(where.trips) : ir_shape(v));
  return opt_within(range, index_limit) && opt_within(range, opt_type_range(ir_dtype(v)));
}

bool opt_affine_of(const ir_value *v, int axis, int64_t position, opt_affine *affine) {
  if (axis >= ir_rank(v)) return find(v, (space){0}, MAX_DEPTH, affine);
  if (ir_defined_by(v, IR_CONSTANT) && !opt_splat(v)) {
    ir_dims shape = *ir_shape(v), strides = ir_dims_strides(&shape);
    shape.at[axis] = 1;
    *affine = (opt_affine){0};
    return ir_count(v) > 0 && fit(v, &shape, position * strides.at[axis], affine);
  }
  if (!find(v, (space){0}, MAX_DEPTH, affine)) return false;
  affine->base += position * affine->step[axis];
  affine->step[axis] = 0;
  return true;
}

bool opt_affine_in_loop(const ir_value *v, const ir_op *loop, int64_t trips, opt_affine *affine) {
  return find(v, (space){loop, trips}, MAX_DEPTH, affine);
}
