/* Decodes the ops of Reactant.jl's dialect that have lists among their attributes. Most others
 * become builtins (forms.c). */
#include "text/parser.h"

#include "lower/import/shorthands.h"

static int64_t integer_named(text_parser *p, text_op *op, const char *name) {
  return text_decode_integer(p, text_required(p, op, name));
}

static int64_t axis_named(text_parser *p, text_op *op, const char *name, int rank) {
  const int64_t axis = integer_named(p, op, name);
  if (axis < 0 || axis >= rank)
    TEXT_FAIL(p, op->at, "%s: %s is not an axis of the operand", op->form->name, name);
  return axis;
}

/* Each slice is one further along an axis than the last. */
static void build_slices(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 1, (int)base_max(op->types.len, 1));
  text_static_result(p, op);
  ir_slice_attrs slice = {0};
  text_decode_fields(p, op, IR_SLICE, &slice);
  const int64_t axis = axis_named(p, op, "dimension", ir_rank(op->in.at[0]));
  for (int i = 0; i < op->types.len; i++, slice.start.at[axis]++, slice.limit.at[axis]++)
    text_add_result(p, op, ir_slice(&op->builder, op->in.at[0], &slice));
}

/* Returns the shape of both operands. */
static const ir_dims *two_arrays(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 2, 1);
  text_static_result(p, op);
  return ir_shape(op->in.at[0]);
}

/* A box has a start and a limit for each axis. */
static void build_piecewise(text_parser *p, text_op *op) {
  ir_builder *b = &op->builder;
  const ir_dims *shape = two_arrays(p, op);
  ir_value *inside = ir_full(b, ir_tensor_type(p->module, BASE_BOOL, shape), 0);
  p->at = text_required(p, op, "boxes").at;
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    const text_span box = text_skip_value(p, false);
    const char *resume = p->at;
    const text_integers ends = text_decode_integers(p, box);
    if (ends.len != 2 * shape->len) TEXT_FAIL(p, box.at, "a box needs two numbers for each axis");
    ir_value *within = ir_full_like(b, inside, 1);
    for (int axis = 0; axis < shape->len; axis++)
      within = ir_binary(b, IR_AND, within,
                         lower_in_range(b, shape, axis, ends.at[2 * axis], ends.at[2 * axis + 1]));
    inside = ir_binary(b, IR_OR, inside, within);
    p->at = resume;
  }
  text_add_result(p, op, ir_select(b, inside, op->in.at[0], op->in.at[1]));
}

/* The corners are outside the ranges of both axes, and keep the first operand. */
static void build_without_corners(text_parser *p, text_op *op) {
  static const char *const names[2][3] = {{"dimensionX", "x1", "x2"}, {"dimensionY", "y1", "y2"}};
  ir_builder *b = &op->builder;
  const ir_dims *shape = two_arrays(p, op);
  ir_value *within[2];
  for (int i = 0; i < 2; i++)
    within[i] =
        lower_in_range(b, shape, axis_named(p, op, names[i][0], shape->len),
                       integer_named(p, op, names[i][1]), integer_named(p, op, names[i][2]));
  text_add_result(
      p, op, ir_select(b, ir_binary(b, IR_OR, within[0], within[1]), op->in.at[1], op->in.at[0]));
}

const text_form text_reactant_forms[] = {
    {"enzymexla.multi_slice", build_slices, .layout = TEXT_GENERIC},
    {"enzymexla.piecewise_select", build_piecewise, .layout = TEXT_GENERIC},
    {"enzymexla.update_without_corners", build_without_corners, .layout = TEXT_GENERIC},
    {"enzymexla.jit_call", text_build_lowered_call, .layout = TEXT_CALL},
    {0},
};
