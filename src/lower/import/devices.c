/* Shardings, manual computations and collectives, as ops of the table. */
#include "lower/import/devices.h"

#include "ir/toolkit/compose.h"

#include <inttypes.h>

/* A constraint has one mesh axis for each axis, so an axis that several cut is reshaped into
 * several. If they do not divide it, only the first cuts. */
ir_value *lower_constrain(ir_builder *b, ir_value *x, const lower_sharding *s) {
  if (!lower_sharding_matters(s, ir_rank(x)) || b->module->ranks) return x;
  ir_sharding_attrs attrs = {.mesh = s->mesh};
  ir_dims shape = {0};
  for (int axis = 0, cut = 0; axis < ir_rank(x); axis++) {
    ir_dims_push(&shape, ir_dim(x, axis));
    ir_dims_push(&attrs.axes, s->open.at[axis] ? IR_ANY_SPLIT : IR_UNSPLIT);
    for (; cut < s->axes.len && s->axes.at[cut] == axis; cut++) {
      int64_t *size = &shape.at[shape.len - 1], *by = &attrs.axes.at[shape.len - 1];
      if (*by < 0) {
        *by = s->by.at[cut];
      } else if (ir_count(x) > 0 && *size % s->mesh.at[*by] == 0) {
        ir_dims_push(&shape, *size / s->mesh.at[*by]);
        ir_dims_push(&attrs.axes, s->by.at[cut]);
        *size = s->mesh.at[*by];
      }
    }
  }
  const bool reshaped = shape.len != ir_rank(x);
  ir_value *held = reshaped ? ir_reshape(b, x, &shape) : x;
  held =
      ir_build(b, &(ir_spec){IR_SHARDING, 1, 1, .in = &held, .attrs = &attrs, .types = &held->type})
          ->out[0];
  return reshaped ? ir_reshape(b, held, ir_shape(x)) : held;
}

static ir_op *call_own(ir_builder *b, const char *target, int count, ir_value *const *in,
                       const ir_type *type) {
  return ir_build(b, &(ir_spec){IR_CUSTOM_CALL, count, type != NULL, .in = in, .types = &type,
                                .attrs = &(ir_custom_attrs){.target = target}});
}

/* Manual computations */

/* The cuts that are made by hand come first, and the piece's shape tells how many they are. */
bool lower_find_pieces(const lower_sharding *s, const ir_type *whole, const ir_type *piece,
                       lower_pieces *pieces) {
  *pieces = (lower_pieces){s, whole, .stacked = ir_dims_concat(&s->mesh, &piece->shape)};
  if (piece->shape.len != whole->shape.len) return false;
  for (int axis = 0; axis < whole->shape.len; axis++) {
    int64_t rest = whole->shape.at[axis];
    for (int i = 0; i < s->axes.len; i++) {
      const int64_t by = s->by.at[i];
      if (s->axes.at[i] != axis || rest == piece->shape.at[axis] || rest % s->mesh.at[by]) continue;
      rest /= s->mesh.at[by];
      ir_dims_push(&pieces->axes, by);
    }
    if (rest != piece->shape.at[axis]) return false;
    ir_dims_push(&pieces->axes, s->mesh.len + axis);
  }
  return true;
}

/* Gives each device its own piece of the stack. */
static ir_value *by_device(ir_builder *b, ir_value *stack, const ir_dims *mesh) {
  const ir_dims axes = ir_dims_range(0, mesh->len);
  return lower_constrain(
      b, stack, &(lower_sharding){*mesh, axes, axes, ir_dims_filled(ir_rank(stack), false)});
}

static ir_value *stack_pieces(ir_builder *b, ir_value *x, const lower_pieces *cut) {
  const ir_dims split = ir_dims_pick(&cut->stacked, &cut->axes), *mesh = &cut->sharding->mesh;
  const ir_dims own = ir_dims_range(mesh->len, cut->stacked.len),
                piece = ir_dims_pick(&cut->stacked, &own);
  const ir_dims lanes = ir_with_leading(ir_dims_product(mesh), &piece);
  x = ir_reshape(b, lower_constrain(b, x, cut->sharding), &split);
  x = ir_broadcast_in_dim(b, x, &cut->stacked, &cut->axes);
  return ir_reshape(b, by_device(b, x, mesh), &lanes);
}

