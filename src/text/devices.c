/* Ops about devices, as they act on one. Sharding annotations do nothing, and a collective whose
 * groups have one member gives its operands back. Whatever needs a second device is refused. */
#include "text/parser.h"

static _Noreturn void refuse_many(text_parser *p, const text_op *op) {
  TEXT_REFUSE(p, op->at,
              "%s is written for several devices, and a program given as text runs on one\n"
              "  hint: export it for a mesh of one device",
              op->form->name);
}

/* The pieces on each device are the whole arrays, unless there are several devices. */
static void expect_whole(text_parser *p, const text_op *op, const ir_values *values,
                         const ir_type *const *types, int count) {
  bool whole = values->len == count;
  for (int i = 0; whole && i < count; i++) whole = values->at[i]->type == types[i];
  if (!whole) refuse_many(p, op);
}

bool text_is_placement(const char *custom_call_target) {
  static const char *const targets[] = {
      "Sharding",         "SPMDFullToShardShape",      "SPMDShardToFullShape", "MoveToHost",
      "LayoutConstraint", "annotate_device_placement", "MoveToDevice"};
  for (int i = 0; i < BASE_COUNT(targets); i++)
    if (strcmp(custom_call_target, targets[i]) == 0) return true;
  return text_starts(text_span_of(custom_call_target), "xla.sdy.");
}

void text_build_placement(text_parser *p, text_op *op) {
  if (op->types.len == 0) return;
  expect_whole(p, op, &op->in, op->types.at, op->types.len);
  text_build_forward(p, op);
}

static void build_nothing(text_parser *p, text_op *op) {
  (void)p;
  op->out_types.len = op->types.len = 0;
}

static void build_region_inline(text_parser *p, text_op *op) {
  if (op->regions.len != 1) TEXT_FAIL(p, op->at, "%s needs one region", op->form->name);
  const ir_block *body = op->regions.at[0];
  text_leaf_types args = {0};
  for (int i = 0; i < body->args.len; i++) BASE_PUSH(p->arena, &args, body->args.at[i]->type);
  expect_whole(p, op, &op->in, args.at, args.len);
  expect_whole(p, op, &body->results, op->types.at, op->types.len);
  ir_value **results = ir_inline_block(&op->builder, body, op->in.at, NULL);
  for (int i = 0; i < body->results.len; i++) text_add_result(p, op, results[i]);
}

static void build_id(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 0, 1);
  if (p->device_count > 1) refuse_many(p, op);
  text_add_result(p, op, ir_scalar(&op->builder, BASE_U32, 0));
}

/* How many ids the attribute lists. They must all be device 0. */
static int64_t count_members(text_parser *p, text_op *op, const char *attribute) {
  if (p->device_count > 1) refuse_many(p, op);
  text_integers ids = text_decode_integers(p, text_required(p, op, attribute));
  for (int i = 0; i < ids.len; i++)
    if (ids.at[i] != 0) refuse_many(p, op);
  return ids.len;
}

/* A reduction may widen its type. */
static void build_collective(text_parser *p, text_op *op) {
  count_members(p, op, "replica_groups");
  text_expect_counts(p, op, op->types.len, op->types.len);
  for (int i = 0; i < op->in.len; i++) {
    ir_value *x = op->in.at[i];
    text_add_result(p, op,
                    op->regions.len ? ir_convert(&op->builder, x, op->types.at[i]->dtype) : x);
  }
}

/* A device that nothing is sent to gets zeros. */
static void build_permute(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 1, 1);
  bool receives = count_members(p, op, "source_target_pairs") > 0;
  text_add_result(p, op, receives ? op->in.at[0] : ir_full_like(&op->builder, op->in.at[0], 0));
}

/* clang-format off */
const text_form text_device_forms[] = {
  {"stablehlo.replica_id",           build_id,             .layout = TEXT_CLAUSES},
  {"stablehlo.partition_id",         build_id,             .layout = TEXT_CLAUSES},
  {"stablehlo.all_reduce",           build_collective,     .layout = TEXT_GENERIC},
  {"stablehlo.all_gather",           build_collective,     .layout = TEXT_GENERIC},
  {"stablehlo.all_to_all",           build_collective,     .layout = TEXT_GENERIC},
  {"stablehlo.reduce_scatter",       build_collective,     .layout = TEXT_GENERIC},
  {"stablehlo.collective_broadcast", build_collective,     .layout = TEXT_GENERIC},
  {"stablehlo.cross-replica-sum",    build_collective,     .layout = TEXT_GENERIC},
  {"stablehlo.collective_permute",   build_permute,        .layout = TEXT_GENERIC},
  {"sdy.sharding_constraint",        text_build_forward,   .layout = TEXT_SHARDED},
  {"stablehlo.async_start",          build_region_inline,  .layout = TEXT_GENERIC},
  {"stablehlo.async_done",           text_build_forward,   .layout = TEXT_GENERIC},
  {"sdy.reshard",                    text_build_forward,   .layout = TEXT_SHARDED},
  {"sdy.propagation_barrier",        text_build_forward,   .layout = TEXT_SHARDED},
  {"sdy.data_flow_edge",             text_build_forward,   .layout = TEXT_SHARDED},
  {"sdy.sharding_group",             build_nothing,        .layout = TEXT_SHARDED},
  {"sdy.manual_computation",         build_region_inline,  .layout = TEXT_SHARDED},
  {"sdy.named_computation",          build_region_inline,  .layout = TEXT_SHARDED},
  {0},
};
/* clang-format on */
