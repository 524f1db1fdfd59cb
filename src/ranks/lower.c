/* From exchanges to host calls.
 *
 * A call that fails on one rank must fail on all, or the others would return numbers that were
 * computed from its garbage. So a function that exchanges ends with BASE_FINISH on each channel. A
 * rank that has failed never gets there, and tells the others instead. */
#include "ranks/ranks.h"

#include "ir/backend.h"

#include <stdio.h>
#include <string.h>

enum { PLAN, PEERS };

static bool run_exchange(void *context, int in_count, const base_tensor *in, int out_count,
                         const base_tensor *out, base_error *error) {
  (void)context;
  void *buffers[1 + BASE_MOST_MESSAGES];
  for (int i = PEERS; i < in_count; i++) buffers[i - PEERS] = in[i].data;
  for (int i = 0; i < out_count; i++) buffers[in_count - PEERS + i] = out[i].data;
  const base_exchange *plan = in[PLAN].data;
  const char *failure = ranks_exchange(plan, buffers);
  const base_loc loc = {.file = *plan->file ? plan->file : NULL, plan->line};
  return !failure || base_fail(error, BASE_INVALID, loc, "%s", failure);
}

bool ranks_is_lowered(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL && op->custom->routine &&
         op->custom->routine->call == run_exchange;
}

/* Plans */

static uint32_t signature_of(const ir_exchange_attrs *how, const ir_type *type) {
  const int settings[] = {how->kind, how->number, how->combiner, type->dtype};
  const uint64_t hash = base_hash_bytes(0, settings, sizeof settings);
  return (uint32_t)base_hash_bytes(hash, type->shape.at, type->shape.len * sizeof(int64_t));
}

static void describe(base_arena *arena, base_exchange *plan, const ir_op *op) {
  static const char *const names[BASE_EXCHANGE_KINDS] = {
      "an all-reduce", "an all-gather", "a reduce-scatter",   "an all-to-all",
      "a broadcast",   "a receive",     "the end of its call"};
  const ir_value *first = plan->kind == BASE_MESSAGES && op->out_count ? op->out[0]
                          : plan->in_count                             ? op->in[1]
                                                                       : NULL;
  snprintf(plan->what, sizeof plan->what, "%s%s%s",
           names[plan->kind] ? names[plan->kind] : "a query", first ? " of " : "",
           first ? ir_type_str(arena, first->type) : "");
  const char *file = op->loc.file ? op->loc.file : "";
  const int64_t excess = base_max((int64_t)strlen(file) + 1 - (int64_t)sizeof plan->file, 0);
  snprintf(plan->file, sizeof plan->file, "%s", file + excess);
  plan->line = op->loc.line;
}

static ir_value *plan_for(ir_builder *b, const ir_op *op, const ir_exchange_attrs *how) {
  base_arena *temp = base_temp_open();
  const int in_count = op->in_count - 1, count = in_count + op->out_count;
  const int64_t words = (sizeof(base_exchange) + count * sizeof(base_message)) / sizeof(int32_t);
  base_exchange *plan = (base_exchange *)BASE_NEW(temp, int32_t, words);
  *plan = (base_exchange){how->kind,
                          how->channel,
                          how->number,
                          .combiner = how->combiner,
                          .members = ir_has_stack(how->kind) ? how->members : 0,
                          (int32_t)ir_count(op->in[0]),
                          in_count,
                          op->out_count};
  for (int i = 0; i < count; i++) {
    const ir_type *type = i < in_count ? op->in[1 + i]->type : op->out[i - in_count]->type;
    if (ir_type_bytes(type) > INT32_MAX)
      base_throw(BASE_UNSUPPORTED, op->loc,
                 "%s is past the limit of 2 GiB for one exchange\n  hint: exchange it in parts",
                 ir_type_str(temp, type));
    plan->arrays[i] = (base_message){(int32_t)ir_type_bytes(type), signature_of(how, type)};
    plan->dtype = type->dtype;
  }
  describe(temp, plan, op);
  ir_value *packed = ir_constant(b, BASE_I32, &IR_DIMS(words), plan);
  base_temp_close(temp);
  return packed;
}

/* The pass */

typedef BASE_LIST(int) channels;

typedef struct {
  ir_module *module;
  channels used, shared; /* those that are only asked about are not shared */
  base_loc last;
} lowering;

/* They are kept in the order of their making, which is the same on every rank. */
static void note_channel(base_arena *arena, channels *list, int channel) {
  for (int i = 0; i < list->len; i++)
    if (list->at[i] == channel) return;
  BASE_PUSH(arena, list, channel);
  for (int *at = list->at + list->len - 1; at > list->at && at[-1] > channel; at--) {
    at[0] = at[-1];
    at[-1] = channel;
  }
}

static void lower_op(lowering *l, ir_op *op) {
  const ir_exchange_attrs how = ir_exchange_of(op);
  ir_builder b = ir_builder_before(l->module, op);
  ir_value **in = BASE_NEW(&l->module->arena, ir_value *, PEERS + op->in_count);
  in[PLAN] = plan_for(&b, op, &how);
  for (int i = 0; i < op->in_count; i++) in[PEERS + i] = op->in[i];
  op->in = in;
  op->in_count += PEERS;
  static const ir_routine routine = {.call = run_exchange};
  ir_set_routine(l->module, op, &routine);
  if (how.kind != BASE_WITHDRAW) note_channel(&l->module->arena, &l->used, how.channel);
  if (how.kind < BASE_WITHDRAW) note_channel(&l->module->arena, &l->shared, how.channel);
  if (how.kind < BASE_FINISH) l->last = op->loc;
}

static void lower_block(lowering *l, ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->region_count; i++) lower_block(l, op->regions[i]);
    if (ir_is_exchange(op)) lower_op(l, op);
  }
}

int ranks_lower(ir_module *module, ir_func *entry) {
  lowering l = {.module = module};
  lower_block(&l, entry->body);
  ir_builder end = {module, entry->body, NULL, l.last};
  for (int i = 0; i < l.shared.len; i++)
    lower_op(&l, ir_exchange(&end, (ir_exchange_attrs){BASE_FINISH, .channel = l.shared.at[i]},
                             NULL, (ir_values){0}, 0, NULL));
  return l.used.len;
}
