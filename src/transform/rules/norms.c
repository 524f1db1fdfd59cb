/* Derivatives of abs and of norms, which have a kink at 0, and of their squares, which have none.
 *
 * At the kink the slope is 0, by convention. The chain rule would go on to give |x|² the curvature
 * 0 there, for 2. So the slope is written in a way that has no derivative at the kink, which makes
 * such a curvature NaN. And a product that is smooth, as |x| |x| and sqrt(s) sqrt(s) are, is
 * differentiated as x x and s, which makes it exact. */
#include <math.h>

#include "ir/toolkit/formula.h"
#include "transform/rules/rules.h"

enum { MOST_STEPS = 256, MULTIPLE_DEPTH = 5 }; /* of the searches for a pattern */

static ir_value *radicand_of(const ir_op *op) {
  bool is_root = op->code == IR_SQRT || (op->code == IR_POWER && ir_is_splat_of(op->in[1], 0.5));
  return is_root ? op->in[0] : NULL;
}

static bool is_squares(const ir_value *v, int *steps);

/* s, if the op is select(s == 0, 0, sqrt(s)) for a sum of squares, as a norm is often written. The
 * root may have a select of its own, and the test may be turned round. */
static ir_value *guarded_radicand_of(const ir_op *op) {
  const ir_op *test = op->code == IR_SELECT ? ir_defined_by(op->in[0], IR_COMPARE) : NULL;
  if (!test || !ir_is_splat_of(test->in[1], 0)) return NULL;
  const ir_direction direction = test->compare->direction;
  const int taken = direction == IR_EQ || direction == IR_LE ? 2 : 1;
  const ir_op *root = ir_defined_by(op->in[taken], IR_SQRT);
  if (!root || direction == IR_LT || !ir_is_splat_of(op->in[3 - taken], 0)) return NULL;
  const ir_op *inner = ir_defined_by(root->in[0], IR_SELECT);
  ir_value *s = inner && inner->in[0] == op->in[0] ? inner->in[taken] : root->in[0];
  return s == test->in[0] && test->block == op->block && is_squares(s, &(int){MOST_STEPS}) ? s
                                                                                           : NULL;
}

/* What the op is the abs or the square root of, or NULL. */
static ir_value *inside_of(const ir_op *op) {
  return op->code == IR_ABS      ? op->in[0]
         : op->code == IR_SELECT ? guarded_radicand_of(op)
                                 : radicand_of(op);
}

/* A copy, which may be a variable of its own, hides what it was made from. */
static bool changes_precision(const ir_op *op) {
  return op->code == IR_CONVERT && op->in[0]->type != op->out[0]->type &&
         base_is(ir_dtype(op->in[0]), BASE_KIND_FLOAT);
}

/* Multiples of a root.
 *
 * A root is an abs or a square root, perhaps moved or converted. A multiple of it is made from it
 * by scaling, by adding multiples, and by a cap, min(multiple, limit), which does nothing near 0.
 * The search stays in one block, since a region's derivative sees only the values that it uses. */

static const ir_op *op_in(const ir_block *block, const ir_value *v) {
  return v->op && v->op->block == block ? v->op : NULL;
}

/* The abs or the square root behind v, if v is a root. */
static const ir_op *root_op(const ir_block *block, const ir_value *v) {
  const ir_op *op = op_in(block, v);
  for (int step = 0; op && step < MULTIPLE_DEPTH; step++, op = op_in(block, op->in[0])) {
    if (inside_of(op)) return op;
    if (!changes_precision(op) && !(ir_has_trait(op, IR_MOVES) && op->in_count == 1)) break;
  }
  return NULL;
}

static bool is_multiple(const ir_value *v, const ir_value *root, int depth);

/* Which operand of a product or a minimum is the multiple, or -1 unless just one is. */
static int multiple_side(const ir_op *op, const ir_value *root, int depth) {
  bool left = is_multiple(op->in[0], root, depth), right = is_multiple(op->in[1], root, depth);
  return left == right ? -1 : right;
}

