/* Chooses, in linear time, which residuals to keep and which to compute again.
 *
 * Cheap ops fuse into the backward pass, so they are repeated, back to costly results and to the
 * region's arguments, which are kept. But a cheap result is kept instead where that saves memory.
 *
 * An array whose updates are undone (undo.c) costs nothing, but is there only from some op of the
 * backward pass on. What is read of it is read again at that point, or kept if it is due earlier.
 */
#include "transform/residuals.h"

#include <limits.h>
#include <stdlib.h>

enum {
  SHRINKING_FACTOR = 4, /* an op that reads so many times its result's size is kept */
  FEW_ELEMENTS = 8,     /* no vector shares the cost of a function among so few */
};

/* Times count the ops of the backward pass. */
typedef struct {
  int readers;        /* among the repeated ops and the backward pass */
  int64_t own_bytes;  /* kept for the sake of this value alone */
  int due, ready;     /* the first op that may need it, and the last that it needs */
  ir_value *restored; /* the backward pass's own copy, if that comes in time */
  bool free;          /* cheap to make from what is at hand anyway */
  bool keep;
  bool is_settled; /* it must be kept */
} residual;

typedef struct {
  base_map residuals, times;
  ad_residuals *r;
  const ad_nest *nest;
  ir_values outside; /* arrays from outside the region that the nest updates */
  bool keeps_functions;
} chooser;

ad_residuals ad_reverse_region(ad_sweep *s, ir_builder *b, ir_block *forward, ir_values wanted,
                               ir_values arrays) {
  ir_builder *outer = s->b;
  s->b = b;
  ad_pull_back(s, ad_range_of(forward));
  for (int i = 0; i < wanted.len; i++)
    ir_block_add_result(b->module, b->block,
                        ir_or_zeros(b, ad_take(s, wanted.at[i]), wanted.at[i]));
  for (int i = 0; i < arrays.len; i++)
    ir_block_add_result(b->module, b->block, ad_restored(b, s->nest, arrays.at[i]));
  s->b = outer;
  ad_prune(b, b->block);
  return (ad_residuals){.forward = forward, .backward = b->block};
}

/* NULL for a value from outside the region, unless the nest updates it. */
static residual *residual_of(chooser *c, const ir_value *v) {
  residual *found = base_map_get(&c->residuals, v);
  if (found) return found;
  ir_value *restored = c->nest ? base_map_get(&c->nest->restored, ad_storage(v)) : NULL;
  const bool is_outside = ir_block_of(v) != c->r->forward;
  if (is_outside && !restored && !ad_is_overwritten(c->nest, v)) return NULL;
  if (is_outside) BASE_PUSH(c->residuals.arena, &c->outside, (ir_value *)v);
  const int *time = restored && restored->op ? base_map_get(&c->times, restored->op) : NULL;
  found = BASE_NEW(c->residuals.arena, residual, 1);
  *found = (residual){.due = INT_MAX, .ready = time ? *time : 0, .restored = restored};
  base_map_set(&c->residuals, v, found);
  return found;
}

static bool is_function(const ir_op *op) {
  switch (op->code) {
  case IR_CBRT:
  case IR_EXP:
  case IR_EXPM1:
  case IR_LOG:
  case IR_LOG1P:
  case IR_LOGISTIC:
  case IR_SIN:
  case IR_COS:
  case IR_TAN:
  case IR_TANH:
  case IR_POWER:
  case IR_ATAN2:
  case IR_ERF:
  case IR_ERFC:
  case IR_LGAMMA:
  case IR_ASIN:
  case IR_ACOS:
  case IR_ATAN:
  case IR_SINH:
  case IR_COSH:
  case IR_ASINH:
  case IR_ACOSH:
  case IR_ATANH: return true;
  default: return ir_has_trait(op, IR_COMPOSITE);
  }
}

static bool is_cheap(const chooser *c, const ir_op *op) {
  switch (op->code) {
  case IR_CONSTANT:
  case IR_IOTA:
  case IR_BITCAST:
  case IR_DYNAMIC_SLICE:
  case IR_DYNAMIC_UPDATE_SLICE:
  case IR_GATHER:
  case IR_SHARDING:
  case IR_PAST_RULES:
  case IR_STOP_GRADIENT: return true;
  default:
    return ir_has_trait(op, IR_ELEMENTWISE | IR_MOVES) &&
           !(c->keeps_functions && is_function(op) && ir_count(op->out[0]) <= FEW_ELEMENTS);
  }
}

