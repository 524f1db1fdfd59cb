/* Ops about devices: placements, code that is written for each device, and its collectives.
 *
 * A manual computation becomes a batch of its body with a lane for each device, on pieces that are
 * stacked and sharded by lane. So it runs anywhere and has derivatives. Within it, a collective
 * takes what it needs from all the lanes' values (ir/attrs.h). */
#include "text/parser.h"

static _Noreturn void refuse_many(text_parser *p, const text_op *op) {
  TEXT_REFUSE(p, op->at,
              "%s is written for several devices, in a form that is not supported\n"
              "  hint: export it with jax.shard_map and Shardy, or for one device",
              op->form->name);
}

/* Placements */

bool text_is_placement(const char *custom_call_target) {
  static const char *const targets[] = {
      "Sharding",         "SPMDFullToShardShape",      "SPMDShardToFullShape", "MoveToHost",
      "LayoutConstraint", "annotate_device_placement", "MoveToDevice"};
  for (int i = 0; i < BASE_COUNT(targets); i++)
    if (strcmp(custom_call_target, targets[i]) == 0) return true;
  return text_starts(text_span_of(custom_call_target), "xla.sdy.");
}

/* Those that cut an array into pieces are not supported, unless the piece is the whole. */
void text_build_placement(text_parser *p, text_op *op) {
  if (op->types.len == 0) return;
  for (int i = 0; i < op->types.len; i++)
    if (op->in.len != op->types.len || op->in.at[i]->type != op->types.at[i]) refuse_many(p, op);
  text_build_forward(p, op);
}

static void build_constraint(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 1, 1);
  p->at = text_required(p, op, "sharding").at;
  const text_sharding sharding = text_read_sharding(p);
  text_add_result(p, op, text_constrain(p, &op->builder, op->in.at[0], &sharding));
}

static void build_nothing(text_parser *p, text_op *op) {
  (void)p;
  op->out_types.len = op->types.len = 0;
}

/* Regions */

static ir_block *body_of(text_parser *p, const text_op *op) {
  if (op->regions.len != 1 || op->regions.at[0]->args.len != op->in.len ||
      op->regions.at[0]->results.len != op->types.len)
    TEXT_FAIL(p, op->at, "%s needs one region, with an argument for each operand and its results",
              op->form->name);
  return op->regions.at[0];
}

static void build_region_inline(text_parser *p, text_op *op) {
  const ir_block *body = body_of(p, op);
  for (int i = 0; i < op->in.len; i++)
    if (op->in.at[i]->type != body->args.at[i]->type)
      TEXT_FAIL(p, op->at, "%s: operand %d differs from its region's argument", op->form->name, i);
  ir_value **results = ir_inline_block(&op->builder, body, op->in.at, NULL);
  for (int i = 0; i < body->results.len; i++) text_add_result(p, op, results[i]);
}

/* How the pieces lie in an array. */
typedef struct {
  ir_dims stacked; /* the mesh's axes, then the piece's */
  ir_dims split;   /* the array's shape, with an axis of its own for each cut */
  ir_dims places;  /* of those axes, in `stacked` */
  text_sharding by_device;
} pieces;

