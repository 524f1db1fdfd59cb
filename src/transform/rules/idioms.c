/* Ways of writing a function that give its value and hide its derivative.
 *
 * JAX gives such functions a rule of their own, which its exports lose. Each is either restated, in
 * a form whose derivative is right or NaN, or refused. */
#include <math.h>

#include "ir/toolkit/formula.h"
#include "transform/rules/rules.h"

enum { MOST_STEPS = 512 };                     /* of a search for a pattern */
static const double SHORTCUT_TOLERANCE = 1e-5; /* a hundred roundings of an f32 */

static bool is_zeros(const ir_value *v) { return ir_is_splat_of(v, 0) || ir_is_splat_of(v, -0.0); }

static ir_value *operand_of(const ir_value *v, ir_opcode code) {
  return v && ir_defined_by(v, code) ? v->op->in[0] : NULL;
}

typedef bool op_test(const ir_op *op, const ir_value *x);

/* An op that v is computed from, and that passes the test; or NULL. */
static const ir_op *find(const ir_value *v, op_test *passes, const ir_value *x, int *steps) {
  const ir_op *op = v->op, *found = NULL;
  if (!op || v == x || --*steps < 0) return NULL;
  if (passes(op, x)) return op;
  for (int i = 0; i < op->in_count && !found; i++)
    if (ir_is_inexact(op->in[i])) found = find(op->in[i], passes, x, steps);
  return found;
}

/* x, if the predicate is `x direction 0`, or says whether that holds of any element; else NULL. */
static ir_value *tested_for_zero(ir_value *predicate, ir_direction direction) {
  const ir_op *op = ad_unmoved(predicate)->op;
  if (op && op->code == IR_REDUCE && ir_region_opcode(op->regions[0]) == IR_OR)
    op = ad_unmoved(op->in[0])->op;
  bool is_test = op && op->code == IR_COMPARE && op->compare->direction == direction;
  return is_test && is_zeros(op->in[1]) ? op->in[0] : NULL;
}

/* Values filled in at 0. The select's other operand is the function on both sides of that point. */

/* select(x == 0, filling, formula), however it is spelt. */
typedef struct {
  ir_value *x, *filling, *formula;
  bool passes_nan; /* the test is `x != 0 || isnan(y)` */
} patch;

static patch patch_of(const ir_op *select) {
  ir_value *test = select->in[0], *x = tested_for_zero(test, IR_EQ);
  if (x) return (patch){x, select->in[1], select->in[2], false};
  const ir_op *either = ir_defined_by(ad_unmoved(test), IR_OR);
  const ir_op *nan = either ? ir_defined_by(ad_unmoved(either->in[1]), IR_COMPARE) : NULL;
  const bool passes_nan = nan && nan->in[0] == nan->in[1];
  x = tested_for_zero(passes_nan ? either->in[0] : test, IR_NE);
  return (patch){x, select->in[2], select->in[1], passes_nan};
}

/* g, if the formula is x g. */
static ir_value *cofactor_of(patch p) {
  const ir_op *product = ir_defined_by(p.formula, IR_MULTIPLY);
  for (int side = 0; product && side < 2; side++)
    if (ad_unmoved(product->in[side]) == ad_unmoved(p.x)) return product->in[1 - side];
  return NULL;
}

static bool is_logarithm(ir_value *v) {
  const ir_op *op = ad_unmoved(v)->op;
  if (op && op->code == IR_REDUCE) op = ad_unmoved(op->in[0])->op;
  if (op && op->code == IR_CONVERT) op = op->in[0]->op;
  return op && op->code == IR_LOG;
}

static void expand_to_formula(ir_builder *b, const ir_op *op, ir_value **out) {
  (void)b;
  out[0] = patch_of(op).formula;
}

/* x g has the slope g at 0. Where that is 0 or no number, the filling's derivative stands. */
static void expand_product(ir_builder *b, const ir_op *op, ir_value **out) {
  patch p = patch_of(op);
  ir_value *g = cofactor_of(p), *has_slope = AND(IS(g, NE, 0), IS(SUB(g, g), EQ, 0));
  out[0] = SELECT(has_slope, p.formula, ir_clone_with(b, op, op->in)->out[0]);
}

