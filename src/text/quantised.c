/* Quantised types, which only the parser knows: the IR holds such an array as its integers.
 *
 * An op that moves elements, or hands them on, works on those. Any other is built on floats, as the
 * specification defines it:
 *
 *   add(x, y) : quantised   becomes   quantise(add(dequantise(x), dequantise(y)))
 *
 * Those two are builtins, since sizes may be open, and lower/legalize/quantised.c says what they
 * and their products become. */
#include "text/parser.h"

#include <math.h>

struct text_quantised {
  base_dtype stored, expressed;
  int64_t least, most;
  int64_t axis;                          /* along which the scales vary, or -1 if there is one */
  int count;                             /* of scales */
  ir_constant_attrs scales, zero_points; /* of the two types; the blobs last as long as the parse */
};

/* Types */

/* `i8`, `u8` or `i8<-127:127>` */
static void read_storage(text_parser *p, text_quantised *q) {
  const text_span name = text_word(p);
  const char *resume = p->at;
  for (p->at = name.at; p->at < name.end && strchr("sui", *p->at);) p->at++;
  const uint64_t bits = text_unsigned(p);
  if (p->at != resume || bits < 2 || bits > 32 || (bits & (bits - 1)))
    TEXT_REFUSE(p, name.at,
                "quantised arrays cannot be stored as '%.*s'\n"
                "  hint: store them as integers of 2, 4, 8, 16 or 32 bits",
                TEXT_SHOW(name));
  const bool is_signed = *name.at != 'u';
  q->stored = base_integer_dtype(is_signed ? BASE_KIND_SIGNED : BASE_KIND_UNSIGNED, (int)bits);
  const int64_t most = q->most = (INT64_C(1) << (bits - is_signed)) - 1;
  const int64_t least = q->least = is_signed ? -most - 1 : 0;
  if (!text_accept(p, '<')) return;
  q->least = text_integer(p);
  text_expect(p, ':');
  q->most = text_integer(p);
  text_expect(p, '>');
  if (q->least < least || q->least >= q->most || q->most > most)
    TEXT_FAIL(p, name.at, "these bounds are not a range within %.*s", TEXT_SHOW(name));
}

static ir_constant_attrs new_elements(text_parser *p, base_dtype dtype, int count) {
  base_blob *blob = base_blob_new((size_t)count * (size_t)base_dtype_bytes(dtype));
  return (ir_constant_attrs){.blob = base_arena_own_blob(p->arena, blob), .splat = count == 1};
}

/* `0.5:-3`, or `{0.5:-3, 0.25}` */
static void read_scales(text_parser *p, text_quantised *q) {
  q->count = 1;
  if (q->axis >= 0) {
    const text_span list = text_skip_value(p, false);
    for (const char *at = list.at; at < list.end && q->count < INT32_MAX; at++)
      q->count += *at == ',';
    p->at = list.at;
    text_expect(p, '{');
  }
  q->scales = new_elements(p, q->expressed, q->count);
  q->zero_points = new_elements(p, q->stored, q->count);
  bool are_zero = true;
  for (int i = 0; i < q->count; i++) {
    if (i) text_expect(p, ',');
    const char *at = text_here(p);
    text_read_element(p, q->expressed, q->scales.blob->data, i);
    const double scale = base_load(q->expressed, q->scales.blob->data, i).re;
    const int64_t zero_point = text_accept(p, ':') ? text_integer(p) : 0;
    if (!(scale > 0 && isfinite(scale)) || zero_point < q->least || zero_point > q->most)
      TEXT_FAIL(p, at, "a scale must be positive and finite in %s, and a zero point within bounds",
                base_dtypes[q->expressed].stablehlo_name);
    base_store(q->stored, q->zero_points.blob->data, i, (base_scalar){.i = zero_point});
    are_zero &= zero_point == 0;
  }
  if (are_zero) {
    q->zero_points = new_elements(p, q->stored, 1);
    base_store(q->stored, q->zero_points.blob->data, 0, (base_scalar){.i = 0});
  }
  if (q->axis >= 0) text_expect(p, '}');
}