/* Restored arrays */

static void make_due(chooser *c, ir_values values, int time) {
  for (int i = 0; i < values.len; i++) {
    residual *r = residual_of(c, values.at[i]);
    if (r && time < r->due) r->due = time;
  }
}

static void drop_if_late(residual *r) {
  if (r->due <= r->ready) *r = (residual){.due = r->due};
}

/* A read is repeated right when its array is restored, or the next update would need a copy. */
static void time_operands(chooser *c, const ir_op *op, residual *result) {
  int due = result->due;
  for (int i = 0; i < op->in_count; i++) {
    const residual *operand = residual_of(c, op->in[i]);
    if (!operand || !operand->restored) continue;
    result->is_settled |= result->due <= operand->ready;
    if (i == 0 && due > operand->ready) due = operand->ready + 1;
  }
  for (int i = 0; i < op->in_count && !result->is_settled && result->due != INT_MAX; i++) {
    const residual *operand = residual_of(c, op->in[i]);
    if (operand && !operand->restored) make_due(c, ir_values_of(1, op->in + i), due);
  }
}

static void time_restored(chooser *c) {
  base_arena *arena = c->residuals.arena;
  int count = 0;
  IR_FOR_OPS (op, c->r->backward)
    base_map_set(&c->times, op, base_arena_copy(arena, &(int){++count}, 1, sizeof count));
  count = 0;
  IR_FOR_OPS (op, c->r->backward) {
    make_due(c, ir_values_of(op->in_count, op->in), ++count);
    if (op->region_count) make_due(c, ir_captures(arena, op), count);
  }
  make_due(c, c->r->backward->results, count + 1);
  for (int i = 0; i < c->outside.len; i++) drop_if_late(residual_of(c, c->outside.at[i]));
  ir_values args = c->r->forward->args;
  for (int i = 0; i < args.len; i++) drop_if_late(residual_of(c, args.at[i]));
  IR_FOR_OPS (op, c->r->forward)
    for (int i = 0; i < op->out_count; i++) drop_if_late(residual_of(c, op->out[i]));
  IR_FOR_OPS_BACKWARD (op, c->r->forward)
    if (is_cheap(c, op) && !residual_of(c, op->out[0])->restored)
      time_operands(c, op, residual_of(c, op->out[0]));
}

/* Choosing */

static void classify(chooser *c, ad_keep_policy policy) {
  IR_FOR_OPS (op, c->r->forward) {
    bool keep = op->code == IR_CUSTOM_CALL && ir_has_effect(op), is_free = is_cheap(c, op);
    if (policy == AD_KEEP_COSTLY || ir_holds_exchange(op)) keep = !is_cheap(c, op);
    for (int i = 0; i < op->in_count && policy == AD_KEEP_COSTLY && is_cheap(c, op); i++) {
      const residual *operand = residual_of(c, op->in[i]);
      if (!operand || operand->free || operand->restored) continue;
      is_free = false;
      keep = keep || ir_count(op->out[0]) * SHRINKING_FACTOR <= ir_count(op->in[i]);
    }
    for (int i = 0; i < op->out_count; i++) {
      residual *r = residual_of(c, op->out[i]);
      r->free = r->restored || (is_free && !r->is_settled);
      r->keep = !r->restored && (keep || r->is_settled);
    }
  }
}

static void read_each(chooser *c, int count, ir_value *const *values) {
  for (int i = 0; i < count; i++) {
    residual *r = residual_of(c, values[i]);
    if (r && (i == 0 || values[i] != values[i - 1])) r->readers++;
  }
}

static bool is_repeated(chooser *c, const ir_op *op) {
  for (int i = 0; i < op->out_count; i++) {
    const residual *r = residual_of(c, op->out[i]);
    if (r->readers && !r->keep && !r->restored) return true;
  }
  return false;
}

static void clear_readers(chooser *c, ir_values values) {
  for (int i = 0; i < values.len; i++) residual_of(c, values.at[i])->readers = 0;
}