/* As slogdet writes the logarithm of a singular matrix's determinant. */
static bool is_patched_logarithm(const ad_sweep *s, const ir_op *select) {
  patch p = patch_of(select);
  return p.x && (ad_facts(s, p.x) & AD_VARIED) && ir_is_splat_of(p.filling, -INFINITY) &&
         is_logarithm(p.formula);
}

static bool is_steep_in(const ir_op *op, const ir_value *x) {
  return (op->code == IR_SQRT || op->code == IR_POWER) && op->in[0] == x;
}

static bool is_chosen_by(const ir_op *op, const ir_value *test) {
  return op->code == IR_SELECT && op->in[0] == test;
}

/* select(x == c, shortcut, formula), unless the select is there to keep x from a pole. */
static bool is_shortcut(const ad_sweep *s, const ir_op *select) {
  const ir_op *test = ir_defined_by(select->in[0], IR_COMPARE);
  base_scalar c;
  if (!test || test->compare->direction != IR_EQ || !ir_splat_value(test->in[1], &c) ||
      !isfinite(c.re))
    return false;
  const ir_value *x = test->in[0], *formula = select->in[2];
  return x->type == formula->type && !is_zeros(select->in[1]) && formula != x &&
         ad_is_active(s, x) && ad_is_active(s, formula) && !(ad_facts(s, x) & AD_BEFORE_ROOT) &&
         ir_block_of(x) == select->block && !find(formula, is_steep_in, x, &(int){MOST_STEPS}) &&
         !find(formula, is_chosen_by, select->in[0], &(int){MOST_STEPS});
}

ir_value *ad_unknown_slope(ir_builder *b, ir_value *where, ir_value *x) {
  return CALL(SIN,
              ir_mask(b, where, MUL(x, NAN))); /* every derivative of a sine reads its argument */
}

static ir_value *agrees_with(ir_builder *b, ir_value *shortcut, ir_value *formula) {
  return IS(CALL(ABS, SUB(shortcut, formula)), LT, MUL(CALL(ABS, shortcut), SHORTCUT_TOLERANCE));
}

/* Where the formula gives the same value, the function is smooth, and the shortcut says nothing of
 * its slope by x. */
static void expand_shortcut(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_value *agrees = AND(op->in[0], agrees_with(b, op->in[1], op->in[2]));
  out[0] =
      ADD(ir_clone_with(b, op, op->in)->out[0], ad_unknown_slope(b, agrees, op->in[0]->op->in[0]));
}

/* An index that is computed from tests of equality may choose among shortcuts, by a tree of
 * selects: index = (a == 0) + 2 (a == b). */

enum { MOST_CHOICES = 8 };

typedef struct {
  int count;
  ir_value *at[MOST_CHOICES];
} choices;

static const ir_value *index_of(const ir_op *select) {
  const ir_op *test = select ? ir_defined_by(select->in[0], IR_COMPARE) : NULL;
  const bool is_bound = test && test->compare->direction == IR_LT && ir_as_splat(test->in[1]);
  return is_bound && !ir_is_inexact(test->in[0]) ? test->in[0] : NULL;
}

static void list_formulas(choices *found, ir_value *v, const ir_value *index, int depth) {
  if (depth && index_of(ir_defined_by(v, IR_SELECT)) == index) {
    list_formulas(found, v->op->in[1], index, depth - 1);
    list_formulas(found, v->op->in[2], index, depth - 1);
    return;
  }
  for (int i = 0; i < found->count; i++)
    if (found->at[i] == v) return;
  if (found->count < MOST_CHOICES) found->at[found->count++] = v;
}

static void list_equalities(choices *found, const ir_value *v, const ir_op *select, int *steps) {
  const ir_op *op = v->op;
  if (!op || op->block != select->block || --*steps < 0) return;
  if (op->code == IR_COMPARE && op->compare->direction == IR_EQ && found->count < MOST_CHOICES &&
      op->in[0]->type == select->out[0]->type)
    found->at[found->count++] = op->out[0];
  for (int i = 0; i < op->in_count; i++)
    if (!ir_is_inexact(op->in[i])) list_equalities(found, op->in[i], select, steps);
}