static bool is_multiple(const ir_value *v, const ir_value *root, int depth) {
  const ir_op *op = op_in(root->op->block, v);
  if (v == root || !op || depth == 0) return v == root;
  switch (op->code) {
  case IR_NEGATE:
  case IR_DIVIDE: return is_multiple(op->in[0], root, depth - 1);
  case IR_ADD:
  case IR_SUBTRACT:
    return is_multiple(op->in[0], root, depth - 1) && is_multiple(op->in[1], root, depth - 1);
  case IR_MULTIPLY:
  case IR_MINIMUM: return multiple_side(op, root, depth - 1) >= 0;
  case IR_MAXIMUM: return op->in[0] == root && ir_is_splat_of(op->in[1], 0);
  case IR_CLAMP: return op->in[1] == root && ir_is_splat_of(op->in[0], 0);
  default: return false;
  }
}

/* A root of which both x and y are multiples, sought from `from` on; or NULL. */
static ir_value *common_root(const ir_block *block, ir_value *from, const ir_value *x,
                             const ir_value *y, int depth) {
  if (root_op(block, from))
    return is_multiple(x, from, MULTIPLE_DEPTH) && is_multiple(y, from, MULTIPLE_DEPTH) ? from
                                                                                        : NULL;
  const ir_op *op = op_in(block, from);
  ir_value *found = NULL;
  for (int i = 0; op && depth && ir_has_trait(op, IR_ELEMENTWISE) && i < op->in_count && !found;
       i++)
    found = common_root(block, op->in[i], x, y, depth - 1);
  return found;
}

/* For a product of two multiples of a root, that root. */
static ir_value *squared_root(const ir_op *op) {
  ir_value *x = op->in[0], *y = op->code == IR_MULTIPLY ? op->in[1] : x;
  return common_root(op->block, x, x, y, MULTIPLE_DEPTH);
}

typedef struct {
  ir_builder *b;
  ir_value *root;
  ir_value *near; /* NULL while the substitution holds everywhere; else where it does */
} substitution;

static void hold_near_zero(substitution *s, ir_value *limit) {
  ir_builder *b = s->b;
  if (!s->near) s->near = IS(s->root, LE, 0);
  if (limit) s->near = AND(s->near, IS(limit, GT, 0));
}

/* The root again, with `x` instead of its abs or square root. */
static ir_value *moved_like(substitution *s, const ir_value *root, ir_value *x) {
  const ir_op *op = root->op;
  if (inside_of(op)) return x;
  if (op->code == IR_CONVERT && base_dtypes[ir_dtype(root)].bits < base_dtypes[ir_dtype(x)].bits)
    hold_near_zero(s, NULL); /* the square may be out of range */
  x = moved_like(s, op->in[0], x);
  return ir_clone_with(s->b, op, &x)->out[0];
}

/* The multiple v again, with its root moved to `x` and without its caps. */
static ir_value *substituted(substitution *s, const ir_value *v, ir_value *x, int depth) {
  if (v == s->root) return moved_like(s, v, x);
  const ir_op *op = v->op;
  const bool either = op->code == IR_MULTIPLY || op->code == IR_MINIMUM;
  const int side = either ? multiple_side(op, s->root, depth - 1) : op->code == IR_CLAMP;
  ir_value *in[] = {op->in[0], op->in[op->in_count - 1]};
  ir_value *inner = substituted(s, op->in[side], x, depth - 1);
  switch (op->code) {
  case IR_MAXIMUM: return inner;
  case IR_CLAMP: hold_near_zero(s, op->in[2]); return inner;
  case IR_MINIMUM: hold_near_zero(s, op->in[1 - side]); return inner;
  case IR_ADD:
  case IR_SUBTRACT: in[1] = substituted(s, in[1], x, depth - 1); break;
  default: break;
  }
  in[side] = inner;
  return ir_clone_with(s->b, op, in)->out[0];
}

static ir_value *product_with(substitution *s, const ir_op *op, ir_value *x, ir_value *y) {
  const ir_value *left = op->in[0], *right = op->code == IR_MULTIPLY ? op->in[1] : left;
  ir_value *first = substituted(s, left, x, MULTIPLE_DEPTH);
  bool is_square = left == right && x == y;
  return ir_multiply(s->b, first, is_square ? first : substituted(s, right, y, MULTIPLE_DEPTH));
}

