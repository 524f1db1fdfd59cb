/* Decodes the ops about devices: placements, code that is written for each device, and its
 * collectives. lower/import/devices.h says what they become. */
#include "text/parser.h"

#include "ir/toolkit/compose.h"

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

static lower_pieces pieces_of(text_parser *p, const text_op *op, const text_sharding *s,
                              const ir_type *whole, const ir_type *piece) {
  if (s->is_partial || whole->count == IR_DYNAMIC ||
      ir_dims_product(&s->cuts.mesh) != p->device_count)
    refuse_many(p, op);
  lower_pieces pieces;
  if (!lower_find_pieces(&s->cuts, whole, piece, &pieces))
    TEXT_FAIL(p, s->at, "this sharding does not cut %s into pieces of %s",
              ir_type_str(p->arena, whole), ir_type_str(p->arena, piece));
  text_check_sharding(p, s, whole->shape.len);
  return pieces;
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
  if (ir_block_captures(b, body).len)
    TEXT_FAIL(p, op->at, "the body of %s may use only its own arguments", op->form->name);
  lower_pieces *pieces = BASE_NEW(p->arena, lower_pieces, in.len + out.len);
  for (int i = 0; i < in.len; i++)
    pieces[i] = pieces_of(p, op, &in.at[i], op->in.at[i]->type, body->args.at[i]->type);
  for (int i = 0; i < out.len; i++)
    pieces[in.len + i] = pieces_of(p, op, &out.at[i], op->types.at[i], body->results.at[i]->type);
  ir_value **results = lower_manual(b, p->device_count, body, op->in.at, pieces);
  for (int i = 0; i < out.len; i++) text_add_result(p, op, results[i]);
}

/* Collectives */

static void build_partition_id(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 0, 1);
  if (p->has_replicas) refuse_many(p, op);
  text_add_result(p, op, lower_this_device(&op->builder, p->device_count));
}

static void build_replica_id(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 0, 1);
  if (p->has_replicas) refuse_many(p, op);
  text_add_result(p, op, ir_scalar(&op->builder, BASE_U32, 0));
}

static lower_device_table read_mesh_groups(text_parser *p, const text_op *op, text_span value) {
  const text_sharding s = text_decode_mesh_axes(p, value);
  if (s.is_partial || ir_dims_product(&s.cuts.mesh) != p->device_count) refuse_many(p, op);
  return lower_mesh_groups(p->arena, &s.cuts.mesh, &s.cuts.by);
}

