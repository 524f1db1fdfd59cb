/* Ops that older exporters and CHLO write, and that are short for ops of the table. */
#include "text/parser.h"

#include "ir/toolkit/einsum.h"
#include "lower/import/shorthands.h"

const ir_type *text_static_result(text_parser *p, const text_op *op) {
  bool known = op->types.at[0]->count != IR_DYNAMIC;
  for (int i = 0; i < op->in.len; i++) known &= ir_count(op->in.at[i]) != IR_DYNAMIC;
  if (!known)
    TEXT_REFUSE(p, op->at,
                "%s is not supported with symbolic sizes\n  hint: export with fixed sizes",
                op->form->name);
  return op->types.at[0];
}

static void build_dot(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 2, 1);
  ir_dot_attrs dot = {0};
  text_decode_fields(p, op, IR_DOT_GENERAL, &dot);
  dot.lhs_contract = IR_DIMS(ir_rank(op->in.at[0]) - 1);
  dot.rhs_contract = IR_DIMS(0);
  text_build(p, op, IR_DOT_GENERAL, &dot);
}

static void build_broadcast(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 1, 1);
  const text_attr *brief = text_attr_named(&op->attrs, "sizes");
  ir_dims sizes =
      text_decode_dims(p, brief ? brief->value : text_required(p, op, "broadcast_sizes"));
  const ir_dims *shape = &text_static_result(p, op)->shape;
  ir_dims expected = ir_dims_concat(&sizes, ir_shape(op->in.at[0]));
  if (!ir_dims_equal(shape, &expected))
    TEXT_FAIL(p, op->at, "%s: the result must have the sizes, then the operand's", op->form->name);
  text_add_result(p, op, ir_broadcast(&op->builder, op->in.at[0], shape));
}

/* Einstein sums */

static bool has_label(const ir_dims *labels, int64_t label) {
  return ir_dims_find(labels, label) >= 0;
}

/* "ij,jk->ik" gives a list of labels for each operand, and one for the result. */
static void decode_labels(text_parser *p, text_op *op, ir_dims labels[3]) {
  const text_attr *brief = text_attr_named(&op->attrs, "config");
  const char *at =
      text_decode_name(p, brief ? brief->value : text_required(p, op, "einsum_config"));
  for (int i = 0; i <= op->in.len; i++) {
    for (; *at && *at != ',' && *at != '-'; at++) {
      if (*at == '.' || has_label(&labels[i], (uint8_t)*at) || labels[i].len == BASE_MAX_RANK)
        TEXT_REFUSE(p, op->at,
                    "%s with '...' or a repeated label is not supported"
                    "\n  hint: write it as stablehlo.dot_general",
                    op->form->name);
      if (*at != ' ' && *at != '>') ir_dims_push(&labels[i], (uint8_t)*at);
    }
    at += *at != '\0';
    if (labels[i].len != (i < op->in.len ? op->in.at[i]->type : op->types.at[0])->shape.len)
      TEXT_FAIL(p, op->at, "%s needs one label for each axis", op->form->name);
  }
}

/* The form's variant is the number of operands. */
static void build_einsum(text_parser *p, text_op *op) {
  const int count = op->form->variant;
  text_expect_counts(p, op, count, 1);
  const base_dtype dtype = text_static_result(p, op)->dtype;
  ir_dims labels[3] = {{0}}, *result = &labels[count];
  decode_labels(p, op, labels);
  for (int i = 0; i < result->len; i++)
    if (!has_label(&labels[0], result->at[i]) && !has_label(&labels[count - 1], result->at[i]))
      TEXT_FAIL(p, op->at, "%s: no operand has the label '%c'", op->form->name,
                (char)result->at[i]);
  ir_labelled terms[2];
  for (int i = 0; i < count; i++) terms[i] = (ir_labelled){op->in.at[i], labels[i]};
  text_add_result(p, op, ir_einsum(&op->builder, count, terms, result, dtype));
}

/* Other ops of StableHLO */

static void build_index_select(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 2, 1);
  text_static_result(p, op);
  ir_value *x = op->in.at[0], *indices = op->in.at[1];
  int64_t axis = text_decode_integer(p, text_required(p, op, "dim"));
  int64_t batch = text_decode_integer(p, text_required(p, op, "batch_dims"));
  if (axis < 0) axis += ir_rank(x);
  if (batch < 0) batch += ir_rank(indices);
  if (batch < 0 || batch > ir_rank(indices) || axis < batch || axis >= ir_rank(x))
    TEXT_FAIL(p, op->at, "%s: dim or batch_dims is out of range", op->form->name);
  text_add_result(p, op, lower_index_select(&op->builder, x, indices, (int)axis, (int)batch));
}

static void build_rng(text_parser *p, text_op *op) {
  static const char *const names[] = {"UNIFORM", "NORMAL", NULL};
  text_expect_counts(p, op, 3, 1);
  const ir_type *type = text_static_result(p, op);
  const text_attr *brief = text_attr_named(&op->attrs, "distribution");
  bool normal = text_decode_enum(p, brief ? brief->value : text_required(p, op, "rng_distribution"),
                                 &(text_enum){"rng_distribution", names});
  bool is_float = base_is(type->dtype, BASE_KIND_FLOAT);
  if (!is_float && (normal || base_is(type->dtype, BASE_KIND_COMPLEX)))
    TEXT_FAIL(p, op->at, "%s has no such distribution of this type", op->form->name);
  text_add_result(
      p, op,
      (normal ? lower_normal : lower_uniform)(&op->builder, type, op->in.at[0], op->in.at[1]));
}