/* Along a mesh axis that cuts nothing, the first device speaks for all. */
static ir_value *join_pieces(ir_builder *b, ir_value *lanes, const lower_pieces *cut) {
  const ir_dims alike = ir_dims_others(cut->stacked.len, &cut->axes);
  const ir_dims order = ir_dims_concat(&alike, &cut->axes);
  ir_value *x = by_device(b, ir_reshape(b, lanes, &cut->stacked), &cut->sharding->mesh);
  for (int i = 0; i < alike.len; i++) x = ir_slice_axis(b, x, (int)alike.at[i], 0, 1);
  x = ir_reshape(b, ir_transpose(b, x, &order), &cut->whole->shape);
  return lower_constrain(b, x, cut->sharding);
}

/* The body, with the device's number as a last argument. */
static ir_func *function_of(const ir_builder *b, ir_block *body) {
  ir_func *func = ir_func_new(b->module, "each_device");
  func->body = body;
  func->loc = b->loc;
  ir_value *id = ir_block_add_arg(b->module, body, ir_scalar_type(b->module, BASE_U32));
  call_own(&(ir_builder){b->module, body, body->first, b->loc}, IR_THIS_DEVICE, 1, &id, NULL);
  return func;
}

/* `x` is the whole or the piece, and the mark gives the other. An array that is not cut needs one
 * too: inside, it meets values that differ from rank to rank, so it must not be left in pieces. */
static ir_value *mark_piece(ir_builder *b, const char *mark, ir_value *x, const ir_type *other,
                            const lower_pieces *cut) {
  if (!ir_rank(x)) return x;
  const ir_dims *mesh = &cut->sharding->mesh, strides = ir_dims_strides(mesh);
  const ir_dims shape = IR_DIMS(b->module->ranks, ir_rank(x));
  int64_t *starts = BASE_NEW(&b->module->arena, int64_t, ir_dims_product(&shape)), *start = starts;
  for (int rank = 0; rank < b->module->ranks; rank++)
    for (const int64_t *by = cut->axes.at; by < cut->axes.at + cut->axes.len; by++) {
      *start *= cut->stacked.at[*by];
      if (*by < mesh->len) *start += rank / strides.at[*by] % mesh->at[*by];
      start += *by >= mesh->len;
    }
  ir_value *in[] = {x, ir_constant(b, BASE_I64, &shape, starts)};
  return call_own(b, mark, 2, in, other)->out[0];
}

static ir_value **manual_on_ranks(ir_builder *b, int64_t devices, const ir_block *body,
                                  ir_value *const *in, const lower_pieces *pieces) {
  if (devices != b->module->ranks)
    base_throw(BASE_INVALID, b->loc,
               "the program is for %" PRId64 " devices, and the job has %d ranks\n"
               "  hint: start it with `mpirun -n %" PRId64 "`, or as one process",
               devices, b->module->ranks, devices);
  b->module->uses_ranks = true;
  ir_value **own = ir_new_values(b, body->args.len);
  for (int i = 0; i < body->args.len; i++)
    own[i] = mark_piece(b, IR_OWN_PIECE, in[i], body->args.at[i]->type, pieces++);
  own = ir_inline_block(b, body, own, NULL);
  for (int i = 0; i < body->results.len; i++, pieces++)
    own[i] = mark_piece(b, IR_WHOLE_OF_PIECES, own[i], pieces->whole, pieces);
  return own;
}