static void expand_square(ir_builder *b, const ir_op *op, ir_value **out) {
  substitution s = {b, squared_root(op), NULL};
  const ir_op *root = root_op(op->block, s.root);
  ir_value *x = inside_of(root);
  if (root->code != IR_ABS) {
    out[0] = product_with(&s, op, x, ir_full_like(b, x, 1));
  } else if (!ir_is_complex(x)) {
    out[0] = product_with(&s, op, x, x);
  } else {
    ir_value *real = CALL(REAL, x), *imag = CALL(IMAG, x),
             *first = product_with(&s, op, real, real);
    out[0] = ADD(first, product_with(&s, op, imag, imag));
  }
  if (s.near) out[0] = SELECT(s.near, out[0], ir_clone_with(b, op, op->in)->out[0]);
}

/* |x|^p is smooth enough above p = 2 that either side of 0 gives its derivatives. */
static void expand_power(ir_builder *b, const ir_op *op, ir_value **out) {
  const ir_op *root = op->in[0]->op;
  ir_value *x = inside_of(root);
  base_scalar p;
  ir_splat_value(op->in[1], &p);
  out[0] = root->code == IR_ABS ? BINARY(IR_POWER, SELECT(IS(x, LT, 0), CALL(NEGATE, x), x), p.re)
                                : BINARY(IR_POWER, x, p.re / 2);
}

static ad_expansion *restate_power(const ir_op *op) {
  base_scalar p;
  if (ir_is_complex(op->in[0]) || !ir_splat_value(op->in[1], &p)) return NULL;
  if (p.re == 2) return squared_root(op) ? expand_square : NULL;
  const ir_op *root = root_op(op->block, op->in[0]);
  return p.re > 2 && root && root == op->in[0]->op && !ir_is_complex(inside_of(root)) ? expand_power
                                                                                      : NULL;
}

/* For a - min(a, limit), the other half of a Huber loss, the limit. */
static ir_value *limit_of_excess(const ir_op *op) {
  const ir_op *cap = op_in(op->block, op->in[1]);
  ir_value *a = op->in[0];
  if (!cap || (cap->code != IR_MINIMUM && cap->code != IR_CLAMP)) return NULL;
  if (!common_root(op->block, a, a, op->in[1], MULTIPLE_DEPTH)) return NULL;
  if (cap->code == IR_CLAMP) return cap->in[1] == a ? cap->in[2] : NULL;
  for (int side = 0; side < 2; side++) {
    const ir_op *floor = ir_defined_by(cap->in[side], IR_MAXIMUM);
    if (cap->in[side] == a || (floor && floor->in[0] == a && ir_is_splat_of(floor->in[1], 0)))
      return cap->in[1 - side];
  }
  return NULL;
}

static void expand_excess(ir_builder *b, const ir_op *op, ir_value **out) {
  out[0] = SELECT(IS(op->in[0], LT, limit_of_excess(op)), 0, SUB(op->in[0], op->in[1]));
}

static bool is_dot_with_itself(const ir_op *op) {
  const ir_dot_attrs *dot = op->dot;
  return op->in[0] == op->in[1] && ir_dims_equal(&dot->lhs_batch, &dot->rhs_batch) &&
         ir_dims_equal(&dot->lhs_contract, &dot->rhs_contract) &&
         ir_rank(op->out[0]) == dot->lhs_batch.len;
}

static void expand_dot_of_sizes(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_value *x = op->in[0]->op->in[0];
  out[0] = ir_clone_with(b, op, (ir_value *[]){x, x})->out[0];
}

static bool is_dot_of_sizes(const ir_op *op) {
  const ir_op *size = op_in(op->block, op->in[0]);
  return size && size->code == IR_ABS && !ir_is_complex(size->in[0]) && is_dot_with_itself(op);
}

/* For max(x, -x), x. */
static ir_value *spelt_abs_of(const ir_op *op) {
  for (int side = 0; side < 2; side++)
    if (ir_defined_by(op->in[side], IR_NEGATE) && op->in[side]->op->in[0] == op->in[1 - side])
      return op->in[1 - side];
  return NULL;
}

