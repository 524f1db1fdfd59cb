/* The derivatives of exchanges between ranks.
 *
 * The ranks' programs together are one function, and an exchange is a linear map within it. Its
 * transpose is another exchange: a message goes back the way that it came, a gather becomes a
 * scatter of sums, and a sum is its own.
 *
 * Each rank differentiates its own program, and cannot see the others'. A value that is constant
 * here may vary there, and one that is dead here may be needed there. So no choice about an
 * exchange may depend on what this rank does with it:
 *
 *   - every exchange is active, and sends zeros where it has nothing else (sweep.c);
 *   - its results are kept, never computed again on the spot (residuals.c);
 *   - a loop that holds one always runs backwards from checkpoints, whose number does not depend on
 *     any size, and repeats all the exchanges of each step that it repeats (checkpoints.c). */
#include "transform/rules/rules.h"

#include "ir/toolkit/formula.h"

static void mark_each(ad_flow *flow, int count, ir_value *const *values, unsigned facts) {
  for (int i = 0; i < count; i++)
    if (ir_is_inexact(values[i])) ad_flow_mark(flow, values[i], facts);
}

void ad_activate_exchanges(ad_flow *flow, ad_range range) {
  AD_FOR_OPS (op, range) {
    if (op->code == IR_WHILE || ad_is_branching(op)) {
      for (int r = op->code == IR_WHILE; r < op->region_count; r++)
        ad_activate_exchanges(flow, ad_range_of(op->regions[r]));
    } else if (ir_holds_exchange(op)) {
      mark_each(flow, op->in_count, op->in, AD_USEFUL);
      mark_each(flow, op->out_count, op->out, AD_VARIED | AD_USEFUL);
    }
  }
}

void ad_mark_received(ad_flow *flow, ad_range range, ad_fact fact) {
  AD_FOR_OPS (op, range) {
    for (int r = 0; r < op->region_count; r++)
      ad_mark_received(flow, ad_range_of(op->regions[r]), fact);
    if (op->region_count || !ir_holds_exchange(op)) continue;
    for (int i = 0; i < op->out_count; i++) ad_flow_mark(flow, op->out[i], fact);
  }
}

/* Messages */

/* Derivatives get other labels than values, so that no rank takes the one for the other. */
enum { TANGENT_LABELS = 1 << 20, COTANGENT_LABELS = 1 << 25 };

static void jvp_messages(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_message *messages = ir_messages_of(b, op);
  int count = 0;
  for (int i = 0; i < op->in_count - 1 + op->out_count; i++) {
    ir_message m = messages[i];
    if (!base_is(m.sent ? ir_dtype(m.sent) : m.received->dtype, BASE_KIND_INEXACT)) continue;
    if (m.sent) m.sent = ir_or_zeros(b, din[1 + i], m.sent);
    m.label = ADD(m.label, TANGENT_LABELS);
    messages[count++] = m;
  }
  ir_value **received = ir_messages(b, ir_exchange_of(op).channel, count, messages);
  for (int i = 0; i < op->out_count; i++)
    if (ir_is_inexact(op->out[i])) dout[i] = *received++;
}

/* They go back last first, for a peer that takes them one at a time. */
static void transpose_messages(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_builder *b = s->b;
  const ir_message *there = ir_messages_of(b, op);
  const int sends = op->in_count - 1;
  ir_message *messages = BASE_NEW(&b->module->arena, ir_message, sends + op->out_count);
  int count = 0;
  for (int i = sends + op->out_count - 1; i >= 0; i--) {
    const ir_value *v = i < sends ? op->in[1 + i] : op->out[i - sends];
    if (!ir_is_inexact(v)) continue;
    messages[count++] = (ir_message){there[i].peer, ADD(there[i].label, COTANGENT_LABELS),
                                     i < sends ? NULL : ir_or_zeros(b, ct[i - sends], v), v->type};
  }
  ir_value **received = ir_messages(b, ir_exchange_of(op).channel, count, messages);
  for (int i = sends; i > 0; i--)
    if (ir_is_inexact(op->in[i])) ad_accumulate(s, op->in[i], *received++);
}

/* Collectives */

static void jvp_collective(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  if (op->out_count && ir_is_inexact(op->out[0])) ad_jvp_linear(b, op, din, dout);
}

static void transpose_collective(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  if (!op->out_count || !ir_is_inexact(op->out[0])) return;
  ir_builder *b = s->b;
  const ir_exchange_attrs how = ir_exchange_of(op);
  ir_exchange_attrs back = {BASE_ALL_REDUCE, how.channel, .members = how.members};
  if (ir_gives_stack(how.kind)) back.kind = BASE_REDUCE_SCATTER;
  if (ir_takes_stack(how.kind)) back.kind = ir_gives_stack(how.kind) ? how.kind : BASE_ALL_GATHER;
  ir_value *found = ir_collective(b, back, op->in[0], ir_or_zeros(b, ct[0], op->out[0]));
  if (how.kind == BASE_BROADCAST) {
    back.kind = BASE_PLACE;
    found = ir_mask(b, IS(ir_ask_rank(b, back, op->in[0], 0), EQ, how.number), found);
  }
  ad_accumulate(s, op->in[1], found);
}

/* The members that hold a minimum or maximum share its derivative equally. */
static void jvp_extreme(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_exchange_attrs sum = ir_exchange_of(op);
  sum.combiner = BASE_SUM;
  ir_value *x = op->in[1], *holds = IS(x, EQ, op->out[0]);
  ir_value *holders = ir_collective(b, sum, op->in[0], ir_convert(b, holds, BASE_I32));
  ir_value *share =
      DIV(ir_or_zeros(b, din[1], x), ir_convert(b, BINARY(IR_MAXIMUM, holders, 1), ir_dtype(x)));
  dout[0] = ir_collective(b, sum, op->in[0], ir_mask(b, holds, share));
}

/* Any other that is no sum gets the rule of that reduction over all the members' values. */
static void expand_reduction(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_exchange_attrs how = ir_exchange_of(op);
  if (!how.members)
    base_throw(BASE_UNSUPPORTED, op->loc,
               "the derivative of this reduction needs the number of ranks\n"
               "  hint: import the function with RG_COMM");
  how.kind = ir_takes_stack(how.kind) ? BASE_ALL_TO_ALL : BASE_ALL_GATHER;
  out[0] = ir_reduce(b, ir_opcode_of(how.combiner), ir_collective(b, how, op->in[0], op->in[1]),
                     &IR_DIMS(0));
}

const ad_rule *ad_exchange_rule(const ir_op *op) {
  static const ad_rule messages = {.jvp = jvp_messages, .transpose = transpose_messages},
                       collective = {.jvp = jvp_collective, .transpose = transpose_collective},
                       extreme = {.jvp = jvp_extreme, .traits = AD_DISCARDS},
                       reduction = {.expand = expand_reduction, .traits = AD_DISCARDS};
  const ir_exchange_attrs how = ir_exchange_of(op);
  if (how.kind == BASE_MESSAGES) return &messages;
  const bool is_sum = !ir_combines(how.kind) || how.combiner == BASE_SUM;
  if (is_sum || !ir_is_inexact(op->in[1])) return &collective;
  return how.kind == BASE_ALL_REDUCE && how.combiner != BASE_PRODUCT ? &extreme : &reduction;
}
