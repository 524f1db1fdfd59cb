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

#include <math.h>

#include "ir/fault.h"
#include "ir/toolkit/formula.h"
#include "transform/transform.h"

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

/* Messages */

static void jvp_messages(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_message *messages = ir_messages_of(b, op);
  int count = 0;
  for (int i = 0; i < op->in_count - 1 + op->out_count; i++) {
    ir_message m = messages[i];
    if (!base_is(m.sent ? ir_dtype(m.sent) : m.received->dtype, BASE_KIND_INEXACT)) continue;
    if (m.sent) m.sent = ir_or_zeros(b, din[1 + i], m.sent);
    messages[count++] = m;
  }
  ir_value **received = ir_messages(b, ir_exchange_of(op).channel, count, messages);
  for (int i = 0; i < op->out_count; i++)
    if (ir_is_inexact(op->out[i])) dout[i] = *received++;
}

static void transpose_messages(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_message *messages = ir_messages_of(s->b, op);
  const int sends = op->in_count - 1;
  int count = 0;
  for (int i = 0; i < sends + op->out_count; i++) {
    const ir_value *v = i < sends ? op->in[1 + i] : op->out[i - sends];
    if (!ir_is_inexact(v)) continue;
    messages[count++] =
        (ir_message){messages[i].peer, messages[i].label,
                     i < sends ? NULL : ir_or_zeros(s->b, ct[i - sends], v), v->type};
  }
  ir_value **received = ir_messages(s->b, ir_exchange_of(op).channel, count, messages);
  for (int i = 1; i < op->in_count; i++)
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

/* A minimum, maximum or product gets the rule of that reduction over all the members' values. */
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
                       reduction = {.expand = expand_reduction, .traits = AD_DISCARDS};
  const ir_exchange_attrs how = ir_exchange_of(op);
  if (how.kind == BASE_MESSAGES) return &messages;
  const bool is_sum = !ir_combines(how.kind) || how.combiner == BASE_SUM;
  return is_sum || !ir_is_inexact(op->in[1]) ? &collective : &reduction;
}

/* Losses */

typedef struct {
  BASE_LIST(int) numbers;
  base_loc last;
} channels;

/* Each once, and that of the last exchange last. */
static void list_channels(base_arena *arena, const ir_op *first, channels *found) {
  for (const ir_op *op = first; op; op = op->next) {
    for (int r = 0; r < op->region_count; r++) list_channels(arena, op->regions[r]->first, found);
    if (!ir_is_exchange(op) || !ir_holds_exchange(op)) continue;
    const int channel = ir_exchange_of(op).channel;
    int kept = 0;
    for (int i = 0; i < found->numbers.len; i++)
      if (found->numbers.at[i] != channel) found->numbers.at[kept++] = found->numbers.at[i];
    found->numbers.len = kept;
    BASE_PUSH(arena, &found->numbers, channel);
    found->last = op->loc;
  }
}

/* The comparison is of integers, so that a second derivative passes it by. */
static void require_shared(ir_builder *b, int channel, ir_value *loss) {
  const double close_units = ldexp(1, base_dtypes[BASE_F32].mantissa_bits / 2);
  ir_value *size = CALL(ABS, ir_convert(b, transform_stop_gradient(b, loss), BASE_F32));
  ir_value *units = ir_convert(b, ir_bitcast(b, size, BASE_I32), BASE_I64);
  units = ir_reshape(b, SELECT(IS(loss, LT, 0), CALL(NEGATE, units), units), &IR_DIMS(1));
  const ir_exchange_attrs largest = {BASE_ALL_REDUCE, channel, .combiner = BASE_MAXIMUM};
  ir_value *ends = ir_concatenate(b, 2, (ir_value *[]){units, CALL(NEGATE, units)}, 0);
  ir_value *spread = ir_reduce(b, IR_ADD, ir_collective(b, largest, NULL, ends), &IR_DIMS(0));
  ir_fail_if(b, AND(IS(spread, GT, close_units), IS(loss, EQ, loss)), spread,
             "the loss differs from rank to rank, and a gradient is of one loss that all ranks "
             "share\n  hint: add up the ranks' parts with rg_all_reduce, or use rg_vjp");
}

/* If each of P ranks began with 1, the transposed sums would count a shared loss P times. */
ir_value *ad_share_of_seed(ir_builder *at, const ir_op *first, ir_value *loss) {
  channels used = {0};
  list_channels(&at->module->arena, first, &used);
  ir_value *one = ir_full_like(at, loss, 1);
  if (!used.numbers.len) return one;
  ir_builder *b = &(ir_builder){at->module, at->block, at->before, used.last};
  ir_exchange_attrs question = {BASE_STRANGERS, .channel = used.numbers.at[--used.numbers.len]};
  for (int i = 0; i < used.numbers.len; i++) {
    question.number = used.numbers.at[i];
    ir_fail_if(b, IS(ir_ask_rank(b, question, NULL, 0), GT, 0), ir_index(b, 0),
               "the function's last exchange leaves out ranks of an earlier one, so it is not "
               "clear which share the loss\n  hint: end with rg_all_reduce over all of them");
  }
  require_shared(b, question.channel, loss);
  question.kind = BASE_PLACE;
  return DIV(one, ir_convert(b, ir_ask_rank(b, question, NULL, 1), ir_dtype(loss)));
}
