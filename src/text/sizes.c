/* The ops of MLIR's `arith`, `shape` and `tensor` dialects with which torch-mlir computes sizes.
 *
 * A scalar is read as a tensor with no axes, and `index` as i64. So arithmetic is that of
 * StableHLO. The ops that look at shapes become builtins (lower/legalize/sizes.c). */
#include "text/parser.h"

/* A form's variant: the type of the result, where the pretty form leaves it out. */
enum { AS_WRITTEN, INDEX, WITNESS, ELEMENT, BOOLS, REGROUPED };

static void read_operands(text_parser *p, text_op *op) {
  while (text_peek(p) == '%') {
    BASE_PUSH(p->arena, &op->operands, text_read_operand(p));
    text_accept(p, ',');
  }
}

static text_type implied_type(text_parser *p, const text_op *op, text_types written) {
  const int variant = op->form->variant;
  if (variant == INDEX || variant == WITNESS)
    return (text_type){.tensor =
                           ir_scalar_type(p->module, variant == INDEX ? BASE_I64 : BASE_BOOL)};
  const ir_type *last = written.len ? written.at[written.len - 1].tensor : NULL;
  if (!last) text_expected(p, "': ' and a type");
  if (variant == ELEMENT) last = ir_scalar_type(p->module, last->dtype);
  if (variant == BOOLS) last = ir_with_dtype(p->module, last, BASE_BOOL);
  return (text_type){.tensor = last};
}

static void build_assuming(text_parser *p, text_op *op) {
  const ir_block *body = op->regions.len == 1 ? op->regions.at[0] : NULL;
  if (!body || body->args.len)
    TEXT_FAIL(p, op->at, "%s needs one region, with no arguments", op->form->name);
  ir_value **results = ir_inline_block(&op->builder, body, NULL, NULL);
  for (int i = 0; i < body->results.len; i++) text_add_result(p, op, results[i]);
}

/* To arith, a true i1 is -1, and its sums wrap. */
static void refuse_bools(text_parser *p, const text_op *op) {
  if ((op->in.len && ir_dtype(op->in.at[0]) == BASE_BOOL) ||
      (op->form->code == IR_CONVERT && op->types.len && op->types.at[0]->dtype == BASE_BOOL))
    TEXT_REFUSE(p, op->at, "%s of i1 is not supported\n  hint: use StableHLO's op", op->form->name);
}

/* The predicates are in the order of their numbers in generic form. */
static int64_t decode_predicate(text_parser *p, text_op *op, const char *const *names) {
  const text_span given = text_required(p, op, "predicate");
  if (!text_is_digit(*given.at))
    return text_decode_enum(p, given, &(text_enum){"predicate", names});
  const int64_t number = text_decode_integer(p, given);
  for (int i = 0; i <= number; i++)
    if (!names[i]) TEXT_FAIL(p, given.at, "there is no such predicate");
  return number;
}

/* Reads the operands' bits as unsigned. */
static void drop_signs(text_parser *p, text_op *op) {
  for (int i = 0; i < op->in.len; i++) {
    const base_dtype dtype = ir_dtype(op->in.at[i]);
    if (dtype == BASE_BOOL) continue;
    if (!base_is(dtype, BASE_KIND_INTEGER))
      TEXT_FAIL(p, op->at, "%s needs integers", op->form->name);
    op->in.at[i] = ir_convert(&op->builder, op->in.at[i],
                              base_integer_dtype(BASE_KIND_UNSIGNED, base_dtypes[dtype].bits));
  }
}

static void build_compare(text_parser *p, text_op *op) {
  static const char *const names[] = {"eq",  "ne",  "slt", "sle", "sgt", "sge",
                                      "ult", "ule", "ugt", "uge", NULL};
  int64_t direction = decode_predicate(p, op, names);
  if (direction > IR_GE) {
    direction += IR_LT - (IR_GE + 1);
    drop_signs(p, op);
  } else if (direction > IR_NE) {
    refuse_bools(p, op);
  }
  text_build(p, op, IR_COMPARE, &(ir_compare_attrs){.direction = direction});
}