/* CHLO */

static void build_broadcasting(text_parser *p, text_op *op) {
  text_expect_counts(p, op, ir_ops[op->form->code].arity, 1);
  const ir_dims *shape = &op->types.at[0]->shape;
  const text_attr *axes = text_attr_named(&op->attrs, "broadcast_dimensions");
  ir_dims given = axes ? text_decode_dims(p, axes->value) : IR_NO_DIMS;
  text_static_result(p, op);
  for (ir_value **x = op->in.at; x < op->in.at + op->in.len; x++)
    *x = given.len == ir_rank(*x) ? ir_broadcast_in_dim(&op->builder, *x, shape, &given)
                                  : ir_broadcast(&op->builder, *x, shape);
  text_build_row(p, op);
}

/* `value = 1.0 : f32`, or `#complex.number<:f32 1.0, 0.0>`. */
static void build_constant_like(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 1, 1);
  const ir_type *type = text_static_result(p, op);
  base_dtype part = base_real_dtype(type->dtype);
  double element[2] = {0};
  p->at = text_required(p, op, "value").at;
  if (part != type->dtype) {
    text_expect_word(p, "#complex.number<:");
    text_word(p);
    text_read_element(p, part, element, 0);
    text_expect(p, ',');
  }
  text_read_element(p, part, element, part != type->dtype);
  text_add_result(p, op, ir_splat(&op->builder, type, base_load(type->dtype, element, 0)));
}

/* The form's variant is the sign of the infinity, or 0 for either. */
static void build_is_inf(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 1, 1);
  text_static_result(p, op);
  text_add_result(p, op, lower_is_infinity(&op->builder, op->in.at[0], op->form->variant));
}

static void build_mulhi(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 2, 1);
  const ir_type *type = text_static_result(p, op);
  ir_value *x = op->in.at[0], *y = op->in.at[1];
  if (x->type != type || y->type != type || !base_is(type->dtype, BASE_KIND_INTEGER))
    TEXT_FAIL(p, op->at, "%s needs operands and a result of one integer type", op->form->name);
  text_add_result(p, op, lower_multiply_high(&op->builder, x, y));
}

/* clang-format off */
#define BROADCASTING(name, code) {"chlo.broadcast_" name, build_broadcasting, TEXT_CLAUSES, code, 0}

const text_form text_legacy_forms[] = {
  {"stablehlo.dot",                build_dot,           TEXT_CLAUSES, .code = IR_DOT_GENERAL},
  {"stablehlo.einsum",             build_einsum,        TEXT_CLAUSES, IR_DOT_GENERAL, 2},
  {"stablehlo.unary_einsum",       build_einsum,        TEXT_CLAUSES, IR_DOT_GENERAL, 1},
  {"stablehlo.broadcast",          build_broadcast,     .layout = TEXT_CLAUSES},
  {"stablehlo.torch_index_select", build_index_select,  .layout = TEXT_GENERIC},
  {"stablehlo.create_token",       text_build_row,      TEXT_CLAUSES, .code = IR_AFTER_ALL},
  {"stablehlo.rng",                build_rng,           .layout = TEXT_CLAUSES},
  {"chlo.tan",                     text_build_row,      TEXT_CLAUSES, .code = IR_TAN},
  {"chlo.constant_like",           build_constant_like, .layout = TEXT_GENERIC},
  {"chlo.mulhi",                   build_mulhi,         .layout = TEXT_CLAUSES},
  {"chlo.is_inf",                  build_is_inf,        TEXT_CLAUSES, .variant = 0},
  {"chlo.is_pos_inf",              build_is_inf,        TEXT_CLAUSES, .variant = 1},
  {"chlo.is_neg_inf",              build_is_inf,        TEXT_CLAUSES, .variant = -1},
  BROADCASTING("add", IR_ADD),             BROADCASTING("subtract", IR_SUBTRACT),
  BROADCASTING("multiply", IR_MULTIPLY),   BROADCASTING("divide", IR_DIVIDE),
  BROADCASTING("remainder", IR_REMAINDER), BROADCASTING("power", IR_POWER),
  BROADCASTING("maximum", IR_MAXIMUM),     BROADCASTING("minimum", IR_MINIMUM),
  BROADCASTING("atan2", IR_ATAN2),         BROADCASTING("complex", IR_COMPLEX),
  BROADCASTING("and", IR_AND),             BROADCASTING("or", IR_OR),
  BROADCASTING("xor", IR_XOR),             BROADCASTING("next_after", IR_NEXT_AFTER),
  BROADCASTING("zeta", IR_ZETA),           BROADCASTING("polygamma", IR_POLYGAMMA),
  BROADCASTING("compare", IR_COMPARE),     BROADCASTING("select", IR_SELECT),
  BROADCASTING("shift_left", IR_SHIFT_LEFT),
  BROADCASTING("shift_right_arithmetic", IR_SHIFT_RIGHT_ARITH),
  BROADCASTING("shift_right_logical", IR_SHIFT_RIGHT_LOGICAL),
  {0},
};
/* clang-format on */
