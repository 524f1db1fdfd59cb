/* The flow graph.
 *
 * A loop makes a cycle, so that one search does the work of iterating to a fixed point. Every edge
 * carries data, and some carry a derivative too. Those between integers do so as well, for
 * the sake of a float that goes through a bitcast and comes back. */
#include "transform/flow.h"

#include <math.h>

#include "transform/rules/rules.h"

typedef struct ad_edge {
  struct ad_node *to;
  struct ad_edge *next;
  bool derivative;
  bool bounds; /* what it leads to is finite, even if its source overflows */
} ad_edge;

typedef enum { NO_NUMBERS, INTEGERS, INEXACT } content;

typedef struct ad_node {
  unsigned facts;
  content holds;
  ad_edge *users, *sources;
} ad_node;

static ad_node *node_at(ad_flow *flow, const void *key, content holds) {
  ad_node *node = base_map_get(&flow->nodes, key);
  if (node) return node;
  node = BASE_NEW(flow->nodes.arena, ad_node, 1);
  node->holds = holds;
  base_map_set(&flow->nodes, key, node);
  BASE_PUSH(flow->nodes.arena, &flow->all, node);
  return node;
}

/* An empty array has no derivative to carry, which spares every rule that case. */
static ad_node *node_of(ad_flow *flow, const ir_value *v) {
  content holds = ir_is_inexact(v) ? INEXACT : INTEGERS;
  return node_at(flow, v, ir_count(v) == 0 || ir_dtype(v) == BASE_BOOL ? NO_NUMBERS : holds);
}

static void link_nodes(ad_flow *flow, ad_node *from, ad_node *to, bool derivative) {
  ad_edge *pair = BASE_NEW(flow->nodes.arena, ad_edge, 2);
  pair[0] = (ad_edge){to, from->users, derivative, false};
  pair[1] = (ad_edge){from, to->sources, derivative, false};
  from->users = &pair[0];
  to->sources = &pair[1];
}

static void add_edge(ad_flow *flow, ad_node *from, ad_node *to, bool derivative) {
  link_nodes(flow, from, to, derivative && from->holds && from->holds == to->holds);
}

void ad_flow_connect(ad_flow *flow, const ir_value *from, const ir_value *to) {
  add_edge(flow, node_of(flow, from), node_of(flow, to), true);
}

static void connect_each(ad_flow *flow, int count, ir_value *const *from, ir_value *const *to) {
  for (int i = 0; i < count; i++) ad_flow_connect(flow, from[i], to[i]);
}

void ad_flow_mark(ad_flow *flow, const ir_value *value, unsigned facts) {
  if (facts) node_of(flow, value)->facts |= facts;
}

unsigned ad_flow_facts(const ad_flow *flow, const ir_value *value) {
  const ad_node *node = base_map_get(&flow->nodes, value);
  return node ? node->facts : 0;
}

/* Poles that cannot be reached */

enum { SIGN_SEARCH_DEPTH = 8 }; /* a limit on each question's cost; past it, no sign is known */

typedef enum { ANY_SIGN, NOT_NEGATIVE, POSITIVE } known_sign;

/* For a softmax's exp(x - max(x)), which cannot overflow, the reduce that takes the maximum. */
static const ir_op *shift_of_exponential(const ir_op *exponential) {
  const ir_op *shift = exponential ? ir_defined_by(exponential->in[0], IR_SUBTRACT) : NULL;
  const ir_op *op = shift ? shift->in[1]->op : NULL;
  for (int depth = 0; op && depth < SIGN_SEARCH_DEPTH; depth++) {
    if (op->code == IR_REDUCE)
      return op->in[0] == shift->in[0] && ir_region_opcode(op->regions[0]) == IR_MAXIMUM ? op
                                                                                         : NULL;
    bool keeps_bound = op->code == IR_BROADCAST_IN_DIM || op->code == IR_RESHAPE ||
                       op->code == IR_STOP_GRADIENT || op->code == IR_MAXIMUM;
    op = keeps_bound ? op->in[0]->op : NULL;
  }
  return NULL;
}

static bool is_softmax_total(const ir_op *sum) {
  const ir_op *maximum = shift_of_exponential(ir_defined_by(sum->in[0], IR_EXP));
  return maximum && ir_dims_equal(&maximum->axes->axes, &sum->axes->axes);
}