/* The cuts that are made by hand come first, and the piece's shape tells how many they are. */
static pieces pieces_of(text_parser *p, const text_op *op, const text_sharding *s,
                        const ir_type *whole, const ir_type *piece) {
  if (s->is_partial || whole->count == IR_DYNAMIC || ir_dims_product(&s->mesh) != p->device_count)
    refuse_many(p, op);
  pieces cut = {.stacked = ir_dims_concat(&s->mesh, &piece->shape)};
  const ir_dims mesh_axes = ir_dims_range(0, s->mesh.len);
  cut.by_device = (text_sharding){s->at, s->mesh, mesh_axes, mesh_axes,
                                  .open = ir_dims_filled(cut.stacked.len, false)};
  for (int axis = 0; axis < whole->shape.len; axis++) {
    int64_t rest = whole->shape.at[axis];
    for (int i = 0; i < s->axes.len && axis < piece->shape.len; i++) {
      const int64_t by = s->by.at[i];
      if (s->axes.at[i] != axis || rest == piece->shape.at[axis] || rest % s->mesh.at[by]) continue;
      rest /= s->mesh.at[by];
      ir_dims_push(&cut.places, by);
    }
    if (piece->shape.len != whole->shape.len || rest != piece->shape.at[axis])
      TEXT_FAIL(p, s->at, "this sharding does not cut %s into pieces of %s",
                ir_type_str(p->arena, whole), ir_type_str(p->arena, piece));
    ir_dims_push(&cut.places, s->mesh.len + axis);
  }
  cut.split = ir_dims_pick(&cut.stacked, &cut.places);
  return cut;
}

static ir_dims with_leading(int64_t size, const ir_dims *shape) {
  return ir_dims_concat(&IR_DIMS(size), shape);
}

static ir_value *stack_pieces(text_parser *p, text_op *op, ir_value *x, const ir_type *piece,
                              const text_sharding *s) {
  ir_builder *b = &op->builder;
  const pieces cut = pieces_of(p, op, s, x->type, piece);
  const ir_dims lanes = with_leading(p->device_count, &piece->shape);
  x = ir_reshape(b, text_constrain(p, b, x, s), &cut.split);
  x = ir_broadcast_in_dim(b, x, &cut.stacked, &cut.places);
  return ir_reshape(b, text_constrain(p, b, x, &cut.by_device), &lanes);
}

/* Along a mesh axis that cuts nothing, the first device speaks for all. */
static ir_value *join_pieces(text_parser *p, text_op *op, ir_value *lanes, const ir_type *piece,
                             const ir_type *whole, const text_sharding *s) {
  ir_builder *b = &op->builder;
  const pieces cut = pieces_of(p, op, s, whole, piece);
  const ir_dims alike = ir_dims_others(cut.stacked.len, &cut.places),
                order = ir_dims_concat(&alike, &cut.places);
  ir_value *x = text_constrain(p, b, ir_reshape(b, lanes, &cut.stacked), &cut.by_device);
  for (int i = 0; i < alike.len; i++) x = ir_slice_axis(b, x, (int)alike.at[i], 0, 1);
  return text_constrain(p, b, ir_reshape(b, ir_transpose(b, x, &order), &whole->shape), s);
}

static ir_op *call_own(ir_builder *b, const char *target, int count, ir_value *const *in,
                       const ir_type *type) {
  return ir_build(b, &(ir_spec){IR_CUSTOM_CALL, count, type != NULL, .in = in, .types = &type,
                                .attrs = &(ir_custom_attrs){.target = target}});
}

/* The body, with the device's number as a last argument. */
static ir_func *function_of(text_parser *p, const text_op *op, ir_block *body) {
  if (ir_captures(p->arena, &(ir_op){.region_count = 1, .regions = &body}).len)
    TEXT_FAIL(p, op->at, "the body of %s may use only its own arguments", op->form->name);
  ir_func *func = ir_func_new(p->module, "each_device");
  func->body = body;
  func->loc = op->builder.loc;
  ir_value *id = ir_block_add_arg(p->module, body, ir_scalar_type(p->module, BASE_U32));
  call_own(&(ir_builder){p->module, body, body->first, func->loc}, IR_THIS_DEVICE, 1, &id, NULL);
  return func;
}