ir_value **lower_manual(ir_builder *b, int64_t devices, ir_block *body, ir_value *const *in,
                        const lower_pieces *pieces) {
  if (b->module->ranks) return manual_on_ranks(b, devices, body, in, pieces);
  const int operands = body->args.len, results = body->results.len;
  const ir_call_attrs call = {function_of(b, body), .batch_shape = IR_DIMS(devices)};
  ir_value **lanes = ir_new_values(b, operands + 1), **out = ir_new_values(b, results);
  for (int i = 0; i < operands; i++) lanes[i] = stack_pieces(b, in[i], &pieces[i]);
  lanes[operands] = ir_iota(b, BASE_U32, &call.batch_shape, 0);
  lanes =
      ir_build(b, &(ir_spec){IR_BATCH, operands + 1, results, .in = lanes, .attrs = &call})->out;
  for (int i = 0; i < results; i++) out[i] = join_pieces(b, lanes[i], &pieces[operands + i]);
  return out;
}

/* Collectives */

ir_value *lower_this_device(ir_builder *b, int64_t devices) {
  if (devices == 1) return ir_scalar(b, BASE_U32, 0);
  if (b->module->ranks)
    return ir_convert(b, ir_ask_rank(b, (ir_exchange_attrs){.kind = BASE_PLACE}, NULL, 0),
                      BASE_U32);
  return call_own(b, IR_THIS_DEVICE, 0, NULL, ir_scalar_type(b->module, BASE_U32))->out[0];
}

lower_device_table lower_mesh_groups(base_arena *arena, const ir_dims *mesh, const ir_dims *axes) {
  const ir_dims others = ir_dims_others(mesh->len, axes), order = ir_dims_concat(&others, axes);
  const ir_dims strides = ir_dims_strides(mesh), group = ir_dims_pick(mesh, axes);
  const int64_t devices = ir_dims_product(mesh), members = ir_dims_product(&group);
  const lower_device_table table = {devices / members, members, BASE_NEW(arena, int64_t, devices)};
  for (int64_t i = 0; i < devices; i++)
    for (int64_t k = order.len - 1, rest = i; k >= 0; rest /= mesh->at[order.at[k--]])
      table.at[i] += rest % mesh->at[order.at[k]] * strides.at[order.at[k]];
  return table;
}

/* Each device's x, along a new first axis. */
static ir_value *from_all_devices(ir_builder *b, int64_t devices, ir_value *x, ir_value *id) {
  const ir_type *type = ir_type_with_leading(b, devices, x);
  if (devices == 1 || ir_count(x) == 0) return ir_broadcast(b, x, &type->shape);
  return call_own(b, IR_ALL_DEVICES, 2, (ir_value *[]){x, id}, type)->out[0];
}

static ir_value *look_up(ir_builder *b, int64_t devices, const int64_t *table, ir_value *id) {
  return ir_take_at(b, ir_constant(b, BASE_I64, &IR_DIMS(devices), table), id, 0);
}

static ir_value *permute_on_ranks(ir_builder *b, int64_t devices, lower_device_table pairs,
                                  ir_value *x) {
  enum { SOURCE, TARGET };
  ir_value *id = lower_this_device(b, devices), *label = ir_index(b, 0), *partners[2];
  int64_t *table = BASE_NEW(&b->module->arena, int64_t, devices);
  for (int own = SOURCE; own <= TARGET; own++) {
    for (int64_t i = 0; i < devices; i++) table[i] = BASE_NO_RANK;
    for (int64_t i = 0; i < pairs.rows; i++) table[pairs.at[2 * i + own]] = pairs.at[2 * i + !own];
    partners[own] = look_up(b, devices, table, id);
  }
  const ir_message both[] = {{partners[SOURCE], label, .sent = x},
                             {partners[TARGET], label, .received = x->type}};
  return ir_messages(b, 0, 2, both)[0];
}

