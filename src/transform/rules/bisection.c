/* Refuses to differentiate a bisection.
 *
 * Its result moves with the variables, but they reach it through comparisons alone, so its steps
 * have the derivative 0. It is known by a choice between an end of a bracket and a point inside:
 *
 *   middle = (low + high) / 2;  low = f(middle) < 0 ? middle : low;  high = … ? high : middle; */
#include <math.h>

#include "transform/rules/rules.h"

enum { SEARCH_DEPTH = 6, MOST_STEPS = 128 };

/* The two values that a select or a branch chooses between. */
static bool choices_of(const ir_value *v, const ir_value *choices[2]) {
  const ir_op *op = v->op;
  if (!op || (op->code != IR_SELECT && !(ir_is_branch(op) && op->region_count == 2))) return false;
  for (int i = 0; i < 2; i++)
    choices[i] = op->code == IR_SELECT ? op->in[1 + i] : op->regions[i]->results.at[v->index];
  return true;
}

/* What a loop makes of its carried value v in one step, or NULL if v is none. */
static const ir_value *next_of(const ir_value *v) {
  const ir_op *loop = v->op ? NULL : v->block->owner;
  return loop && loop->code == IR_WHILE ? loop->regions[1]->results.at[v->index] : NULL;
}

/* The number that the op scales its first operand by, or NaN. */
static double scale_of(const ir_op *op) {
  base_scalar k;
  if (!op || (op->code != IR_MULTIPLY && op->code != IR_DIVIDE) || !ir_splat_value(op->in[1], &k))
    return NAN;
  return op->code == IR_MULTIPLY ? k.re : 1 / k.re;
}

/* A sum of multiples of two values, of which the first is given. */
typedef struct {
  const ir_value *terms[2];
  double weights[2];
} mixture;

static bool add_terms(mixture *m, const ir_value *v, double weight, int depth) {
  const ir_op *op = v == m->terms[0] || depth == 0 ? NULL : v->op;
  if (!isnan(scale_of(op))) return add_terms(m, op->in[0], weight * scale_of(op), depth - 1);
  if (op && (op->code == IR_ADD || op->code == IR_SUBTRACT))
    return add_terms(m, op->in[0], weight, depth - 1) &&
           add_terms(m, op->in[1], op->code == IR_ADD ? weight : -weight, depth - 1);
  if (v != m->terms[0] && !m->terms[1]) m->terms[1] = v;
  m->weights[v != m->terms[0]] += weight;
  return v == m->terms[0] || v == m->terms[1];
}

/* If v is chosen between an end and a mixture of that end with one more value, the mixture. */
static bool is_move(const ir_value *v, int stays, mixture *m) {
  const ir_value *choices[2];
  if (!choices_of(v, choices)) return false;
  *m = (mixture){.terms = {choices[stays]}};
  return add_terms(m, choices[1 - stays], 1, SEARCH_DEPTH) && m->terms[1];
}

/* The weights of a narrow type do not add up to 1 exactly. */
static bool lies_between(mixture m) {
  return m.weights[0] > 0 && m.weights[1] > 0 && fabs(m.weights[0] + m.weights[1] - 1) < 1e-2;
}

/* Whether v moves `end` towards `other`, but not just when `first` moves that one. A batched loop
 * wraps each step in a further choice. */
static bool moves_in_turn(const ir_value *v, const ir_value *end, const ir_value *other,
                          const ir_op *first, int first_stays, int depth) {
  const ir_value *choices[2];
  if (!v || depth == 0 || !choices_of(v, choices)) return false;
  for (int stays = 0; stays < 2; stays++) {
    mixture m;
    if (is_move(v, stays, &m) && m.terms[0] == end && m.terms[1] == other && lies_between(m))
      return v->op->in[0] != first->in[0] || stays != first_stays;
    if (choices[stays] == end &&
        moves_in_turn(choices[1 - stays], end, other, first, first_stays, depth - 1))
      return true;
  }
  return false;
}

/* In an unrolled search, the step before chose each end, one of them to be its middle. */
static bool share_a_middle(const ir_value *low, const ir_value *high) {
  const ir_value *x[2], *y[2];
  mixture m;
  if (!choices_of(low, x) || !choices_of(high, y)) return false;
  for (int stays = 0; stays < 2; stays++)
    if ((x[1 - stays] == y[0] || x[1 - stays] == y[1]) && is_move(low, stays, &m) &&
        lies_between(m))
      return true;
  return false;
}

static bool halves(const ir_value *width) {
  const ir_value *next = next_of(width);
  return next && scale_of(next->op) == 0.5 && next->op->in[0] == width;
}

/* The bracket is two ends, or an end and a width. */
static bool narrows_bracket(const ir_value *v) {
  for (int stays = 0; stays < 2; stays++) {
    mixture m;
    if (!is_move(v, stays, &m)) continue;
    const ir_value *end = m.terms[0], *other = m.terms[1];
    if (m.weights[0] == 1 && halves(other)) return true;
    if (lies_between(m) &&
        (share_a_middle(end, other) || moves_in_turn(next_of(other), other, end, v->op, stays, 2)))
      return true;
  }
  return false;
}