static choices equalities_behind(const ir_op *select) {
  choices found = {0};
  if (index_of(select)) list_equalities(&found, index_of(select), select, &(int){MOST_STEPS});
  return found;
}

static void expand_indexed_shortcut(ir_builder *b, const ir_op *op, ir_value **out) {
  choices tests = equalities_behind(op), formulas = {0};
  list_formulas(&formulas, op->out[0], index_of(op), MOST_CHOICES);
  ir_value *y = out[0] = ir_clone_with(b, op, op->in)->out[0], *agreeing = NULL;
  for (int i = 0; i < formulas.count; i++) {
    ir_value *agrees = OR(agrees_with(b, y, formulas.at[i]), IS(y, EQ, formulas.at[i]));
    agreeing = ir_sum(b, agreeing, ir_convert(b, agrees, BASE_I32));
  }
  for (int i = 0; i < tests.count; i++) {
    ir_value *gap = SUB(tests.at[i]->op->in[0], tests.at[i]->op->in[1]);
    out[0] = ADD(out[0], ad_unknown_slope(b, AND(tests.at[i], IS(agreeing, GT, 1)), gap));
  }
}

static ad_expansion *restate_select(const ad_sweep *s, const ir_op *op) {
  if (is_patched_logarithm(s, op)) return expand_to_formula;
  if (is_shortcut(s, op)) return expand_shortcut;
  if (equalities_behind(op).count) return expand_indexed_shortcut;
  patch p = patch_of(op);
  if (!p.x || !(ad_facts(s, p.x) & AD_VARIED) || !is_zeros(p.filling) || !cofactor_of(p))
    return NULL;
  return p.passes_nan ? expand_to_formula /* xlogy */ : expand_product;
}

/* sign exp(logarithm), as det is written. The sign is filled in too, and is no constant 0. */
static bool is_patched_product(const ad_sweep *s, const ir_op *op) {
  const ir_value *converted = operand_of(op->in[1], IR_CONVERT);
  const ir_value *logarithm = operand_of(converted ? converted : op->in[1], IR_EXP);
  const ir_value *test = operand_of(op->in[0], IR_SELECT);
  return test && test == operand_of(logarithm, IR_SELECT) && is_patched_logarithm(s, logarithm->op);
}

static void expand_patched_product(ir_builder *b, const ir_op *op, ir_value **out) {
  out[0] = MUL(SELECT(IS(op->in[0], EQ, 0), NAN, op->in[0]), op->in[1]);
}

/* max(x, y) + log1p(exp(-|x - y|)), whose two kinks cancel. */

static bool is_log_add_exp(const ir_op *sum) {
  const ir_op *larger = ir_defined_by(sum->in[0], IR_MAXIMUM);
  const ir_value *power = operand_of(operand_of(sum->in[1], IR_LOG1P), IR_EXP);
  const ir_value *gap = operand_of(operand_of(power, IR_NEGATE), IR_ABS);
  if (!larger || !gap || larger->block != sum->block) return false;
  const ir_value *x = larger->in[0], *y = larger->in[1];
  if (is_zeros(y) && (gap == x || gap == operand_of(x, IR_NEGATE))) return true;
  const ir_op *minus = ir_defined_by(gap, IR_SUBTRACT);
  return minus &&
         ((minus->in[0] == x && minus->in[1] == y) || (minus->in[0] == y && minus->in[1] == x));
}

static void expand_log_add_exp(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_value *x = op->in[0]->op->in[0], *y = op->in[0]->op->in[1], *x_leads = IS(x, GT, y);
  ir_value *large = SELECT(x_leads, x, y);
  out[0] = ADD(large, CALL(LOG1P, CALL(EXP, SUB(SELECT(x_leads, y, x), large))));
}

/* x / (1 + exp(z)), which is how JAX exports the logistic function. Its exponential overflows. */

static const ir_op *exponential_below(const ir_op *op) {
  const ir_op *sum = op->code == IR_DIVIDE ? ir_defined_by(op->in[1], IR_ADD) : NULL;
  for (int side = 0; sum && side < 2 && !ir_is_complex(op->in[1]); side++) {
    const ir_op *power = ir_defined_by(sum->in[side], IR_EXP);
    if (power && power->block == op->block && ir_is_splat_of(sum->in[1 - side], 1)) return power;
  }
  return NULL;
}