static void count_readers(chooser *c, ir_values roots) {
  clear_readers(c, c->outside);
  clear_readers(c, c->r->forward->args);
  IR_FOR_OPS (op, c->r->forward) clear_readers(c, ir_values_of(op->out_count, op->out));
  read_each(c, roots.len, roots.at);
  IR_FOR_OPS_BACKWARD (op, c->r->forward) {
    if (!is_repeated(c, op)) continue;
    read_each(c, op->in_count, op->in);
    ir_values captures = op->region_count ? ir_captures(c->residuals.arena, op) : (ir_values){0};
    read_each(c, captures.len, captures.at);
  }
}

/* Keeps a value instead of those that only it needs, if they are no smaller. */
static void keep_what_saves(chooser *c) {
  IR_FOR_OPS (op, c->r->forward) {
    if (!is_repeated(c, op)) continue;
    residual *r = residual_of(c, op->out[0]);
    for (int i = 0; i < op->in_count; i++) {
      const residual *operand = residual_of(c, op->in[i]);
      if (!operand || operand->readers != 1 || (i > 0 && op->in[i] == op->in[i - 1])) continue;
      r->own_bytes += operand->keep ? ir_type_bytes(op->in[i]->type) : operand->own_bytes;
    }
    r->keep = r->own_bytes > 0 && r->own_bytes >= ir_type_bytes(op->out[0]->type);
  }
}

/* Repeats a cheap op after all, if its operands are there for other reasons. */
static void repeat_what_is_at_hand(chooser *c) {
  IR_FOR_OPS (op, c->r->forward) {
    bool at_hand = is_cheap(c, op) && !residual_of(c, op->out[0])->is_settled;
    for (int i = 0; i < op->in_count && at_hand; i++) {
      const residual *operand = residual_of(c, op->in[i]);
      at_hand = !operand || operand->free || operand->readers;
    }
    if (at_hand) residual_of(c, op->out[0])->keep = false;
  }
}

/* The lists */

static void add_recovery(const ir_builder *b, ad_residuals *r, ad_recovery recovery) {
  recovery.order = r->recoveries.len;
  BASE_PUSH(&b->module->arena, &r->recoveries, recovery);
}

static void list_values(const ir_builder *b, chooser *c, ir_values values) {
  for (int i = 0; i < values.len; i++) {
    const residual *one = residual_of(c, values.at[i]);
    if (one->readers && one->keep) ir_push(b, &c->r->kept, values.at[i]);
    if (one->readers && one->restored)
      add_recovery(b, c->r, (ad_recovery){NULL, values.at[i], one->restored, .after = one->ready});
  }
}

static void list_repeat(const ir_builder *b, chooser *c, const ir_op *op) {
  int ready = 0;
  for (int i = 0; i < op->in_count; i++) {
    const residual *operand = residual_of(c, op->in[i]);
    if (operand) ready = (int)base_max(ready, operand->ready);
  }
  for (int i = 0; i < op->out_count; i++) residual_of(c, op->out[i])->ready = ready;
  add_recovery(b, c->r, (ad_recovery){op, .after = ready});
}

static int compare_recoveries(const void *left, const void *right) {
  const ad_recovery *x = left, *y = right;
  return x->after != y->after ? x->after - y->after : x->order - y->order;
}

static void choose(const ir_builder *b, chooser c, ad_keep_policy policy, const bool *given) {
  ad_residuals *r = c.r;
  c.residuals.arena = c.times.arena = base_temp_open();
  r->kept.len = r->recoveries.len = 0;
  if (c.nest && c.nest->restored.len) time_restored(&c);
  ir_values args = r->forward->args, roots = ir_block_captures(b, r->backward);
  for (int i = 0; i < args.len; i++) {
    residual *arg = residual_of(&c, args.at[i]);
    arg->free = (given && given[i]) || arg->restored;
    arg->keep = !arg->free;
  }
  classify(&c, policy);
  count_readers(&c, roots);
  if (policy == AD_KEEP_COSTLY) {
    keep_what_saves(&c);
    count_readers(&c, roots);
    repeat_what_is_at_hand(&c);
    count_readers(&c, roots);
  }
  list_values(b, &c, c.outside);
  list_values(b, &c, args);
  IR_FOR_OPS (op, r->forward) {
    list_values(b, &c, ir_values_of(op->out_count, op->out));
    if (is_repeated(&c, op)) list_repeat(b, &c, op);
  }
  if (r->recoveries.len)
    qsort(r->recoveries.at, (size_t)r->recoveries.len, sizeof(ad_recovery), compare_recoveries);
  base_temp_close(c.residuals.arena);
}

