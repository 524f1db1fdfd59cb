/* The function that counts what a program's rooms must hold.
 *
 * Nothing that a call is given bounds the number of pairs in its rows, and a program has fixed
 * shapes. So before such a call runs, a smaller program finds each room's need. It is the function
 * without its effects, and without the ops that no count depends on. For the pairs of some rows it
 * is one pass over their lengths. A room in a loop needs the most that any trip does. */
#include "ir/exchange.h"
#include "ir/size.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "transform/sizes/cuts.h"
#include "transform/sizes/pad.h"

typedef struct {
  const transform_given_sizes *given;
  base_map map;
} counter;

/* The number of the room that is this symbol, or -1. */
static int64_t room_of(const counter *c, int number) {
  const transform_length_rule *rule = number % 2 ? NULL : &c->given->rules.at[number / 2];
  return rule && !rule->step ? rule->most - 1 : -1;
}

static bool holds_room(const ir_op *op) {
  for (int r = 0; r < op->region_count; r++)
    IR_FOR_OPS (inner, op->regions[r])
      if (holds_room(inner)) return true;
  return transform_is_room(op);
}

/* Copying */

static ir_value **copy_block(counter *c, ir_builder *b, const ir_block *block,
                             ir_value *const *args, ir_value **needs);

/* The needs are carried last. The test is copied into the body too, for those that it has. */
static ir_value **copy_loop(counter *c, ir_builder *b, const ir_op *op, ir_value **in,
                            ir_value **needs) {
  const int count = op->in_count;
  copy_block(c, b, op->regions[0], in, needs);
  in[count] = *needs;
  ir_loop loop = ir_loop_begin(b, ir_values_of(count + 1, in));
  ir_value *unused = loop.seen[count];
  ir_value *goes_on = copy_block(c, &loop.test, op->regions[0], loop.seen, &unused)[0];
  ir_value **next = copy_block(c, &loop.body, op->regions[1], loop.state, &loop.state[count]);
  copy_block(c, &loop.body, op->regions[0], next, &loop.state[count]);
  for (int i = 0; i < count; i++) loop.state[i] = next[i];
  return ir_loop_end(&loop, goes_on)->out;
}

static ir_value **copy_branch(counter *c, ir_builder *b, const ir_op *op, ir_value **in,
                              ir_value *needs) {
  ir_block **regions = BASE_NEW(c->map.arena, ir_block *, op->region_count);
  for (int r = 0; r < op->region_count; r++) {
    ir_builder arm = ir_region_builder(b);
    ir_value *own = needs, **results = copy_block(c, &arm, op->regions[r], NULL, &own);
    for (int i = 0; i <= op->out_count; i++)
      ir_block_add_result(b->module, arm.block, i < op->out_count ? results[i] : own);
    regions[r] = arm.block;
  }
  return ir_region_op(b, op->code, op->in_count, in, op->region_count, regions)->out;
}

static ir_value **copy_op(counter *c, ir_builder *b, const ir_op *op, ir_value **needs) {
  ir_value **in = ir_new_values(b, op->in_count + 1);
  for (int i = 0; i < op->in_count; i++) in[i] = ir_mapped(&c->map, op->in[i]);
  if (op->region_count && ir_has_trait(op, IR_MARK))
    return copy_block(c, b, op->regions[0], in, needs);
  if (ir_is_control(op)) {
    ir_value *before = *needs;
    ir_value **out =
        ir_is_branch(op) ? copy_branch(c, b, op, in, before) : copy_loop(c, b, op, in, needs);
    *needs = holds_room(op) ? out[op->out_count] : before;
    return out;
  }
  if (op->code != IR_CUSTOM_CALL) return ir_clone_op(b, op, &c->map)->out;
  if (transform_is_room(op)) {
    ir_value *is_own = IS(ir_iota(b, BASE_I32, ir_shape(*needs), 0), EQ,
                          room_of(c, ir_symbol_number(ir_count(op->out[0]))));
    *needs =
        BINARY(IR_MAXIMUM, *needs, SELECT(is_own, ir_broadcast(b, in[0], ir_shape(*needs)), 0));
    return ir_full_like(b, op->out[0], 0)->op->out;
  }
  ir_custom_attrs quiet = *op->custom;
  quiet.has_side_effect = false;
  const ir_changes changes = {&quiet, .types = ir_types_of(b, op->out_count, op->out)};
  return op->out_count ? ir_rebuild(b, op, in, changes)->out : NULL;
}

