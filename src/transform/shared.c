/* Values that all the ranks share, in reverse mode.
 *
 * A shared value's cotangent is the sum of the ranks' own, so each holds only a part. Two things
 * follow. Each of P ranks seeds a shared loss with 1 / P. And the parts of a shared input's
 * gradient must be added up, which the transpose of BASE_REPLICATED does. That must happen once,
 * after all the input's uses and with no other exchange left to come:
 *
 *   f(replicated(x)) + g(x) + h(replicated(x))    becomes    y = replicated(x);  f(y) + g(y) + h(y)
 */
#include "transform/rules/rules.h"

#include <math.h>

#include "ir/fault.h"
#include "ir/toolkit/formula.h"
#include "transform/transform.h"

/* Inputs */

typedef BASE_LIST(ir_op *) ops;

static void list_replicated(base_arena *arena, ad_range range, ops *found) {
  AD_FOR_OPS (op, range) {
    for (int r = 0; r < op->region_count; r++)
      list_replicated(arena, ad_range_of(op->regions[r]), found);
    if (ir_is_exchange(op) && ir_exchange_of(op).kind == BASE_REPLICATED)
      BASE_PUSH(arena, found, op);
  }
}

static void redirect(ad_range range, const base_map *copies) {
  AD_FOR_OPS (op, range) {
    for (int i = 0; i < op->in_count; i++) op->in[i] = ir_mapped(copies, op->in[i]);
    for (int r = 0; r < op->region_count; r++) {
      const ir_values results = op->regions[r]->results;
      for (int i = 0; i < results.len; i++) results.at[i] = ir_mapped(copies, results.at[i]);
      redirect(ad_range_of(op->regions[r]), copies);
    }
  }
}

static bool is_copy_of(const ir_value *v, const ir_value *x) {
  while (v != x && ir_defined_by(v, IR_CONVERT)) v = v->op->in[0];
  return v == x;
}

void ad_share_inputs(const ir_builder *b, ad_range range, ir_values inputs) {
  base_arena *temp = base_temp_open();
  ops marks = {0};
  list_replicated(temp, range, &marks);
  if (!marks.len) {
    base_temp_close(temp);
    return;
  }
  ir_op *first = ad_range_first(range);
  base_map copies = {.arena = temp};
  for (int i = 0; i < inputs.len; i++)
    for (int k = 0; k < marks.len && !base_map_get(&copies, inputs.at[i]); k++)
      if (is_copy_of(marks.at[k]->in[1], inputs.at[i]))
        base_map_set(&copies, inputs.at[i],
                     ir_collective(&(ir_builder){b->module, range.block, first, marks.at[k]->loc},
                                   ir_exchange_of(marks.at[k]), NULL, inputs.at[i]));
  redirect((ad_range){range.block, first->prev, range.last}, &copies);

  /* A mark on what comes from the other inputs, such as a slice of one, stays where it is. */
  const ad_fact is_received = AD_BATCHED;
  ad_flow flow = ad_flow_of(temp, b, range);
  for (int i = 0; i < inputs.len; i++)
    if (inputs.at[i] && !base_map_get(&copies, inputs.at[i]))
      ad_flow_mark(&flow, inputs.at[i], AD_VARIED);
  ad_mark_received(&flow, range, is_received);
  ad_flow_spread(&flow, AD_VARIED);
  ad_flow_spread(&flow, is_received);
  for (int k = 0; k < marks.len; k++) {
    ir_op *op = marks.at[k];
    const unsigned facts = ad_flow_facts(&flow, op->in[1]);
    if (!(facts & is_received)) continue;
    if (facts & AD_VARIED)
      base_throw(BASE_INVALID, op->loc,
                 "rg_replicated of what an exchange gave would count its gradient on each rank\n"
                 "  hint: leave it out here, and use it on the function's shared arguments");
    op->code = IR_CONVERT;
    op->in++, op->in_count--;
  }
  base_temp_close(temp);
}

/* Losses, and other values that must be shared */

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
static void require_shared(ir_builder *b, int channel, ir_value *x, const char *otherwise) {
  const double close_units = ldexp(1, base_dtypes[BASE_F32].mantissa_bits / 2);
  ir_value *size = CALL(ABS, ir_convert(b, transform_stop_gradient(b, x), BASE_F32));
  ir_value *units = ir_convert(b, ir_bitcast(b, size, BASE_I32), BASE_I64);
  units = ir_reshape(b, SELECT(IS(x, LT, 0), CALL(NEGATE, units), units), &IR_DIMS(1));
  const ir_exchange_attrs largest = {BASE_ALL_REDUCE, channel, .combiner = BASE_MAXIMUM};
  ir_value *ends = ir_concatenate(b, 2, (ir_value *[]){units, CALL(NEGATE, units)}, 0);
  ir_value *spread = ir_reduce(b, IR_ADD, ir_collective(b, largest, NULL, ends), &IR_DIMS(0));
  ir_fail_if(b, AND(IS(spread, GT, close_units), IS(x, EQ, x)), spread, otherwise);
}

/* The ranks compare one sum, in which each element's place and sign count. */
void transform_require_shared(ir_builder *b, const ir_op *first, ir_value *x,
                              const char *otherwise) {
  channels used = {0};
  list_channels(&b->module->arena, first, &used);
  if (!used.numbers.len) return;
  const ir_dims flat = IR_DIMS(ir_count(x));
  x = ir_reshape(b, transform_stop_gradient(b, x), &flat);
  ir_value *sizes = CALL(ABS, ADD(x, ir_convert(b, MUL(CALL(ABS, x), 2), ir_dtype(x))));
  sizes = MUL(sizes, ADD(ir_iota(b, ir_dtype(sizes), &flat, 0), ir_count(x)));
  require_shared(b, used.numbers.at[used.numbers.len - 1], ir_reduce(b, IR_ADD, sizes, &IR_DIMS(0)),
                 otherwise);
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
  require_shared(b, question.channel, loss,
                 "the loss differs from rank to rank, and a gradient is of one loss that all ranks "
                 "share\n  hint: add up the ranks' parts with rg_all_reduce, or use rg_vjp");
  question.kind = BASE_PLACE;
  return DIV(one, ir_convert(b, ir_ask_rank(b, question, NULL, 1), ir_dtype(loss)));
}