/* An ordered predicate is false of a NaN, and an unordered one true. */
static void build_compare_floats(text_parser *p, text_op *op) {
  static const char *const names[] = {"false", "oeq", "ogt", "oge",  "olt", "ole",
                                      "one",   "ord", "ueq", "ugt",  "uge", "ult",
                                      "ule",   "une", "uno", "true", NULL};
  enum { EQUAL = 1, ABOVE = 2, BELOW = 4, UNORDERED = 8 };
  static const unsigned char outcomes[] = {0, 1,  2,  3,  4,  5,  6, 7,
                                           9, 10, 11, 12, 13, 14, 8, 15}; /* that make it true */
  int wanted = outcomes[decode_predicate(p, op, names)];
  text_expect_counts(p, op, 2, 1);
  ir_builder *b = &op->builder;
  ir_value *x = op->in.at[0], *y = op->in.at[1], *result = ir_compare(b, IR_LT, x, x);
  const bool is_negated = wanted & UNORDERED;
  if (is_negated) wanted = ~wanted;
  if (wanted & EQUAL) result = ir_binary(b, IR_OR, result, ir_compare(b, IR_EQ, x, y));
  if (wanted & ABOVE) result = ir_binary(b, IR_OR, result, ir_compare(b, IR_GT, x, y));
  if (wanted & BELOW) result = ir_binary(b, IR_OR, result, ir_compare(b, IR_LT, x, y));
  text_add_result(p, op, is_negated ? ir_unary(b, IR_NOT, result) : result);
}

static void build_unsigned(text_parser *p, text_op *op) {
  const bool converts = op->form->code == IR_CONVERT;
  text_expect_counts(p, op, converts ? 1 : 2, 1);
  drop_signs(p, op);
  ir_value *x = op->in.at[0];
  if (!converts) x = ir_binary(&op->builder, op->form->code, x, op->in.at[1]);
  text_add_result(p, op, ir_convert(&op->builder, x, op->types.at[0]->dtype));
}

/* A division rounds toward zero. The sign of what that drops is the step to the ceiling if it is
 * positive, and to the floor if not. The code, a maximum or a minimum, keeps the one that is
 * wanted. */
static void build_rounded_quotient(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 2, 1);
  refuse_bools(p, op);
  ir_builder *b = &op->builder;
  ir_value *x = op->in.at[0], *y = op->in.at[1], *rest = ir_binary(b, IR_REMAINDER, x, y);
  ir_value *zero = ir_binary(b, IR_SUBTRACT, x, x);
  ir_value *side = ir_multiply(b, ir_unary(b, IR_SIGN, rest), ir_unary(b, IR_SIGN, y));
  text_add_result(
      p, op, ir_add(b, ir_binary(b, IR_DIVIDE, x, y), ir_binary(b, op->form->code, side, zero)));
}

static void build_signed(text_parser *p, text_op *op) {
  refuse_bools(p, op);
  text_build_row(p, op);
}

static void build_const_shape(text_parser *p, text_op *op) {
  const ir_dims shape = text_decode_dims(p, text_required(p, op, "shape"));
  text_add_result(p, op, ir_constant(&op->builder, BASE_I64, &IR_DIMS(shape.len), shape.at));
}

/* `[[0, 1], [2]] output_shape [%n, 4, 2]`. The result's type has the sizes that are numbers. */
static void read_groups(text_parser *p, text_op *op) {
  text_add_attr(p, &op->attrs, "reassociation", text_skip_value(p, false));
  if (!text_accept_word(p, "output_shape")) return;
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    if (text_peek(p) == '%')
      BASE_PUSH(p->arena, &op->operands, text_read_operand(p));
    else
      text_integer(p);
  }
}

/* `predicate, %x, %y[%i] : types -> type`, of which each op has some parts. */
void text_read_size_op(text_parser *p, text_op *op) {
  if (op->form->build == build_compare || op->form->build == build_compare_floats) {
    text_add_attr(p, &op->attrs, "predicate", text_word(p));
    text_expect(p, ',');
  }
  if (op->form->build == build_const_shape)
    text_add_attr(p, &op->attrs, "shape", text_skip_value(p, false));
  read_operands(p, op);
  if (op->form->variant == REGROUPED) {
    read_groups(p, op);
  } else if (text_peek(p) == '[' || text_peek(p) == '(') {
    const char closer = *p->at++ == '[' ? ']' : ')';
    read_operands(p, op);
    text_expect(p, closer);
  }
  if (text_peek(p) == '"') text_add_attr(p, &op->attrs, "msg", text_skip_value(p, false));
  if (text_accept_word(p, "overflow") || text_accept_word(p, "fastmath")) text_skip_value(p, false);
  for (int i = 0; i < op->operands.len; i++)
    BASE_PUSH(p->arena, &op->in_types, op->operands.at[i].type);

  if (op->form->build == build_assuming) {
    if (text_accept_word(p, "->")) text_read_result_types(p, &op->out_types);
    BASE_PUSH(p->arena, &op->regions, text_read_region(p, (text_params){0}));
    return;
  }
  text_read_dictionary(p, &op->attrs);
  text_types written = {0};
  if (text_accept(p, ':')) text_read_types(p, &written);
  if (text_accept_word(p, "->") || text_accept_word(p, "to") || text_accept_word(p, "into"))
    text_read_result_types(p, &op->out_types);
  else
    BASE_PUSH(p->arena, &op->out_types, implied_type(p, op, written));
}

