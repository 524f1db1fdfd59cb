#include "ir/exchange.h"

#include <string.h>

enum { KIND, CHANNEL, MEMBERS, NUMBER, COMBINER, SETTINGS };
static const char *const setting_names[] = {"kind", "channel", "members", "number", "combiner"};
static const ir_opcode opcodes[BASE_COMBINERS] = {IR_ADD, IR_MULTIPLY, IR_MINIMUM, IR_MAXIMUM,
                                                  IR_AND, IR_OR,       IR_XOR};

base_combiner ir_combiner_of(ir_opcode code) {
  base_combiner found = 0;
  while (found < BASE_COMBINERS && opcodes[found] != code) found++;
  return found;
}

ir_opcode ir_opcode_of(base_combiner combiner) { return opcodes[combiner]; }

static bool has_target(const ir_op *op, const char *target) {
  return op->code == IR_CUSTOM_CALL && !op->custom->routine && !strcmp(op->custom->target, target);
}

bool ir_is_exchange(const ir_op *op) {
  return has_target(op, IR_EXCHANGE) || has_target(op, IR_RANK_QUESTION);
}

static int setting_of(const ir_op *op, int which) {
  const double number = ir_setting_number(op->custom->settings, setting_names[which], 0);
  return number >= 0 && number <= INT32_MAX ? (int)number : -1;
}

bool ir_holds_exchange(const ir_op *op) {
  for (int i = 0; i < op->region_count; i++)
    if (ir_block_holds_exchange(op->regions[i])) return true;
  return has_target(op, IR_EXCHANGE) && setting_of(op, KIND) != BASE_WITHDRAW;
}

bool ir_block_holds_exchange(const ir_block *block) {
  for (const ir_op *op = block->first; op; op = op->next)
    if (ir_holds_exchange(op)) return true;
  return false;
}

/* Types */

/* MPI reduces no narrower type in every release. */
static base_dtype reduced_dtype(base_dtype dtype) {
  if (base_dtypes[dtype].bits >= 32) return dtype;
  return base_is(dtype, BASE_KIND_FLOAT) ? BASE_F32 : BASE_I32;
}

static ir_dims result_shape(const ir_exchange_attrs *how, const ir_value *x) {
  ir_dims shape = *ir_shape(x);
  if (ir_takes_stack(how->kind)) ir_dims_remove(&shape, 0);
  if (ir_gives_stack(how->kind)) ir_dims_insert(&shape, 0, how->members);
  return shape;
}

static bool can_combine(base_combiner combiner, base_dtype dtype) {
  const base_kind kinds = combiner >= BASE_BITS_AND  ? BASE_KIND_INTEGER
                          : combiner >= BASE_MINIMUM ? BASE_KIND_INTEGER | BASE_KIND_FLOAT
                                                     : BASE_KIND_NUMBER;
  return combiner < BASE_COMBINERS && base_is(dtype, kinds) && reduced_dtype(dtype) == dtype;
}

static bool is_collective(const ir_op *op, const ir_exchange_attrs *how) {
  if (op->in_count != 2 || op->out_count != 1) return false;
  const ir_value *x = op->in[1];
  if (ir_takes_stack(how->kind) && (!ir_rank(x) || ir_dim(x, 0) != how->members)) return false;
  if (ir_has_stack(how->kind) && how->members < 1) return false;
  if (ir_combines(how->kind) && !can_combine(how->combiner, ir_dtype(x))) return false;
  const ir_dims shape = result_shape(how, x);
  return ir_dtype(op->out[0]) == ir_dtype(x) && ir_dims_equal(&shape, ir_shape(op->out[0]));
}

static bool is_well_formed(const ir_op *op, const ir_exchange_attrs *how) {
  if (!op->in_count || ir_dtype(op->in[0]) != BASE_I32 || ir_rank(op->in[0]) != 1) return false;
  if (op->custom->has_side_effect != (how->kind < BASE_PLACE)) return false;
  const int arrays = op->in_count - 1 + op->out_count;
  if (how->kind == BASE_MESSAGES)
    return arrays <= BASE_MOST_MESSAGES && ir_count(op->in[0]) == 2 * (int64_t)arrays;
  if (how->kind == BASE_FINISH || how->kind == BASE_WITHDRAW)
    return !arrays && ir_count(op->in[0]) == (how->kind == BASE_WITHDRAW);
  if (how->kind < BASE_PLACE) return is_collective(op, how);
  return how->kind < BASE_EXCHANGE_KINDS && arrays == 1 && op->out_count == 1 &&
         ir_dtype(op->out[0]) == BASE_I32 && ir_count(op->out[0]) == 3;
}

ir_exchange_attrs ir_exchange_of(const ir_op *op) {
  const ir_exchange_attrs how = {setting_of(op, KIND), setting_of(op, CHANNEL),
                                 setting_of(op, MEMBERS), setting_of(op, NUMBER),
                                 setting_of(op, COMBINER)};
  if (how.channel < 0 || how.members < 0 || !is_well_formed(op, &how))
    base_throw(BASE_INVALID, op->loc,
               "this @%s does not have the operands and results of its kind\n"
               "  hint: print the program again, and leave these calls as they are",
               op->custom->target);
  return how;
}