static ir_value **copy_block(counter *c, ir_builder *b, const ir_block *block,
                             ir_value *const *args, ir_value **needs) {
  for (int i = 0; i < block->args.len; i++) base_map_set(&c->map, block->args.at[i], args[i]);
  IR_FOR_OPS (op, block) {
    b->loc = op->loc;
    ir_value **out = copy_op(c, b, op, needs);
    for (int i = 0; i < op->out_count; i++) base_map_set(&c->map, op->out[i], out[i]);
  }
  ir_value **results = ir_new_values(b, block->results.len);
  for (int i = 0; i < block->results.len; i++)
    results[i] = ir_mapped(&c->map, block->results.at[i]);
  return results;
}

/* What is left */

static void note_symbols(const ir_op *op, bool *has_symbol) {
  for (int r = 0; r < op->region_count; r++)
    IR_FOR_OPS (inner, op->regions[r]) note_symbols(inner, has_symbol);
  for (int i = 0; i < op->out_count; i++) {
    const ir_size_parts parts = ir_size_parts_of(ir_count(op->out[i]));
    for (int k = 0; k < parts.count; k++) has_symbol[parts.numbers[k]] = true;
  }
}

/* A cut is needed for its symbol too. */
static void drop_unused(base_arena *arena, ir_block *block, bool *has_symbol) {
  base_map used = {.arena = arena};
  base_map_set(&used, block->results.at[0], block);
  IR_FOR_OPS_BACKWARD (op, block) {
    bool is_used = transform_is_cut(op) && has_symbol[ir_symbol_number(ir_count(op->out[0]))];
    for (int i = 0; i < op->out_count; i++) is_used |= base_map_get(&used, op->out[i]) != NULL;
    if (!is_used) {
      ir_op_unlink(op);
      continue;
    }
    note_symbols(op, has_symbol);
    ir_values sources = ir_captures(arena, op);
    for (int i = 0; i < op->in_count; i++) BASE_PUSH(arena, &sources, op->in[i]);
    for (int i = 0; i < sources.len; i++) base_map_set(&used, sources.at[i], block);
  }
}

ir_func *transform_count_needs(ir_module *module, const ir_func *func,
                               const transform_given_sizes *given, bool *is_used) {
  counter c = {given, {.arena = base_temp_open()}};
  ir_func *counting = ir_func_new(module, "needs");
  ir_builder b = {module, counting->body, NULL, counting->loc = func->loc};
  for (int i = 0; i < func->body->args.len; i++)
    ir_block_add_arg(module, b.block, func->body->args.at[i]->type);
  ir_value *needs = ir_full(&b, ir_tensor_type(module, BASE_F64, &IR_DIMS(given->room_count)), 0);
  copy_block(&c, &b, func->body, b.block->args.at, &needs);
  ir_block_add_result(module, b.block, needs);
  bool *has_symbol = BASE_NEW(c.map.arena, bool, module->symbol_count);
  drop_unused(c.map.arena, b.block, has_symbol);
  if (ir_block_holds_exchange(b.block))
    base_throw(BASE_UNSUPPORTED, func->loc,
               "the number of pairs depends on an exchange between ranks\n"
               "  hint: make the exchange in a function of its own");
  for (int number = 0; number < module->symbol_count; number++)
    if (has_symbol[number] && room_of(&c, number) >= 0) is_used[room_of(&c, number)] = true;
  base_temp_close(c.map.arena);
  return counting;
}