static known_sign sign_of(const ir_value *v, int depth) {
  base_scalar number;
  if (!base_is(ir_dtype(v), BASE_KIND_FLOAT)) return ANY_SIGN;
  if (ir_splat_value(v, &number))
    return number.re > 0 ? POSITIVE : number.re == 0 ? NOT_NEGATIVE : ANY_SIGN;
  const ir_op *op = v->op;
  if (!op || depth == 0) return ANY_SIGN;
  switch (op->code) {
  case IR_ABS:
  case IR_EXP: return NOT_NEGATIVE;
  case IR_SQRT:
  case IR_RESHAPE:
  case IR_BROADCAST_IN_DIM: return sign_of(op->in[0], depth - 1);
  case IR_REDUCE:
    if (ir_region_opcode(op->regions[0]) != IR_ADD) return ANY_SIGN;
    if (is_softmax_total(op) && sign_of(op->in[1], depth - 1)) return POSITIVE;
    break;
  case IR_MULTIPLY:
    if (op->in[0] == op->in[1]) return NOT_NEGATIVE;
    break;
  case IR_ADD:
  case IR_DIVIDE: break;
  default: return ANY_SIGN;
  }
  known_sign x = sign_of(op->in[0], depth - 1), y = x ? sign_of(op->in[1], depth - 1) : ANY_SIGN;
  if (!x || !y) return ANY_SIGN;
  return op->code == IR_ADD && (x == POSITIVE || y == POSITIVE) ? POSITIVE : NOT_NEGATIVE;
}

/* As in rsqrt(variance + epsilon), or a division by a constant. */
static bool avoids_pole(const ir_op *op) {
  const ir_value *last = op->in[op->in_count - 1];
  base_scalar number;
  if (op->code == IR_DIVIDE && ir_splat_value(last, &number)) return number.re != 0;
  return sign_of(last, SIGN_SEARCH_DEPTH) == POSITIVE;
}

/* As in exp(-|x|), or a softmax. */
static bool avoids_overflow(const ir_op *op) {
  if (op->code != IR_EXP) return false;
  const ir_op *minus = ir_defined_by(op->in[0], IR_NEGATE);
  return shift_of_exponential(op) || (minus && sign_of(minus->in[0], SIGN_SEARCH_DEPTH));
}

/* A select that puts NaN instead of its other operand, as a gather's bounds check does, gives
 * no result that a guard would save. */
static bool selects_nan(const ir_op *op) {
  base_scalar number;
  for (int i = 1; i < 3; i++)
    if (ir_is_inexact(op->in[i]) && ir_splat_value(op->in[i], &number) && isnan(number.re))
      return true;
  return false;
}

static bool has_steep_root(const ir_op *op, unsigned traits) {
  base_scalar power;
  if (op->code == IR_POWER && ir_splat_value(op->in[1], &power)) return power.re < 1;
  return traits & AD_ROOT;
}

/* As derivatives do at a kink, where they have no slope. */
static bool scales_by_no_number(const ir_op *op) {
  base_scalar k;
  return op->code == IR_MULTIPLY && ir_is_inexact(op->in[1]) && ir_splat_value(op->in[1], &k) &&
         !isfinite(k.re);
}

static void mark_hazards(ad_flow *flow, const ir_op *op, unsigned traits) {
  if ((traits & AD_POLE_IF_COMPLEX) && ir_is_complex(op->in[0])) traits |= AD_POLE;
  if (scales_by_no_number(op)) traits |= AD_POLE;
  bool has_pole = (traits & AD_POLE) || ((traits & AD_POLE_AT_ZERO) && !avoids_pole(op));
  bool overflows = (traits & AD_OVERFLOWS) && !avoids_overflow(op);
  for (int i = 0; (has_pole || overflows) && i < op->out_count; i++)
    if (ir_is_inexact(op->out[i]))
      ad_flow_mark(flow, op->out[i],
                   (has_pole ? AD_AFTER_POLE : 0) | (overflows ? AD_AFTER_OVERFLOW : 0));
  unsigned facts = traits & AD_DISCARDS ? AD_MASKED : 0;
  if (op->code == IR_SELECT && !selects_nan(op)) facts = AD_MASKED | AD_SELECTED;
  if (has_pole) facts |= AD_BEFORE_POLE | (has_steep_root(op, traits) ? AD_BEFORE_ROOT : 0);
  for (int i = 0; i < op->in_count; i++) ad_flow_mark(flow, op->in[i], facts);
}

/* Building the graph */

static void add_range(ad_flow *flow, const ir_builder *b, ad_range range);

/* `chooser` decides what each of `chosen` holds, though none has a derivative by it. */
static void add_control(ad_flow *flow, const ir_value *chooser, int count,
                        ir_value *const *chosen) {
  for (int i = 0; i < count; i++)
    add_edge(flow, node_of(flow, chooser), node_of(flow, chosen[i]), false);
}

static void add_loop(ad_flow *flow, const ir_builder *b, const ir_op *op) {
  ir_block *test = op->regions[0], *body = op->regions[1];
  connect_each(flow, op->in_count, op->in, body->args.at);
  connect_each(flow, op->in_count, body->results.at, body->args.at);
  connect_each(flow, op->in_count, body->args.at, op->out);
  for (int i = 0; i < op->in_count; i++) add_control(flow, body->args.at[i], 1, &test->args.at[i]);
  add_control(flow, test->results.at[0], op->in_count, body->args.at);
  add_range(flow, b, ad_range_of(test));
  add_range(flow, b, ad_range_of(body));
}

