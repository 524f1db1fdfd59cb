/* The derivative of each op, stated once, and the sweeps that apply the rules.
 *
 * Both modes work in place, on ops that are already built: a rule reads an op's operands and
 * results, and builds only the derivative. Reverse mode transposes what the forward rule builds, so
 * only ops that are linear in an operand have a reverse rule of their own.
 *
 * Inside a sweep a complex cotangent pairs with a tangent as re(ct * t), which keeps conjugates out
 * of the holomorphic rules. ad_adjoint conjugates on the way in and out. */
#ifndef TRANSFORM_RULES_RULES_H
#define TRANSFORM_RULES_RULES_H

#include "ir/exchange.h"
#include "transform/flow.h"

enum { AD_OUTERMOST = 1 << 30 }; /* instead of inherited facts, for the user's own program */

typedef struct {
  ir_builder *b;
  ad_flow flow;
  unsigned inherited;   /* facts that hold for every value: those of the op being differentiated */
  base_map derivatives; /* by value: its tangent, or its cotangent so far */
  struct ad_nest *nest; /* in reverse mode, inside a loop; else NULL */
} ad_sweep;

/* t times the derivative by operand i, or NULL. Such a rule is its own transpose. */
typedef ir_value *ad_partial_rule(ir_builder *b, const ir_op *op, int i, ir_value *t);
/* Fills `dout` from `din`. Entries of either may be NULL. */
typedef void ad_jvp_rule(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout);
/* Accumulates into the active operands from `ct`, which has an entry for each result. */
typedef void ad_transpose_rule(ad_sweep *s, const ir_op *op, ir_value *const *ct);
/* The op's results again, from simpler ops, which are differentiated instead. */
typedef void ad_expansion(ir_builder *b, const ir_op *op, ir_value **out);

enum {
  AD_FLAT = 1 << 0,          /* piecewise constant */
  AD_FLAT_IN_FIRST = 1 << 1, /* in its first operand */
  AD_PAIRWISE = 1 << 2,      /* result i has a derivative by operand i alone */
  AD_POLE = 1 << 3,          /* at some operand, the result or a partial is not finite */
  AD_POLE_AT_ZERO = 1 << 4,  /* the same, unless the last operand is positive */
  AD_POLE_IF_COMPLEX = 1 << 5,
  AD_BOUNDED = 1 << 6,   /* the partials are always finite */
  AD_DISCARDS = 1 << 7,  /* it picks some elements, and the rest get a zero cotangent */
  AD_MATRIX = 1 << 8,    /* a factorisation or a solve, of each matrix of a batch */
  AD_OVERFLOWS = 1 << 9, /* a large operand gives a result and a partial that are not finite */
  AD_ROOT = 1 << 10,     /* at its pole the result is finite */
  AD_FLATTENS = 1 << 11, /* an infinite operand may give an infinite result, and the partial 0 */
};

/* A rule has `partial`, `jvp` (with `transpose`, if the op is linear) or `expand`; or `choose`, if
 * the derivative depends on the op's types, regions or target. */
typedef struct ad_rule {
  ad_partial_rule *partial;
  ad_partial_rule *partial_alone; /* NULL, or a better one for when the other operand is constant */
  ad_jvp_rule *jvp;
  ad_transpose_rule *transpose;
  ad_expansion *expand;
  const struct ad_rule *(*choose)(const ir_op *op);
  unsigned traits;
} ad_rule;

typedef const ad_rule *ad_rule_table[IR_OPCODE_COUNT];
#define AD_RULE(...) (&(const ad_rule){__VA_ARGS__})

extern const ad_rule_table ad_elementwise_rules, ad_function_rules, ad_norm_rules, ad_shape_rules,
    ad_index_rules, ad_reduce_rules, ad_product_rules, ad_linalg_rules, ad_mark_rules;

/* An op that has none gets a rule that throws. */
const ad_rule *ad_rule_for(const ir_op *op);
extern const ad_rule ad_missing_rule;