text_type text_read_quantised(text_parser *p) {
  text_quantised *q = BASE_NEW(p->arena, text_quantised, 1);
  text_expect(p, '<');
  read_storage(p, q);
  text_expect(p, ':');
  const char *at = text_here(p);
  q->expressed = text_read_element_type(p);
  if (!base_is(q->expressed, BASE_KIND_FLOAT)) TEXT_FAIL(p, at, "expected a floating type");
  q->axis = -1;
  if (text_accept(p, ':')) {
    if (text_peek(p) == '{')
      TEXT_REFUSE(p, p->at,
                  "scales for blocks of an array are not part of StableHLO\n"
                  "  hint: give a scale for each slice of one axis, or multiply plain integers by "
                  "the scales");
    q->axis = (int64_t)(text_unsigned(p) & INT64_MAX);
  }
  text_expect(p, ',');
  read_scales(p, q);
  text_expect(p, '>');
  return (text_type){.tensor = ir_scalar_type(p->module, q->stored), .quantised = q};
}

void text_check_quantised(text_parser *p, const char *at, text_type type) {
  const text_quantised *q = type.quantised;
  const ir_dims *shape = &type.tensor->shape;
  if (q && q->axis >= 0 &&
      (q->axis >= shape->len ||
       (shape->at[q->axis] != q->count && shape->at[q->axis] != IR_DYNAMIC)))
    TEXT_FAIL(p, at, "this tensor has no axis %lld with a slice for each of its %d scales",
              (long long)q->axis, q->count);
}

static bool same_elements(const ir_constant_attrs *a, const ir_constant_attrs *b) {
  return ir_attrs_equal(&ir_constant_attrs_info, a, b);
}

bool text_quantised_equal(const text_quantised *a, const text_quantised *b) {
  if (!a || !b || a == b) return a == b;
  return a->stored == b->stored && a->expressed == b->expressed && a->least == b->least &&
         a->most == b->most && a->axis == b->axis && same_elements(&a->scales, &b->scales) &&
         same_elements(&a->zero_points, &b->zero_points);
}

void text_put_quantised(base_text *text, const text_quantised *q) {
  base_text_format(text, " with the scale %g and the zero point %lld%s",
                   base_load(q->expressed, q->scales.blob->data, 0).re,
                   (long long)base_load(q->stored, q->zero_points.blob->data, 0).i,
                   q->axis < 0 ? "" : " first");
}

/* Values */

static ir_value *for_each_slice(ir_builder *b, const text_quantised *q, base_dtype dtype,
                                const ir_constant_attrs *elements) {
  const ir_type *type =
      ir_tensor_type(b->module, dtype, q->axis < 0 ? &IR_NO_DIMS : &IR_DIMS(q->count));
  return ir_build(b, &(ir_spec){IR_CONSTANT, .out_count = 1, .attrs = elements, .types = &type})
      ->out[0];
}

/* From floats to the integers of `q`, or back. */
static ir_value *convert(text_parser *p, ir_builder *b, ir_value *x, const text_quantised *q,
                         bool to_integers) {
  const base_dtype from = to_integers ? q->expressed : q->stored;
  if (ir_dtype(x) != from)
    base_throw(BASE_INVALID, b->loc,
               "a quantised type is for %s, and is given %s\n"
               "  hint: give all of an op's quantised types one expressed type",
               base_dtypes[from].stablehlo_name, base_dtypes[ir_dtype(x)].stablehlo_name);
  ir_value *in[5] = {x, for_each_slice(b, q, q->expressed, &q->scales),
                     for_each_slice(b, q, q->stored, &q->zero_points)};
  if (to_integers) {
    in[3] = ir_scalar(b, q->stored, (double)q->least);
    in[4] = ir_scalar(b, q->stored, (double)q->most);
  }
  const ir_setting axis = {"axis", base_arena_format(p->arena, "%lld", (long long)q->axis)};
  const ir_custom_attrs attrs = {to_integers ? IR_QUANTISE : IR_DEQUANTISE, .settings = {1, &axis}};
  const ir_type *type = ir_with_dtype(b->module, x->type, to_integers ? q->stored : q->expressed);
  return ir_build(b, &(ir_spec){IR_CUSTOM_CALL, to_integers ? 5 : 3, 1, .in = in, .attrs = &attrs,
                                .types = &type})
      ->out[0];
}

