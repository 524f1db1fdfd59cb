/* Decodes CHLO's ops for what accelerators have a routine for. */
#include "text/parser.h"

#include "lower/import/scan.h"
#include "lower/import/shorthands.h"

/* Ragged products */

static ir_dims axes_named(text_parser *p, text_op *op, const char *name) {
  const text_attr *attr = text_attr_named(&op->attrs, name);
  return attr ? text_decode_dims(p, attr->value) : IR_NO_DIMS;
}

static void build_ragged_dot(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 3, 1);
  base_dtype dtype = text_static_result(p, op)->dtype;
  ir_value *lhs = op->in.at[0], *rhs = op->in.at[1], *sizes = op->in.at[2];
  ir_dot_attrs dot = {0};
  text_open_group(p, op, text_required(p, op, "ragged_dot_dimension_numbers"));
  text_decode_fields(p, op, IR_DOT_GENERAL, &dot);
  ir_dims ragged = axes_named(p, op, "lhs_ragged_dimensions");
  ir_dims group = axes_named(p, op, "rhs_group_dimensions");
  ir_dims paired = ir_dims_concat(&dot.lhs_batch, &dot.lhs_contract);

  int pair = ragged.len == 1 ? ir_dims_find(&paired, ragged.at[0]) : -1;
  if (ragged.len != 1 || ragged.at[0] < 0 || ragged.at[0] >= ir_rank(lhs) || !ir_rank(sizes) ||
      group.len != (pair < 0) || paired.len != dot.rhs_batch.len + dot.rhs_contract.len)
    TEXT_FAIL(p, op->at,
              "%s: the axes do not fit the operands\n"
              "  hint: name one ragged axis of lhs, and a group axis of rhs if that one is free",
              op->form->name);
  const lower_ragged how = {dot, ragged.at[0], group.at[0], sizes};
  text_add_result(p, op, lower_ragged_dot(&op->builder, lhs, rhs, how, dtype));
}

/* Scans */

/* Whether `whole` is the scan's length of such slices. */
static bool stacks(const lower_scan *s, const ir_type *whole, const ir_value *slice) {
  if (s->axis < 0 || s->axis >= whole->shape.len || whole->shape.at[s->axis] != s->length)
    return false;
  ir_dims shape = whole->shape;
  ir_dims_remove(&shape, (int)s->axis);
  return whole->dtype == ir_dtype(slice) && ir_dims_equal(&shape, ir_shape(slice));
}

/* Fills in the counts, which follow from the types. Returns whether those fit together. */
static bool match_step(const text_op *op, lower_scan *s) {
  if (op->regions.len != 1 || !op->in.len || !op->types.len) return false;
  s->step = op->regions.at[0];
  ir_value **in = op->in.at, **args = s->step->args.at;
  if (s->step->args.len != op->in.len || s->step->results.len != op->types.len) return false;
  if (s->axis >= 0 && s->axis < ir_rank(in[0])) s->length = ir_dim(in[0], s->axis);
  while (s->inputs < op->in.len && stacks(s, in[s->inputs]->type, args[s->inputs])) s->inputs++;
  s->carries = op->in.len - s->inputs;
  s->outputs = op->types.len - s->carries;
  for (int i = s->inputs; i < op->in.len; i++)
    if (in[i]->type != args[i]->type) return false;
  for (int i = 0; i < s->outputs; i++)
    if (!stacks(s, op->types.at[i], s->step->results.at[i])) return false;
  return s->inputs > 0 && s->outputs >= 0;
}

static bool flag_named(text_parser *p, text_op *op, const char *name) {
  const text_attr *attr = text_attr_named(&op->attrs, name);
  return attr && text_decode_bool(p, attr->value);
}

static lower_scan decode_scan(text_parser *p, text_op *op) {
  lower_scan s = {.axis = text_decode_integer(p, text_required(p, op, "dimension"))};
  s.reverse = flag_named(p, op, "is_reverse");
  s.associative = flag_named(p, op, "is_associative");
  if (!match_step(op, &s))
    TEXT_FAIL(p, op->at,
              "%s: the region does not fit the operands and results\n"
              "  hint: give inputs and outputs of one length; the region takes and returns a "
              "slice of each, then the carries",
              op->form->name);
  text_static_result(p, op);
  return s;
}

static void build_scan(text_parser *p, text_op *op) {
  const lower_scan s = decode_scan(p, op);
  ir_value **results = lower_build_scan(&op->builder, &s, op->in.at);
  for (int i = 0; i < op->types.len; i++) text_add_result(p, op, results[i]);
}

const text_form text_accelerated_forms[] = {
    {"chlo.ragged_dot", build_ragged_dot, TEXT_GENERIC, .code = IR_DOT_GENERAL},
    {"chlo.scan", build_scan, .layout = TEXT_SCAN},
    {0},
};