static void expand_spelt_abs(ir_builder *b, const ir_op *op, ir_value **out) {
  out[0] = CALL(ABS, spelt_abs_of(op));
}

ad_expansion *ad_without_kink(const ir_op *op) {
  switch (op->code) {
  case IR_SQUARE:
  case IR_MULTIPLY: return squared_root(op) ? expand_square : NULL;
  case IR_POWER: return restate_power(op);
  case IR_DOT_GENERAL: return is_dot_of_sizes(op) ? expand_dot_of_sizes : NULL;
  case IR_MAXIMUM: return spelt_abs_of(op) && !ir_is_complex(op->in[0]) ? expand_spelt_abs : NULL;
  case IR_SUBTRACT: return limit_of_excess(op) ? expand_excess : NULL;
  default: return NULL;
  }
}

/* Sums of squares. One is flat wherever it is 0, so its root has a kink there and no pole. */

static bool are_squares(const ir_op *op, int *steps) {
  for (int i = 0; i < op->in_count; i++)
    if (ir_is_inexact(op->in[i]) && !is_squares(op->in[i], steps)) return false;
  return true;
}

/* The square of sqrt(x) is x, and no square. */
static bool is_true_square(const ir_op *op, int *steps) {
  const ir_value *root = squared_root(op);
  const ir_value *radicand = root ? radicand_of(root_op(op->block, root)) : NULL;
  return !radicand || is_squares(radicand, steps);
}

/* Positive, or a constant 0. */
static bool is_weight(const ir_value *v) {
  base_scalar number;
  if (ir_splat_value(v, &number)) return number.re >= 0;
  while (v->op && ir_has_trait(v->op, IR_MOVES) && v->op->in_count == 1) v = v->op->in[0];
  return ir_defined_by(v, IR_EXP) ||
         (ir_defined_by(v, IR_CONVERT) && ir_dtype(v->op->in[0]) == BASE_BOOL);
}

/* A positive splat would be an epsilon, which keeps the root from 0. */
static bool is_constant_squares(const ir_op *op) {
  const ir_value *v = op->out[0];
  if (ir_as_splat(v)) return ir_is_splat_of(v, 0) || ir_is_splat_of(v, -0.0);
  for (int64_t i = 0; i < ir_count(v); i++)
    if (base_load(ir_dtype(v), op->constant->blob->data, i).re < 0) return false;
  return true;
}

/* z conj(z), with the conjugate written out. */
static bool is_times_conjugate(const ir_value *v) {
  const ir_op *product = ir_defined_by(v, IR_MULTIPLY);
  for (int side = 0; product && side < 2; side++) {
    const ir_op *pair = ir_defined_by(product->in[side], IR_COMPLEX);
    const ir_op *minus = pair ? ir_defined_by(pair->in[1], IR_NEGATE) : NULL;
    if (!minus) continue;
    const ir_value *z = product->in[1 - side];
    const ir_op *real = ir_defined_by(pair->in[0], IR_REAL), *made = ir_defined_by(z, IR_COMPLEX);
    const ir_op *imag = ir_defined_by(minus->in[0], IR_IMAG);
    if (real && imag && real->in[0] == z && imag->in[0] == z) return true;
    if (made && made->in[0] == pair->in[0] && made->in[1] == minus->in[0]) return true;
  }
  return false;
}

static bool is_squares(const ir_value *v, int *steps) {
  const ir_op *op = v->op;
  if (!op || !base_is(ir_dtype(v), BASE_KIND_FLOAT) || --*steps < 0) return false;
  switch (op->code) {
  case IR_CONSTANT: return is_constant_squares(op);
  case IR_POWER: return ir_is_splat_of(op->in[1], 2) && is_true_square(op, steps);
  case IR_SQUARE: return is_true_square(op, steps);
  case IR_MULTIPLY:
    if (op->in[0] == op->in[1]) return is_true_square(op, steps);
    return (is_weight(op->in[0]) || is_squares(op->in[0], steps)) &&
           (is_weight(op->in[1]) || is_squares(op->in[1], steps));
  case IR_DOT_GENERAL: return is_dot_with_itself(op);
  case IR_REAL: return is_times_conjugate(op->in[0]);
  case IR_CONVERT: return changes_precision(op) && is_squares(op->in[0], steps);
  case IR_DIVIDE: return is_squares(op->in[0], steps);
  case IR_REDUCE:
  case IR_REDUCE_WINDOW:
  case IR_SCATTER: return ir_region_opcode(op->regions[0]) == IR_ADD && are_squares(op, steps);
  case IR_ADD:
  case IR_ABS:
  case IR_MAXIMUM:
  case IR_MINIMUM:
  case IR_SELECT:
  case IR_GATHER:
  case IR_DYNAMIC_SLICE: return are_squares(op, steps);
  default: return ir_has_trait(op, IR_MOVES) && are_squares(op, steps);
  }
}