static lower_device_table read_devices(text_parser *p, text_op *op, const char *attribute) {
  const text_span value = text_required(p, op, attribute);
  const int64_t devices = p->device_count;
  /* Without a channel, the numbers are those of replicas. */
  if (!text_attr_named(&op->attrs, "channel_handle") && devices > 1) refuse_many(p, op);
  if (p->has_replicas) refuse_many(p, op);
  if (text_starts(value, "#stablehlo.replica_group_mesh_axes"))
    return read_mesh_groups(p, op, value);
  const text_constant given = text_decode_constant(p, value);
  const int64_t count = given.type->count;
  if (given.type->shape.len != 2 || given.type->dtype != BASE_I64 || count > 2 * devices)
    refuse_many(p, op);
  lower_device_table table = {given.type->shape.at[0], given.type->shape.at[1],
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

static void build_permute(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 1, 1);
  const lower_device_table pairs = read_devices(p, op, "source_target_pairs");
  if (pairs.rows && pairs.columns != 2) TEXT_FAIL(p, op->at, "%s needs pairs", op->form->name);
  text_add_result(p, op, lower_permute(&op->builder, p->device_count, pairs, op->in.at[0]));
}

static int read_axis(text_parser *p, text_op *op, const char *attribute, const ir_value *x) {
  const int64_t axis = text_decode_integer(p, text_required(p, op, attribute));
  if (axis < 0 || axis >= ir_rank(x))
    TEXT_FAIL(p, op->at, "%s: %s is not an axis of the operand", op->form->name, attribute);
  return (int)axis;
}

/* Each device must be in one group. */
static lower_device_table read_groups(text_parser *p, text_op *op) {
  lower_device_table groups = read_devices(p, op, "replica_groups");
  if (groups.rows * groups.columns == 0)
    groups = (lower_device_table){1, 1, BASE_NEW(p->arena, int64_t, 1)};
  if (groups.rows * groups.columns != p->device_count) refuse_many(p, op);
  bool *seen = BASE_NEW(p->arena, bool, p->device_count);
  for (int64_t i = 0; i < p->device_count; i++) {
    if (seen[groups.at[i]]) refuse_many(p, op);
    seen[groups.at[i]] = true;
  }
  return groups;
}

static ir_opcode read_combine(text_parser *p, const text_op *op, int64_t members) {
  const ir_opcode combine = op->regions.len ? ir_region_opcode(op->regions.at[0]) : IR_ADD;
  if (members > 1 && (combine == IR_OPCODE_COUNT || !(ir_ops[combine].traits & IR_COMMUTES)))
    refuse_many(p, op);
  return combine;
}

static lower_collective decode_collective(text_parser *p, text_op *op, int operand,
                                          int64_t members) {
  const ir_value *x = op->in.at[operand];
  lower_collective how = {op->form->variant, .dtype = op->types.at[operand]->dtype};
  if (how.kind == BASE_ALL_REDUCE || how.kind == BASE_REDUCE_SCATTER)
    how.combine = read_combine(p, op, members);
  if (how.kind == BASE_REDUCE_SCATTER) how.split_axis = read_axis(p, op, "scatter_dimension", x);
  if (how.kind == BASE_ALL_GATHER) how.join_axis = read_axis(p, op, "all_gather_dim", x);
  if (how.kind == BASE_ALL_TO_ALL) {
    how.split_axis = read_axis(p, op, "split_dimension", x);
    how.join_axis = read_axis(p, op, "concat_dimension", x);
  }
  return how;
}

/* The form's variant is a base_exchange_kind. */
static void build_collective(text_parser *p, text_op *op) {
  text_expect_counts(p, op, op->types.len, op->types.len);
  const lower_device_table groups = read_groups(p, op);
  const lower_membership me = lower_find_membership(&op->builder, groups);
  for (int i = 0; i < op->in.len; i++) {
    const lower_collective how = decode_collective(p, op, i, groups.columns);
    text_add_result(p, op, lower_exchange(&op->builder, &me, &how, op->in.at[i]));
  }
}

/* clang-format off */
const text_form text_device_forms[] = {
  {"stablehlo.replica_id",           build_replica_id,     .layout = TEXT_CLAUSES},
  {"stablehlo.partition_id",         build_partition_id,   .layout = TEXT_CLAUSES},
  {"stablehlo.all_reduce",           build_collective,     TEXT_GENERIC, .variant = BASE_ALL_REDUCE},
  {"stablehlo.cross-replica-sum",    build_collective,     TEXT_GENERIC, .variant = BASE_ALL_REDUCE},
  {"stablehlo.all_gather",           build_collective,     TEXT_GENERIC, .variant = BASE_ALL_GATHER},
  {"stablehlo.all_to_all",           build_collective,     TEXT_GENERIC, .variant = BASE_ALL_TO_ALL},
  {"stablehlo.reduce_scatter",       build_collective,     TEXT_GENERIC, .variant = BASE_REDUCE_SCATTER},
  {"stablehlo.collective_broadcast", build_collective,     TEXT_GENERIC, .variant = BASE_BROADCAST},
  {"stablehlo.collective_permute",   build_permute,        .layout = TEXT_GENERIC},
  {"stablehlo.async_start",          build_region_inline,  .layout = TEXT_GENERIC},
  {"stablehlo.async_done",           text_build_forward,   .layout = TEXT_GENERIC},
  {"builtin.unrealized_conversion_cast", text_build_forward, .layout = TEXT_CLAUSES}, /* between VHLO and Shardy */
  {"enzymexla.comm_region",          build_region_inline,  .layout = TEXT_GENERIC},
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