static void add_branches(ad_flow *flow, const ir_builder *b, const ir_op *op) {
  if (op->in_count) add_control(flow, op->in[0], op->out_count, op->out);
  for (int i = 0; i < op->region_count; i++) {
    connect_each(flow, op->out_count, op->regions[i]->results.at, op->out);
    add_range(flow, b, ad_range_of(op->regions[i]));
  }
}

/* Whether the op, on the bits of a float, leaves at most those of its sign and its exponent, or
 * clears its last ones, as CHLO's decompositions do to split it in two. Either is a step function.
 */
static bool drops_mantissa(const ir_op *op) {
  base_scalar k;
  bool shifts = op->code == IR_SHIFT_RIGHT_LOGICAL || op->code == IR_SHIFT_RIGHT_ARITH;
  if ((!shifts && op->code != IR_AND) || !ir_splat_value(op->in[1], &k)) return false;
  int bits = base_dtypes[ir_dtype(op->in[0])].bits;
  const uint64_t cleared = ~k.u & (UINT64_MAX >> (64 - bits));
  if (!shifts && cleared && !(cleared & (cleared + 1))) return true;
  int mantissa = base_dtypes[bits == 64   ? BASE_F64
                             : bits == 32 ? BASE_F32
                                          : BASE_F16]
                     .mantissa_bits;
  return shifts ? k.u >= (uint64_t)mantissa : (k.u & ((UINT64_C(1) << mantissa) - 1)) == 0;
}

static void add_plain(ad_flow *flow, const ir_builder *b, const ir_op *op) {
  unsigned traits = ad_rule_for(op)->traits;
  mark_hazards(flow, op, traits);
  ad_node *hub = op->out_count == 1 ? node_of(flow, op->out[0]) : node_at(flow, op, INEXACT);
  bool derivative = !(traits & (AD_FLAT | AD_PAIRWISE)) && !drops_mantissa(op);
  if (op->code == IR_BITCAST) link_nodes(flow, node_of(flow, op->in[0]), hub, hub->holds);
  if (traits & AD_PAIRWISE) connect_each(flow, op->in_count, op->in, op->out);
  for (int i = 0; i < op->in_count; i++)
    add_edge(flow, node_of(flow, op->in[i]), hub,
             derivative && !(i == 0 && (traits & AD_FLAT_IN_FIRST)));
  const ir_value *exponent = ad_logistic_exponent(op);
  if (exponent) {
    node_of(flow, op->in[1])->users->bounds = true; /* the edge that was just added */
    ad_flow_connect(flow, exponent, op->out[0]);
  }
  for (int r = 0; r < op->region_count; r++) {
    ir_values captures = ir_block_captures(b, op->regions[r]);
    bool steers = r == 1 && ir_has_trait(op, IR_MARK); /* a custom rule computes no result */
    for (int i = 0; i < captures.len; i++)
      add_edge(flow, node_of(flow, captures.at[i]), hub, derivative && !steers);
  }
  for (int i = 0; op->out_count > 1 && i < op->out_count; i++)
    add_edge(flow, hub, node_of(flow, op->out[i]), derivative);
}

static void add_range(ad_flow *flow, const ir_builder *b, ad_range range) {
  for (const ir_op *op = range.last; op != range.after; op = op->prev) {
    if (op->code == IR_WHILE) {
      add_loop(flow, b, op);
    } else if (ad_is_branching(op)) {
      add_branches(flow, b, op);
    } else if (op->in_count || op->region_count) {
      add_plain(flow, b, op);
    }
  }
}

ad_flow ad_flow_of(base_arena *arena, const ir_builder *b, ad_range range) {
  ad_flow flow = {.nodes = {.arena = arena}};
  add_range(&flow, b, range);
  return flow;
}

static bool carries(const ad_edge *edge, ad_fact fact) {
  if (fact & (AD_BATCHED | AD_NEEDED)) return true;
  if (fact & AD_SINGULAR) return edge->to->holds == INEXACT && !edge->bounds;
  return edge->derivative;
}

void ad_flow_spread(ad_flow *flow, ad_fact fact) {
  bool forward = fact & (AD_VARIED | AD_SINGULAR | AD_LINEAR | AD_BATCHED);
  ad_node **pending = BASE_NEW(flow->nodes.arena, ad_node *, flow->all.len);
  int count = 0;
  for (int i = 0; i < flow->all.len; i++)
    if (flow->all.at[i]->facts & fact) pending[count++] = flow->all.at[i];
  while (count > 0) {
    const ad_node *node = pending[--count];
    for (const ad_edge *edge = forward ? node->users : node->sources; edge; edge = edge->next) {
      if ((edge->to->facts & fact) || !carries(edge, fact)) continue;
      edge->to->facts |= fact;
      pending[count++] = edge->to;
    }
  }
}