/* The kinks */

/* x / size, for a size that is 0 only where the slope is to be 0. There the divisor is infinite,
 * and its derivative is 0 times that. */
static ir_value *over_size(ir_builder *b, ir_value *x, ir_value *size) {
  const base_dtype own = ir_dtype(x), wide = ir_sum_dtype(own); /* some lack an infinity */
  size = ir_convert(b, size, wide);
  ir_value *divisor = SELECT(IS(size, EQ, 0), MUL(ADD(size, 1), INFINITY), size);
  return ir_convert(b, DIV(ir_convert(b, x, wide), divisor), own);
}

static ir_value *partial_norm(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  (void)i;
  return over_size(b, t, MUL(op->out[0], 2));
}

const ad_rule *ad_norm_rule(const ir_op *op) {
  static const ad_rule norm = {.partial = partial_norm};
  const ir_value *radicand = radicand_of(op);
  return radicand && is_squares(radicand, &(int){MOST_STEPS}) ? &norm : NULL;
}

/* The slope of abs is written sign(x + x), which tells it from a sign that the user wrote, in a
 * printed program too. */
static ir_value *partial_abs(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  const bool may_overflow = base_dtypes[ir_dtype(t)].specials != BASE_FLOAT_IEEE;
  ir_value *x = may_overflow ? ir_convert(b, op->in[i], BASE_F32) : op->in[i];
  return MUL(t, ir_convert(b, CALL(SIGN, ADD(x, x)), ir_dtype(t)));
}

static bool is_slope_of_abs(const ir_op *sign) {
  const ir_op *sum = ir_defined_by(sign->in[0], IR_ADD);
  return sum && sum->in[0] == sum->in[1];
}

static ir_value *partial_jump(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  return ir_mask(b, IS(op->in[i], EQ, 0), MUL(t, NAN));
}

static void jvp_modulus(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  static const ir_opcode parts[] = {IR_REAL, IR_IMAG};
  for (int i = 0; i < 2; i++) {
    ir_value *direction = over_size(b, ir_unary(b, parts[i], op->in[0]), op->out[0]);
    dout[0] = ir_sum(b, dout[0], MUL(ir_unary(b, parts[i], din[0]), direction));
  }
}

/* dy = i y im(conj(y) t) / |z| */
static void jvp_phase(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_value *y = op->out[0];
  ir_value *turn = over_size(b, CALL(IMAG, MUL(din[0], ir_conj(b, y))), CALL(ABS, op->in[0]));
  dout[0] = MUL(BINARY(IR_COMPLEX, ir_or_zeros(b, NULL, turn), turn), y);
}

static const ad_rule *choose_abs(const ir_op *op) {
  static const ad_rule real = {.partial = partial_abs}, modulus = {.jvp = jvp_modulus};
  return ir_is_complex(op->in[0]) ? &modulus : &real;
}

static const ad_rule *choose_sign(const ir_op *op) {
  static const ad_rule flat = {.traits = AD_FLAT}, phase = {.jvp = jvp_phase, .traits = AD_POLE};
  static const ad_rule jump = {.partial = partial_jump, .traits = AD_POLE};
  return ir_is_complex(op->in[0]) ? &phase : is_slope_of_abs(op) ? &jump : &flat;
}

const ad_rule_table ad_norm_rules = {
    [IR_ABS] = AD_RULE(.choose = choose_abs),
    [IR_SIGN] = AD_RULE(.choose = choose_sign),
};