static void build_manual(text_parser *p, text_op *op) {
  if (p->device_count == 1) {
    build_region_inline(p, op);
    return;
  }
  ir_builder *b = &op->builder;
  ir_block *body = body_of(p, op);
  const text_shardings in = text_decode_shardings(p, text_required(p, op, "in_shardings")),
                       out = text_decode_shardings(p, text_required(p, op, "out_shardings"));
  if (in.len != op->in.len || out.len != op->types.len)
    TEXT_FAIL(p, op->at, "%s needs a sharding for each operand and result", op->form->name);
  const ir_call_attrs call = {function_of(p, op, body), .batch_shape = IR_DIMS(p->device_count)};
  ir_value **lanes = BASE_NEW(p->arena, ir_value *, in.len + 1);
  for (int i = 0; i < in.len; i++)
    lanes[i] = stack_pieces(p, op, op->in.at[i], body->args.at[i]->type, &in.at[i]);
  lanes[in.len] = ir_iota(b, BASE_U32, &call.batch_shape, 0);
  lanes = ir_build(b, &(ir_spec){IR_BATCH, in.len + 1, out.len, .in = lanes, .attrs = &call})->out;
  for (int i = 0; i < out.len; i++)
    text_add_result(
        p, op,
        join_pieces(p, op, lanes[i], body->results.at[i]->type, op->types.at[i], &out.at[i]));
}

/* Collectives */

static ir_value *this_device(text_parser *p, text_op *op) {
  if (p->has_replicas) refuse_many(p, op);
  if (p->device_count == 1) return ir_scalar(&op->builder, BASE_U32, 0);
  return call_own(&op->builder, IR_THIS_DEVICE, 0, NULL, ir_scalar_type(p->module, BASE_U32))
      ->out[0];
}

static void build_partition_id(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 0, 1);
  text_add_result(p, op, this_device(p, op));
}

static void build_replica_id(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 0, 1);
  if (p->has_replicas) refuse_many(p, op);
  text_add_result(p, op, ir_scalar(&op->builder, BASE_U32, 0));
}

/* x[index] */
static ir_value *item_at(ir_builder *b, ir_value *x, ir_value *index) {
  ir_dims shape = *ir_shape(x);
  ir_dims_remove(&shape, 0);
  ir_gather_attrs attrs = {.window_axes = ir_dims_range(ir_rank(index), ir_rank(index) + shape.len),
                           .collapsed_axes = IR_DIMS(0),
                           .index_map = IR_DIMS(0),
                           .index_vector_axis = ir_rank(index),
                           .slice_sizes = with_leading(1, &shape)};
  return ir_gather(b, x, index, &attrs);
}

/* Each device's x, along a new first axis. */
static ir_value *from_all_devices(text_parser *p, text_op *op, ir_value *x, ir_value *id) {
  const ir_dims shape = with_leading(p->device_count, ir_shape(x));
  if (shape.at[0] == 1 || ir_count(x) == 0) return ir_broadcast(&op->builder, x, &shape);
  return call_own(&op->builder, IR_ALL_DEVICES, 2, (ir_value *[]){x, id},
                  ir_tensor_type(p->module, ir_dtype(x), &shape))
      ->out[0];
}

/* A matrix of devices' numbers. */
typedef struct {
  int64_t rows, columns, *at;
} device_table;

static device_table read_devices(text_parser *p, text_op *op, const char *attribute) {
  const text_constant given = text_decode_constant(p, text_required(p, op, attribute));
  const int64_t count = given.type->count, devices = p->device_count;
  /* Without a channel, the numbers are those of replicas. */
  if (!text_attr_named(&op->attrs, "channel_handle") && devices > 1) refuse_many(p, op);
  if (given.type->shape.len != 2 || given.type->dtype != BASE_I64 || count > 2 * devices)
    refuse_many(p, op);
  device_table table = {given.type->shape.at[0], given.type->shape.at[1],
                        BASE_NEW(p->arena, int64_t, count)};
  for (int64_t i = 0; i < count; i++) {
    table.at[i] = base_load(BASE_I64, given.attrs.blob->data, given.attrs.splat ? 0 : i).i;
    if (table.at[i] == -1) /* it fills a row */
      TEXT_REFUSE(p, op->at,
                  "%s has groups of unequal sizes, which are not supported\n"
                  "  hint: mask the values, and exchange them among all the devices",
                  op->form->name);
    if (table.at[i] < 0 || table.at[i] >= devices) refuse_many(p, op);
  }
  return table;
}