ir_block *text_quantised_region(text_parser *p, const text_op *op, ir_opcode combine,
                                const text_quantised *q) {
  ir_builder b = ir_region_builder(&op->builder);
  ir_value *args[2];
  for (int i = 0; i < 2; i++) {
    args[i] = ir_block_add_arg(p->module, b.block, ir_scalar_type(p->module, q->stored));
    args[i] = convert(p, &b, args[i], q, false);
  }
  ir_block_add_result(p->module, b.block,
                      convert(p, &b, ir_binary(&b, combine, args[0], args[1]), q, true));
  return b.block;
}

/* Ops */

static bool has_quantised(text_types types) {
  for (int i = 0; i < types.len; i++)
    if (types.at[i].quantised) return true;
  return false;
}

bool text_is_quantised(const text_op *op) {
  return has_quantised(op->in_types) || has_quantised(op->out_types);
}

static bool computes(const text_form *form) {
  switch (form->code) {
  case IR_IOTA:
  case IR_DYNAMIC_IOTA:
  case IR_TOP_K:
  case IR_DOT_GENERAL:
  case IR_CONVOLUTION:
  case IR_DYNAMIC_CONV:
  case IR_CHOLESKY:
  case IR_TRIANGULAR_SOLVE:
  case IR_FFT:
  case IR_BATCH_NORM_INFERENCE:
  case IR_BATCH_NORM_TRAINING:
  case IR_BATCH_NORM_GRAD: return true;
  default: return (ir_ops[form->code].traits & IR_ELEMENTWISE) || form->build == text_build_builtin;
  }
}

/* The type that an operand must have for the op to work on its integers, or NULL for any. A
 * reduction's region works in its results' types, to which the operands are first converted. */
static const text_type *wanted_type(const text_op *op, int operand) {
  const int results = op->out_types.len;
  const text_type *out = op->out_types.at;
  switch (results ? op->form->code : IR_CALL) {
  case IR_REDUCE:
  case IR_REDUCE_WINDOW: return &out[operand % results];
  case IR_SCATTER:
    return operand == results ? NULL : &out[(operand - (operand > results)) % results];
  case IR_SELECT_AND_SCATTER: return operand ? out : NULL;
  case IR_DYNAMIC_UPDATE_SLICE:
  case IR_DYNAMIC_PAD: return operand < 2 ? out : NULL;
  case IR_DYNAMIC_SLICE:
  case IR_GATHER: return operand == 0 ? out : NULL;
  default: return ir_ops[op->form->code].traits & IR_MOVES ? out : NULL;
  }
}

static void build_on_integers(text_parser *p, text_op *op) {
  for (int i = 0; i < op->in.len && op->in.len == op->in_types.len; i++) {
    const text_type *wanted = wanted_type(op, i);
    const text_quantised *from = op->in_types.at[i].quantised,
                         *to = wanted ? wanted->quantised : from;
    if (text_quantised_equal(from, to)) continue;
    if (!from || !to)
      TEXT_FAIL(p, op->at, "%s cannot mix quantised and plain types", op->form->name);
    if (from->axis < 0 && to->axis < 0) /* else the op only moves the scales */
      op->in.at[i] =
          convert(p, &op->builder, convert(p, &op->builder, op->in.at[i], from, false), to, true);
  }
  op->form->build(p, op);
}

void text_build_quantised(text_parser *p, text_op *op) {
  if (!computes(op->form)) {
    build_on_integers(p, op);
    return;
  }
  text_expect_counts(p, op, op->in_types.len, op->out_types.len);
  for (int i = 0; i < op->in.len; i++)
    if (op->in_types.at[i].quantised)
      op->in.at[i] = convert(p, &op->builder, op->in.at[i], op->in_types.at[i].quantised, false);
  for (int i = 0; i < op->types.len; i++)
    if (op->out_types.at[i].quantised)
      op->types.at[i] =
          ir_with_dtype(p->module, op->types.at[i], op->out_types.at[i].quantised->expressed);
  op->form->build(p, op);
  for (int i = 0; i < op->types.len && i < op->out.len; i++) {
    if (!op->out_types.at[i].quantised) continue;
    op->out.at[i] = convert(p, &op->builder, op->out.at[i], op->out_types.at[i].quantised, true);
    op->types.at[i] = op->out_types.at[i].tensor;
  }
}