ir_value *ad_logistic_exponent(const ir_op *op) {
  const ir_op *power = exponential_below(op);
  return power ? power->in[0] : NULL;
}

/* The slope of y = 1 / (1 + e) by z is -y (1 - y), and 1 - y is e y. Each keeps its digits on one
 * side of 0, and the series keeps those of the next derivative between. That takes no second
 * exponential, as IR_LOGISTIC's rule would.
 *
 * The result is only linear, with these slopes. They are built ahead of the op, which makes them
 * constants of this sweep and of no later one. */
static void expand_logistic(ir_builder *linear, const ir_op *op, ir_value **out) {
  static const double series[] = {1. / 4, -1. / 16, 1. / 96, -17. / 11520, 31. / 161280};
  ir_builder ahead = ir_builder_before(linear->module, (ir_op *)op), *b = &ahead;
  const ir_op *power = exponential_below(op);
  ir_value *x = op->in[0], *z = power->in[0], *y = DIV(1, op->in[1]), *square = MUL(z, z);
  ir_value *slope = MUL(y, SELECT(IS(z, GT, 0), SUB(1, y), MUL(power->out[0], y)));
  slope = MUL(x, SELECT(IS(square, LT, 0x1p-10), POLYNOMIAL(square, series), slope));
  b = linear;
  out[0] = SUB(MUL(x, y), MUL(z, slope));
}

/* sign(x) g(|x|) and select(x < 0, f(|x|), g(|x|)), which put a smooth function together from its
 * halves. The slope 0 of abs would hide that of the whole, so abs takes the slope of one half. */

/* Ops that can be repeated for one user. A copy is not one: it may be a variable of its own. */
static bool is_formula(const ir_op *op) {
  return op && ir_has_trait(op, IR_ELEMENTWISE) &&
         (op->code != IR_CONVERT || op->in[0]->type != op->out[0]->type);
}

/* The |x| in v's formula, or NULL. */
static ir_value *size_in(ir_value *v, const ir_value *x, int *steps) {
  if (!is_formula(v->op) || v == x || --*steps < 0) return NULL;
  ir_value *found = operand_of(v, IR_ABS) == x ? v : NULL;
  for (int i = 0; i < v->op->in_count && !found; i++)
    if (ir_is_inexact(v->op->in[i])) found = size_in(v->op->in[i], x, steps);
  return found;
}

typedef struct {
  int operand;    /* of the product or the select: the half that holds at 0 */
  ir_value *size; /* NULL if the op is neither */
  ad_fact slope;
} half;

static half half_of(const ir_op *op) {
  for (int side = 0; op->code == IR_MULTIPLY && side < 2; side++) {
    const ir_value *x = operand_of(op->in[side], IR_SIGN);
    ir_value *size = x && !ir_is_complex(x) ? size_in(op->in[!side], x, &(int){MOST_STEPS}) : NULL;
    if (size) return (half){!side, size, AD_FROM_ABOVE};
  }
  const ir_op *test = op->code == IR_SELECT ? ir_defined_by(op->in[0], IR_COMPARE) : NULL;
  const ir_direction direction = test ? test->compare->direction : IR_EQ;
  if (direction == IR_EQ || direction == IR_NE || !is_zeros(test->in[1])) return (half){0};
  const int at_zero = direction == IR_GE || direction == IR_LE ? 1 : 2;
  return (half){at_zero, size_in(op->in[at_zero], test->in[0], &(int){MOST_STEPS}),
                direction == IR_LT || direction == IR_GE ? AD_FROM_ABOVE : AD_FROM_BELOW};
}

static half active_half_of(const ad_sweep *s, const ir_op *op) {
  if (op->out_count != 1 || !ad_is_active(s, op->out[0])) return (half){0};
  half h = half_of(op);
  return h.size && ad_is_active(s, h.size) ? h : (half){0};
}