/* Ops that run one of their regions, which take no arguments. */
static inline bool ad_is_branching(const ir_op *op) {
  return op->code == IR_IF || op->code == IR_CASE || op->code == IR_CHECKPOINT;
}

/* Shared by the rules */

/* What v broadcasts or reshapes, or else v. */
static inline ir_value *ad_unmoved(ir_value *v) {
  while (v->op && (v->op->code == IR_BROADCAST_IN_DIM || v->op->code == IR_RESHAPE))
    v = v->op->in[0];
  return v;
}

/* The op itself, on the tangents. */
ad_jvp_rule ad_jvp_linear;
ad_expansion ad_expand_composite, ad_expand_reduction, ad_expand_scatter,
    ad_expand_select_and_scatter;
/* Applies a reduction's body to whole arrays. The results replace `left`. */
void ad_combine(ir_builder *b, const ir_block *region, ir_value **left, ir_value *const *right);
/* Accumulates the cotangent of x with `update` written at `starts`. */
void ad_transpose_update(ad_sweep *s, const ir_value *x, const ir_value *update,
                         ir_value *const *starts, ir_value *ct);
/* A scatter of single elements into a flat array, by a flat array of indices. */
extern const ir_gather_attrs ad_flat_scatter;

/* The axes of a dot's operand. */
typedef struct {
  ir_dims batch, contract, free;
  ir_dims free_in_result;
} ad_dot_side;

ad_dot_side ad_dot_side_of(const ir_op *op, int i);

/* Patterns of several ops */

/* For a root of a sum of squares, its rule; else NULL. */
const ad_rule *ad_norm_rule(const ir_op *op);
/* Another way to write the op's result, which has the derivative that the op's own rule would miss;
 * or NULL. It may use any value that the result is computed from. */
ad_expansion *ad_restatement(const ad_sweep *s, const ir_op *op);
/* The same, for a smooth function of an abs or a norm. */
ad_expansion *ad_without_kink(const ir_op *op);
/* z, if the op is x / (1 + exp(z)); else NULL. */
ir_value *ad_logistic_exponent(const ir_op *op);
/* For a restatement to add: where `where` holds, its derivatives by x are NaN. Elsewhere it is 0.
 */
ir_value *ad_unknown_slope(ir_builder *b, ir_value *where, ir_value *x);
/* The same as ad_restatement, for a factor a + k in an iteration to a tolerance. */
ad_expansion *ad_end_of_fraction(const ad_sweep *s, const ir_op *op);
/* These edit the function itself, and keep its values. Each returns whether it built any op. */
bool ad_prepare_idioms(ad_sweep *s, ad_range range);
bool ad_guard_convergence(const ad_sweep *s, ir_op *loop);
/* Marks what is AD_FROM_ABOVE or AD_FROM_BELOW, and throws at a bisection. */
void ad_find_idioms(ad_sweep *s, ad_range range);
void ad_refuse_bisection(const ad_sweep *s, const ir_op *op);
/* Whether v is computed from the variables in a few steps, if only by comparing them. */
bool ad_reads_variables(const ad_sweep *s, const ir_value *v);

/* Exchanges between ranks. exchange.c says why the sweeps treat them apart. */

const ad_rule *ad_exchange_rule(const ir_op *op);
/* Marks what the range's exchanges take as useful, and what they give as active. */
void ad_activate_exchanges(ad_flow *flow, ad_range range);
/* Marks all that the range's exchanges give. */
void ad_mark_received(ad_flow *flow, ad_range range, ad_fact fact);
/* Prepares the range for reverse mode, if it says that the ranks share some inputs (shared.c). */
void ad_share_inputs(const ir_builder *b, ad_range range, ir_values inputs);
/* For ad_seed_of_loss. */
ir_value *ad_share_of_seed(ir_builder *at, const ir_op *first, ir_value *loss);

/* Zeros */

/* Where v does not stay 0 as the variables move. It stands in until ad_find_supports runs. */
ir_value *ad_support(ir_builder *b, ir_value *v);
bool ad_is_question(const ir_op *op); /* whether it is such a stand-in */
/* The range holds a function of `inputs`, and its derivative for these tangents or cotangents.
 * Returns whether a loop now carries the support of a large array. In a rough search none does. */