static ir_value *look_up(text_parser *p, text_op *op, const int64_t *by_device, ir_value *id) {
  ir_builder *b = &op->builder;
  return item_at(b, ir_constant(b, BASE_I64, &IR_DIMS(p->device_count), by_device), id);
}

/* A device that nothing is sent to gets zeros. */
static void build_permute(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 1, 1);
  ir_builder *b = &op->builder;
  const device_table pairs = read_devices(p, op, "source_target_pairs");
  if (pairs.rows && pairs.columns != 2) TEXT_FAIL(p, op->at, "%s needs pairs", op->form->name);
  int64_t *sources = BASE_NEW(p->arena, int64_t, p->device_count); /* counted from 1 */
  for (int64_t i = 0; i < pairs.rows; i++) sources[pairs.at[2 * i + 1]] = 1 + pairs.at[2 * i];
  ir_value *x = op->in.at[0], *id = this_device(p, op), *all = from_all_devices(p, op, x, id);
  ir_value *choices[] = {ir_full_like(b, ir_slice_axis(b, all, 0, 0, 1), 0), all};
  text_add_result(p, op, item_at(b, ir_concatenate(b, 2, choices, 0), look_up(p, op, sources, id)));
}

static int read_axis(text_parser *p, text_op *op, const char *attribute, const ir_value *x) {
  const int64_t axis = text_decode_integer(p, text_required(p, op, attribute));
  if (axis < 0 || axis >= ir_rank(x))
    TEXT_FAIL(p, op->at, "%s: %s is not an axis of the operand", op->form->name, attribute);
  return (int)axis;
}

/* The member's share of an axis. */
static ir_value *share_of(ir_builder *b, ir_value *x, int axis, int64_t members, ir_value *member) {
  ir_dims shape = *ir_shape(x);
  shape.at[axis] /= members;
  ir_dims_insert(&shape, axis, members);
  return item_at(b, ir_move_axis(b, ir_reshape(b, x, &shape), axis, 0), member);
}

/* Concatenates the items of x along one of their axes. */
static ir_value *join_items(ir_builder *b, ir_value *x, int axis) {
  ir_dims shape = *ir_shape(x);
  shape.at[1 + axis] *= shape.at[0];
  ir_dims_remove(&shape, 0);
  return ir_reshape(b, ir_move_axis(b, x, 0, axis), &shape);
}

/* `x` is [groups, members, …]. A reduction may widen its type. */
static ir_value *reduce_groups(text_parser *p, text_op *op, ir_value *x, base_dtype dtype) {
  const ir_opcode combine = op->regions.len ? ir_region_opcode(op->regions.at[0]) : IR_ADD;
  x = ir_convert(&op->builder, x, dtype);
  if (ir_dim(x, 1) == 1) return join_items(&op->builder, x, 0);
  if (combine == IR_OPCODE_COUNT || !(ir_ops[combine].traits & IR_COMMUTES)) refuse_many(p, op);
  return ir_reduce(&op->builder, combine, x, &IR_DIMS(1));
}

/* The form's `code` says what the members of a group do with their values. */
static ir_value *exchange(text_parser *p, text_op *op, int operand, ir_value *grouped,
                          ir_value *group, ir_value *member) {
  ir_builder *b = &op->builder;
  const ir_value *x = op->in.at[operand];
  const int64_t members = ir_dim(grouped, 1);
  const ir_opcode kind = op->form->code;
  if (kind == IR_REDUCE || kind == IR_SCATTER)
    grouped = reduce_groups(p, op, grouped, op->types.at[operand]->dtype);
  ir_value *ours = item_at(b, grouped, group);
  switch (kind) {
  case IR_REDUCE: return ours;
  case IR_SCATTER:
    return share_of(b, ours, read_axis(p, op, "scatter_dimension", x), members, member);
  case IR_GATHER: return join_items(b, ours, read_axis(p, op, "all_gather_dim", x));
  case IR_TRANSPOSE:
    ours = share_of(b, ours, 1 + read_axis(p, op, "split_dimension", x), members, member);
    return join_items(b, ours, read_axis(p, op, "concat_dimension", x));
  default: return item_at(b, ours, ir_full_like(b, member, 0));
  }
}