/* v's formula again, with `size` for its |x|. */
static ir_value *with_size(ir_builder *b, base_map *copies, ir_value *v, ir_value *size,
                           int *steps) {
  const ir_value *x = size->op->in[0];
  ir_value *copy = operand_of(v, IR_ABS) == x ? size : base_map_get(copies, v);
  if (copy) return copy;
  if (!is_formula(v->op) || !ir_is_inexact(v) || v == x || --*steps < 0) return v;
  ir_value **in = ir_new_values(b, v->op->in_count);
  bool differs = false;
  for (int i = 0; i < v->op->in_count; i++) {
    in[i] = with_size(b, copies, v->op->in[i], size, steps);
    differs |= in[i] != v->op->in[i];
  }
  copy = differs ? ir_clone_with(b, v->op, in)->out[0] : v;
  base_map_set(copies, v, copy);
  return copy;
}

/* Gives the half an |x| of its own, so that any other user of it, such as an L1 penalty, keeps the
 * slope 0. The optimiser merges the copies again. */
static bool separate_half(const ad_sweep *s, ir_op *op) {
  const half h = active_half_of(s, op);
  if (!h.size) return false;
  ir_builder b = ir_builder_before(s->b->module, op);
  base_map copies = {.arena = s->derivatives.arena};
  ir_value *size = ir_clone_with(&b, h.size->op, h.size->op->in)->out[0];
  op->in[h.operand] = with_size(&b, &copies, op->in[h.operand], size, &(int){MOST_STEPS});
  if (op->code == IR_SELECT) /* what its halves share is then still differentiated once */
    op->in[3 - h.operand] = with_size(&b, &copies, op->in[3 - h.operand], size, &(int){MOST_STEPS});
  return true;
}

static void mark_half(ad_sweep *s, const ir_op *op) {
  const half h = active_half_of(s, op);
  if (!h.size) return;
  ad_flow_mark(&s->flow, h.size, h.slope);
  if (op->code == IR_MULTIPLY) ad_flow_mark(&s->flow, op->out[0], h.slope);
}

static void expand_from_below(ir_builder *b, const ir_op *op, ir_value **out) {
  out[0] = SELECT(IS(op->in[0], GT, 0), op->in[0], CALL(NEGATE, op->in[0]));
}

static void expand_from_above(ir_builder *b, const ir_op *op, ir_value **out) {
  if (op->code == IR_ABS) {
    out[0] = SELECT(IS(op->in[0], LT, 0), CALL(NEGATE, op->in[0]), op->in[0]);
    return;
  }
  const int side = half_of(op).operand;
  ir_value *sign = op->in[!side], *g = op->in[side];
  out[0] = MUL(SELECT(AND(IS(sign, EQ, 0), IS(g, EQ, 0)), 1, sign), g);
}

ad_expansion *ad_restatement(const ad_sweep *s, const ir_op *op) {
  if (s->inherited != AD_OUTERMOST) return NULL;
  if (ad_facts(s, op->out[0]) & AD_FROM_ABOVE) return expand_from_above;
  if (ad_facts(s, op->out[0]) & AD_FROM_BELOW) return expand_from_below;
  if (op->code == IR_SELECT) return restate_select(s, op);
  if (op->code == IR_MULTIPLY && is_patched_product(s, op)) return expand_patched_product;
  if (ad_logistic_exponent(op)) return expand_logistic;
  if (op->code == IR_ADD) return is_log_add_exp(op) ? expand_log_add_exp : NULL;
  ad_expansion *last_factor = ad_end_of_fraction(s, op);
  return last_factor ? last_factor : ad_without_kink(op);
}

bool ad_prepare_idioms(ad_sweep *s, ad_range range) {
  bool built = false;
  AD_FOR_OPS (op, range) {
    for (int r = 0; r < op->region_count; r++)
      built |= ad_prepare_idioms(s, ad_range_of(op->regions[r]));
    built |= op->code == IR_WHILE ? ad_guard_convergence(s, op) : separate_half(s, op);
  }
  return built;
}

void ad_find_idioms(ad_sweep *s, ad_range range) {
  AD_FOR_OPS (op, range) {
    for (int r = 0; r < op->region_count; r++) ad_find_idioms(s, ad_range_of(op->regions[r]));
    mark_half(s, op);
    ad_refuse_bisection(s, op);
  }
}