/* A loop that needs a tape anyway keeps its exponentials and their kin too. */
void ad_choose_residuals(const ir_builder *b, ad_residuals *r, ad_keep_policy policy,
                         const bool *given, const ad_nest *nest) {
  choose(b, (chooser){.r = r, .nest = nest}, policy, given);
  if (nest && r->kept.len)
    choose(b, (chooser){.r = r, .nest = nest, .keeps_functions = true}, policy, given);
}

/* A custom call that returns something stays, until it is known whether that is needed. An
 * exchange keeps its effect, since another rank may need it. */
void ad_silence(ir_module *module, ir_op *op) {
  for (int i = 0; i < op->region_count; i++)
    IR_FOR_OPS (inner, op->regions[i]) ad_silence(module, inner);
  if (op->code != IR_CUSTOM_CALL || !ir_has_effect(op) || ir_holds_exchange(op)) return;
  ir_custom_attrs *pure = base_arena_copy(&module->arena, op->custom, 1, sizeof *pure);
  pure->has_side_effect = false;
  op->custom = pure;
  if (op->out_count == 0) ir_op_unlink(op);
}

void ad_repeat_op(ir_builder *b, const ir_op *op, base_map *map) {
  ad_silence(b->module, ir_clone_op(b, op, map));
}

typedef BASE_LIST(const ir_op *) call_list;

static void list_calls(base_arena *arena, ad_range range, call_list lists[2]) {
  AD_FOR_OPS (op, range) {
    for (int r = 0; r < op->region_count; r++)
      list_calls(arena, ad_range_of(op->regions[r]), lists);
    if (op->code == IR_CUSTOM_CALL && op->out_count)
      BASE_PUSH(arena, &lists[ir_has_effect(op)], op);
  }
}

void ad_refuse_repeated_effects(const ir_builder *b, ad_range range, ir_values gradients) {
  base_map targets = {.arena = base_temp_open()};
  call_list lists[2] = {0}; /* the pure calls, and the others */
  list_calls(targets.arena, range, lists);
  for (int i = 0; i < lists[1].len; i++)
    base_map_set(&targets, lists[1].at[i]->custom->target, &targets);
  ad_flow flow = ad_flow_of(targets.arena, b, targets.len ? range : ad_range_open(b));
  for (int i = 0; i < gradients.len; i++)
    if (gradients.at[i]) ad_flow_mark(&flow, gradients.at[i], AD_NEEDED);
  ad_flow_spread(&flow, AD_NEEDED);
  for (const ir_op **op = lists[0].at; op < lists[0].at + lists[0].len; op++)
    for (int i = 0; i < (*op)->out_count && base_map_get(&targets, (*op)->custom->target); i++)
      if (ad_flow_facts(&flow, (*op)->out[i]) & AD_NEEDED)
        base_throw(
            BASE_UNSUPPORTED, (*op)->loc,
            "reverse mode would call this routine again from a checkpoint, and it may then give "
            "other results\n"
            "  hint: if it gives the same, say so with RG_PURE; else call it ahead of the loop");
  base_temp_close(targets.arena);
}

ir_value **ad_replay(ir_builder *b, const ad_residuals *r, ir_value *const *args, base_map *map) {
  const ir_block *backward = r->backward;
  for (int i = 0; i < backward->args.len; i++) base_map_set(map, backward->args.at[i], args[i]);
  const ir_op *op = backward->first;
  for (int time = 0, k = 0;; time++, op = op->next) {
    for (; k < r->recoveries.len && r->recoveries.at[k].after == time; k++) {
      const ad_recovery *one = &r->recoveries.at[k];
      if (one->op)
        ad_repeat_op(b, one->op, map);
      else
        base_map_set(map, one->value,
                     ir_reshape(b, ir_mapped(map, one->restored), ir_shape(one->value)));
    }
    if (!op) break;
    ir_clone_op(b, op, map);
  }
  ir_value **results = ir_new_values(b, backward->results.len);
  for (int i = 0; i < backward->results.len; i++)
    results[i] = ir_mapped(map, backward->results.at[i]);
  return results;
}