/* clang-format off */
#define PLAIN(name, code) {"arith." name, text_build_row, TEXT_SIZES, code, AS_WRITTEN}
#define SIGNED(name, code) {"arith." name, build_signed, TEXT_SIZES, code, AS_WRITTEN}
#define UNSIGNED(name, code) {"arith." name, build_unsigned, TEXT_SIZES, code, AS_WRITTEN}
#define ROUNDED(name, code) {"arith." name, build_rounded_quotient, TEXT_SIZES, code, AS_WRITTEN}
#define FORM(name, build, result) {name, build, TEXT_SIZES, .variant = (result)}

const text_form text_size_forms[] = {
  SIGNED("addi", IR_ADD),       SIGNED("subi", IR_SUBTRACT),   SIGNED("muli", IR_MULTIPLY),
  SIGNED("divsi", IR_DIVIDE),   SIGNED("remsi", IR_REMAINDER), SIGNED("maxsi", IR_MAXIMUM),
  SIGNED("minsi", IR_MINIMUM),  SIGNED("extsi", IR_CONVERT),   SIGNED("trunci", IR_CONVERT),
  SIGNED("sitofp", IR_CONVERT), SIGNED("fptosi", IR_CONVERT),  SIGNED("index_cast", IR_CONVERT),
  PLAIN("andi", IR_AND),        PLAIN("ori", IR_OR),           PLAIN("xori", IR_XOR),
  PLAIN("addf", IR_ADD),        PLAIN("subf", IR_SUBTRACT),    PLAIN("mulf", IR_MULTIPLY),
  PLAIN("divf", IR_DIVIDE),     PLAIN("negf", IR_NEGATE),      PLAIN("select", IR_SELECT),
  PLAIN("extf", IR_CONVERT),    PLAIN("truncf", IR_CONVERT),
  PLAIN("maximumf", IR_MAXIMUM),   PLAIN("minimumf", IR_MINIMUM),
  UNSIGNED("divui", IR_DIVIDE),    UNSIGNED("remui", IR_REMAINDER),
  UNSIGNED("maxui", IR_MAXIMUM),   UNSIGNED("minui", IR_MINIMUM),
  UNSIGNED("extui", IR_CONVERT),   UNSIGNED("uitofp", IR_CONVERT),
  UNSIGNED("index_castui", IR_CONVERT),
  ROUNDED("ceildivsi", IR_MAXIMUM), ROUNDED("floordivsi", IR_MINIMUM),
  FORM("arith.cmpf",               build_compare_floats, BOOLS),
  FORM("arith.cmpi",               build_compare,      BOOLS),
  FORM("shape.assuming",           build_assuming,     AS_WRITTEN),
  FORM("shape.const_shape",        build_const_shape,  AS_WRITTEN),
  FORM("shape.shape_of",           text_build_builtin, AS_WRITTEN),
  FORM("shape.broadcast",          text_build_builtin, AS_WRITTEN),
  FORM("shape.num_elements",       text_build_builtin, AS_WRITTEN),
  FORM("shape.get_extent",         text_build_builtin, AS_WRITTEN),
  FORM("shape.cstr_broadcastable", text_build_builtin, WITNESS),
  FORM("shape.cstr_require",       text_build_builtin, WITNESS),
  FORM("tensor.dim",               text_build_builtin, INDEX),
  FORM("tensor.extract",           text_build_builtin, ELEMENT),
  FORM("tensor.from_elements",     text_build_builtin, AS_WRITTEN),
  FORM("tensor.cast",              text_build_builtin, AS_WRITTEN),
  FORM("tensor.empty",             text_build_builtin, AS_WRITTEN),
  FORM("tensor.collapse_shape",    text_build_builtin, REGROUPED),
  FORM("tensor.expand_shape",      text_build_builtin, REGROUPED),
  {0},
};
/* clang-format on */