/* Each device must be in one group. */
static void build_collective(text_parser *p, text_op *op) {
  text_expect_counts(p, op, op->types.len, op->types.len);
  ir_builder *b = &op->builder;
  const int64_t devices = p->device_count;
  device_table groups = read_devices(p, op, "replica_groups");
  int64_t only = 0;
  if (groups.rows * groups.columns == 0) groups = (device_table){1, 1, &only};
  if (groups.rows * groups.columns != devices) refuse_many(p, op);
  int64_t *places = BASE_NEW(p->arena, int64_t, devices);
  for (int64_t i = 0; i < devices; i++) places[groups.at[i]] = i;
  for (int64_t i = 0; i < devices; i++)
    if (places[groups.at[i]] != i) refuse_many(p, op);
  ir_value *id = this_device(p, op), *place = look_up(p, op, places, id),
           *size = ir_full_like(b, place, (double)groups.columns);
  ir_value *group = groups.rows == 1 ? ir_full_like(b, place, 0) : ir_divide(b, place, size),
           *member = ir_binary(b, IR_REMAINDER, place, size),
           *table = ir_constant(b, BASE_I64, &IR_DIMS(groups.rows, groups.columns), groups.at);
  for (int i = 0; i < op->in.len; i++) {
    ir_value *grouped = item_at(b, from_all_devices(p, op, op->in.at[i], id), table);
    text_add_result(p, op, exchange(p, op, i, grouped, group, member));
  }
}

/* clang-format off */
const text_form text_device_forms[] = {
  {"stablehlo.replica_id",           build_replica_id,     .layout = TEXT_CLAUSES},
  {"stablehlo.partition_id",         build_partition_id,   .layout = TEXT_CLAUSES},
  {"stablehlo.all_reduce",           build_collective,     IR_REDUCE,           TEXT_GENERIC},
  {"stablehlo.cross-replica-sum",    build_collective,     IR_REDUCE,           TEXT_GENERIC},
  {"stablehlo.all_gather",           build_collective,     IR_GATHER,           TEXT_GENERIC},
  {"stablehlo.all_to_all",           build_collective,     IR_TRANSPOSE,        TEXT_GENERIC},
  {"stablehlo.reduce_scatter",       build_collective,     IR_SCATTER,          TEXT_GENERIC},
  {"stablehlo.collective_broadcast", build_collective,     IR_BROADCAST_IN_DIM, TEXT_GENERIC},
  {"stablehlo.collective_permute",   build_permute,        .layout = TEXT_GENERIC},
  {"stablehlo.async_start",          build_region_inline,  .layout = TEXT_GENERIC},
  {"stablehlo.async_done",           text_build_forward,   .layout = TEXT_GENERIC},
  {"sdy.sharding_constraint",        build_constraint,     .layout = TEXT_SHARDED},
  {"sdy.reshard",                    build_constraint,     .layout = TEXT_SHARDED},
  {"sdy.propagation_barrier",        text_build_forward,   .layout = TEXT_SHARDED},
  {"sdy.data_flow_edge",             text_build_forward,   .layout = TEXT_SHARDED},
  {"sdy.sharding_group",             build_nothing,        .layout = TEXT_SHARDED},
  {"sdy.manual_computation",         build_manual,         .layout = TEXT_SHARDED},
  {"sdy.named_computation",          build_region_inline,  .layout = TEXT_SHARDED},
  {0},
};
/* clang-format on */