ir_value *lower_permute(ir_builder *b, int64_t devices, lower_device_table pairs, ir_value *x) {
  if (b->module->ranks && devices > 1) return permute_on_ranks(b, devices, pairs, x);
  base_arena *temp = base_temp_open();
  int64_t *sources = BASE_NEW(temp, int64_t, devices); /* counted from 1 */
  for (int64_t i = 0; i < pairs.rows; i++) sources[pairs.at[2 * i + 1]] = 1 + pairs.at[2 * i];
  ir_value *id = lower_this_device(b, devices), *all = from_all_devices(b, devices, x, id);
  ir_value *source = look_up(b, devices, sources, id);
  base_temp_close(temp);
  ir_value *choices[] = {ir_full_like(b, ir_slice_axis(b, all, 0, 0, 1), 0), all};
  return ir_take_at(b, ir_concatenate(b, 2, choices, 0), source, 0);
}

lower_membership lower_find_membership(ir_builder *b, lower_device_table groups) {
  const int64_t devices = groups.rows * groups.columns;
  base_arena *temp = base_temp_open();
  int64_t *positions = BASE_NEW(temp, int64_t, devices);
  for (int64_t i = 0; i < devices; i++) positions[groups.at[i]] = i;
  lower_membership me = {.id = lower_this_device(b, devices)};
  ir_value *position = look_up(b, devices, positions, me.id);
  base_temp_close(temp);
  ir_value *size = ir_full_like(b, position, (double)groups.columns);
  me.group = groups.rows == 1 ? ir_full_like(b, position, 0) : ir_divide(b, position, size);
  me.member = ir_binary(b, IR_REMAINDER, position, size);
  me.table = ir_constant(b, BASE_I64, &IR_DIMS(groups.rows, groups.columns), groups.at);
  return me;
}

/* This member's share of an axis. */
static ir_value *share_of(ir_builder *b, const lower_membership *me, ir_value *x, int axis) {
  return ir_take_at(b, ir_stack_pieces(b, x, axis, ir_dim(me->table, 1)), me->member, 0);
}

/* `x` is [groups, members, …]. */
static ir_value *reduce_groups(ir_builder *b, const lower_collective *how, ir_value *x) {
  x = ir_convert(b, x, how->dtype);
  return ir_dim(x, 1) == 1 ? ir_join_axes(b, x, 0) : ir_reduce(b, how->combine, x, &IR_DIMS(1));
}

static ir_value *exchange_on_ranks(ir_builder *b, const lower_membership *me,
                                   const lower_collective *how, ir_value *x) {
  const int members = (int)ir_dim(me->table, 1);
  ir_exchange_attrs attrs = {how->kind, .members = members};
  if (ir_combines(how->kind)) {
    x = ir_convert(b, x, how->dtype);
    attrs.combiner = ir_combiner_of(how->combine);
  }
  if (ir_takes_stack(how->kind)) x = ir_stack_pieces(b, x, how->split_axis, members);
  x = ir_collective(b, attrs, ir_convert(b, ir_take_at(b, me->table, me->group, 0), BASE_I32), x);
  return ir_gives_stack(how->kind) ? ir_join_pieces(b, x, how->join_axis) : x;
}

ir_value *lower_exchange(ir_builder *b, const lower_membership *me, const lower_collective *how,
                         ir_value *x) {
  if (b->module->ranks && ir_dim(me->table, 1) == 1) return ir_convert(b, x, how->dtype);
  if (b->module->ranks) return exchange_on_ranks(b, me, how, x);
  ir_value *all = from_all_devices(b, ir_count(me->table), x, me->id);
  ir_value *grouped = ir_take_at(b, all, me->table, 0);
  if (how->kind == BASE_ALL_REDUCE || how->kind == BASE_REDUCE_SCATTER)
    grouped = reduce_groups(b, how, grouped);
  ir_value *ours = ir_take_at(b, grouped, me->group, 0);
  switch (how->kind) {
  case BASE_ALL_REDUCE: return ours;
  case BASE_REDUCE_SCATTER: return share_of(b, me, ours, how->split_axis);
  case BASE_ALL_GATHER: return ir_join_pieces(b, ours, how->join_axis);
  case BASE_ALL_TO_ALL:
    return ir_join_pieces(b, share_of(b, me, ours, 1 + how->split_axis), how->join_axis);
  default: return ir_take_at(b, ours, ir_full_like(b, me->member, 0), 0);
  }
}