bool ad_find_supports(const ir_builder *b, ad_range range, ir_values inputs, ir_values seeds,
                      bool is_rough);
/* The same for `gradients`, which it may replace (second_try.c). */
void ad_find_gradient_supports(ir_builder *b, ad_range range, ir_values inputs, ir_values seeds,
                               ir_value **gradients);

/* Sweeps */

/* Finds what is active between the inputs and the outputs. Entries of either may be NULL. If a rule
 * built the range, `inherited` is from ad_hazards; else it is AD_OUTERMOST. */
ad_sweep ad_sweep_begin(ir_builder *b, ad_range range, ir_values inputs, ir_values outputs,
                        unsigned inherited);
void ad_sweep_end(ad_sweep *s);
/* Whether the value lies on a path of derivatives from an input to an output. */
bool ad_is_active(const ad_sweep *s, const ir_value *v);
unsigned ad_facts(const ad_sweep *s, const ir_value *v);
/* The facts that the ops made for this op's derivative inherit. */
unsigned ad_hazards(const ad_sweep *s, const ir_op *op);
/* The active values that the op's regions use. */
ir_values ad_active_captures(const ad_sweep *s, const ir_op *op);

/* An op, written as other ops. */
typedef struct {
  ad_range range;
  ir_values inputs, outputs; /* the inputs are the active values that it uses */
} ad_expanded;

ad_expanded ad_expand(const ad_sweep *s, const ir_op *op, ad_expansion *expand);
/* The op's partial rule, with a guard if it needs one. */
ir_value *ad_partial(const ad_sweep *s, const ir_op *op, int i, ir_value *t, bool is_reverse);
/* Throws if a custom rule would miss a value that the op uses. */
void ad_check_custom(const ad_sweep *s, const ir_op *op);
void ad_require_linear_rule(const ir_builder *b, const ir_op *op);

/* The tangents of the outputs, NULL where they are zero. Each is built right behind its value. */
ir_value **ad_push_forward(ir_builder *b, ad_range range, ir_values inputs,
                           ir_value *const *tangents, ir_values outputs);
/* The gradients by the inputs, NULL where they are zero, built at `b`. */
ir_value **ad_adjoint(ir_builder *b, ad_range range, ir_values inputs, ir_values outputs,
                      ir_value *const *seeds);

/* Reverse mode, for the transpose rules and control flow */

/* ad_adjoint, for a range that a rule built. */
ir_value **ad_inner_adjoint(ir_builder *b, ad_range range, ir_values inputs, ir_values outputs,
                            ir_value *const *seeds, unsigned inherited);
void ad_pull_back(ad_sweep *s, ad_range range);
/* Each adds to v's cotangent, if v is active. The type is converted to v's. */
void ad_accumulate(ad_sweep *s, const ir_value *v, ir_value *ct);
void ad_accumulate_slice(ad_sweep *s, const ir_value *v, const ir_slice_attrs *slice, ir_value *ct);
/* The cotangent of real(v) or imag(v). */
void ad_accumulate_part(ad_sweep *s, const ir_value *v, ir_opcode part, ir_value *ct);
/* v's cotangent so far, or NULL. It is zero afterwards. */
ir_value *ad_take(ad_sweep *s, const ir_value *v);
/* ad_active_captures, with one of any that share their cotangent. */
ir_values ad_owned_captures(const ad_sweep *s, const ir_op *op);

/* The guard of a factorisation or a solve, on an operand's cotangent: a matrix whose `ct` are all
 * outside their support gets zeros instead of NaN, singular though it may be. */
ir_value *ad_guard_matrices(ad_sweep *s, const ir_op *op, ir_value *const *ct, ir_value *found);

void ad_reverse_branches(ad_sweep *s, ir_op *op, ir_value *const *ct);
void ad_reverse_loop(ad_sweep *s, ir_op *op, ir_value *const *ct);

#endif