/* Building */

ir_op *ir_exchange(ir_builder *b, ir_exchange_attrs how, ir_value *group, ir_values arrays,
                   int out_count, const ir_type *const *types) {
  base_arena *temp = base_temp_open();
  const int numbers[SETTINGS] = {how.kind, how.channel, how.members, how.number, how.combiner};
  ir_setting settings[SETTINGS];
  for (int i = 0; i < SETTINGS; i++)
    settings[i] = (ir_setting){setting_names[i], base_arena_format(temp, "%d : i32", numbers[i])};
  ir_value **in = BASE_NEW(temp, ir_value *, 1 + arrays.len);
  in[0] = group ? group : ir_full(b, ir_tensor_type(b->module, BASE_I32, &IR_DIMS(0)), 0);
  for (int i = 0; i < arrays.len; i++) in[1 + i] = arrays.at[i];
  const bool is_question = how.kind >= BASE_PLACE;
  const ir_custom_attrs attrs = {
      .target = is_question ? IR_RANK_QUESTION : IR_EXCHANGE, !is_question, {SETTINGS, settings}};
  ir_op *op = ir_build(b, &(ir_spec){IR_CUSTOM_CALL, 1 + arrays.len, out_count, .in = in,
                                     .attrs = &attrs, .types = types});
  base_temp_close(temp);
  return op;
}

ir_value *ir_collective(ir_builder *b, ir_exchange_attrs how, ir_value *group, ir_value *x) {
  const base_dtype dtype = ir_dtype(x);
  if (ir_combines(how.kind)) x = ir_convert(b, x, reduced_dtype(dtype));
  const ir_dims shape = result_shape(&how, x);
  const ir_type *type = ir_tensor_type(b->module, ir_dtype(x), &shape);
  return ir_convert(b, ir_exchange(b, how, group, (ir_values){&x, 1, 1}, 1, &type)->out[0], dtype);
}

static ir_value *nth(ir_builder *b, ir_value *vector, int64_t n) {
  return ir_reshape(b, ir_slice_axis(b, vector, 0, n, n + 1), &IR_NO_DIMS);
}

static ir_value *as_peer(ir_builder *b, ir_value *scalar) {
  return ir_reshape(b, ir_convert(b, scalar, BASE_I32), &IR_DIMS(1));
}

ir_value *ir_ask_rank(ir_builder *b, ir_exchange_attrs question, ir_value *group, int which) {
  const ir_type *answers = ir_tensor_type(b->module, BASE_I32, &IR_DIMS(3));
  return nth(b, ir_exchange(b, question, group, (ir_values){0}, 1, &answers)->out[0], which);
}

void ir_withdraw_if(ir_builder *b, ir_value *status) {
  ir_value *has_failed = ir_compare(b, IR_NE, status, ir_full_like(b, status, 0));
  ir_exchange(b, (ir_exchange_attrs){.kind = BASE_WITHDRAW}, as_peer(b, has_failed), (ir_values){0},
              0, NULL);
}

ir_value **ir_messages(ir_builder *b, int channel, int count, const ir_message *messages) {
  if (count > BASE_MOST_MESSAGES)
    base_throw(
        BASE_UNSUPPORTED, b->loc,
        "%d messages are under way at once, and the limit is %d\n  hint: wait for some first",
        count, BASE_MOST_MESSAGES);
  if (!count) return NULL;
  base_arena *temp = base_temp_open();
  ir_value **peers = BASE_NEW(temp, ir_value *, 2 * (size_t)count);
  ir_values sent = {0};
  BASE_LIST(const ir_type *) types = {0};
  for (int i = 0; i < count; i++)
    if (messages[i].sent) BASE_PUSH(temp, &sent, messages[i].sent);
  for (int i = 0, sends = 0; i < count; i++) {
    const int place = messages[i].sent ? sends++ : sent.len + types.len;
    if (!messages[i].sent) BASE_PUSH(temp, &types, messages[i].received);
    peers[place] = as_peer(b, messages[i].peer);
    peers[count + place] = as_peer(b, messages[i].label);
  }
  const ir_op *op = ir_exchange(b, (ir_exchange_attrs){BASE_MESSAGES, .channel = channel},
                                ir_concatenate(b, 2 * count, peers, 0), sent, types.len, types.at);
  base_temp_close(temp);
  return op->out;
}

ir_message *ir_messages_of(ir_builder *b, const ir_op *op) {
  const int sends = op->in_count - 1, count = sends + op->out_count;
  ir_message *messages = BASE_NEW(&b->module->arena, ir_message, count);
  for (int i = 0; i < count; i++)
    messages[i] =
        (ir_message){nth(b, op->in[0], i), nth(b, op->in[0], count + i),
                     i < sends ? op->in[1 + i] : NULL, i < sends ? NULL : op->out[i - sends]->type};
  return messages;
}