typedef bool value_test(const ad_sweep *s, const ir_value *v, const ir_value *sought);

/* Whether v is computed from a value that passes the test. */
static bool reads(const ad_sweep *s, const ir_value *v, value_test *passes, const ir_value *sought,
                  int *steps) {
  if (passes(s, v, sought)) return true;
  if (!v->op || v->op->code == IR_STOP_GRADIENT || --*steps < 0) return false;
  for (int i = 0; i < v->op->in_count; i++)
    if (reads(s, v->op->in[i], passes, sought, steps)) return true;
  return false;
}

static bool is_varied(const ad_sweep *s, const ir_value *v, const ir_value *sought) {
  (void)sought;
  return ad_facts(s, v) & AD_VARIED;
}

static bool is_same(const ad_sweep *s, const ir_value *v, const ir_value *sought) {
  (void)s;
  return v == sought;
}

/* A carried number that each step halves, or a power of two. */
static bool shrinks(const ad_sweep *s, const ir_value *v, const ir_value *sought) {
  (void)s, (void)sought;
  base_scalar k;
  if (ir_defined_by(v, IR_POWER))
    return ir_splat_value(v->op->in[0], &k) && (k.re == 0.5 || k.re == 2);
  return halves(v);
}

bool ad_reads_variables(const ad_sweep *s, const ir_value *v) {
  return reads(s, v, is_varied, NULL, &(int){MOST_STEPS});
}

/* Searches that are written in other ways. Their results have no derivative at all. */

/* Whether `decision` compares something that it computes from v with the variables. */
static bool tests_against_variables(const ad_sweep *s, const ir_value *decision,
                                    const ir_value *v) {
  return reads(s, decision, is_same, v, &(int){MOST_STEPS}) && ad_reads_variables(s, decision);
}

/* The point that is tested becomes one end or the other, wherever it lies. The ends are two carried
 * values, or the halves of one. */
static bool replaces_an_end(const ad_sweep *s, const ir_block *body, const ir_value *end) {
  const ir_op *choice = ir_defined_by(next_of(end), IR_SELECT);
  if (!choice) return false;
  const ir_op *x = ir_defined_by(choice->in[1], IR_CONCATENATE),
              *y = ir_defined_by(choice->in[2], IR_CONCATENATE);
  for (int side = 0; side < 2 && x && y && x->in_count == 2 && y->in_count == 2; side++)
    if (ad_unmoved(x->in[side]) == ad_unmoved(y->in[!side]) &&
        reads(s, x->in[side], is_same, end, &(int){MOST_STEPS}))
      return tests_against_variables(s, choice->in[0], end);
  for (int i = 0; i < body->results.len && choice->in[1] == end; i++) {
    const ir_op *other = ir_defined_by(body->results.at[i], IR_SELECT);
    if (other && other->in[0] == choice->in[0] && other->in[1] == choice->in[2] &&
        other->in[2] == body->args.at[i] &&
        reads(s, choice->in[2], is_same, end, &(int){MOST_STEPS}))
      return tests_against_variables(s, choice->in[0], choice->in[2]);
  }
  return false;
}

static bool decides_by(const ad_sweep *s, const ir_value *v, const ir_value *point) {
  return (ir_defined_by(v, IR_COMPARE) || ir_defined_by(v, IR_SIGN)) &&
         tests_against_variables(s, v, point);
}

/* A point that moves by halving steps, as a test of that point decides. */
static bool homes_in(const ad_sweep *s, const ir_value *point) {
  const ir_value *next = next_of(point);
  return !shrinks(s, point, NULL) && reads(s, next, shrinks, NULL, &(int){MOST_STEPS}) &&
         reads(s, next, decides_by, point, &(int){MOST_STEPS});
}

static bool is_search(const ad_sweep *s, const ir_op *op, int i) {
  const ir_value *v = op->code == IR_WHILE ? op->regions[1]->args.at[i] : op->out[i];
  if (!ir_is_inexact(v) || !(ad_facts(s, v) & AD_USEFUL)) return false;
  if (op->code != IR_WHILE) return narrows_bracket(v) && ad_reads_variables(s, op->in[0]);
  return !is_varied(s, v, NULL) && (replaces_an_end(s, op->regions[1], v) || homes_in(s, v));
}

void ad_refuse_bisection(const ad_sweep *s, const ir_op *op) {
  for (int i = 0; i < op->out_count; i++)
    if (is_search(s, op, i))
      base_throw(BASE_UNSUPPORTED, op->loc,
                 "this bisection only compares what is being differentiated, so the derivative "
                 "of its steps is not that of the point that it finds\n"
                 "  hint: give it a derivative with rg_custom_jvp or rg_stop_gradient; JAX's "
                 "custom_root must be differentiated before it is exported");
}
