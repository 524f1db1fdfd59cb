/* From an op's name to its form, and building the ops of the op table, tuples and checks. */
#include "text/parser.h"

#include "ir/callback.h"

void text_expect_counts(text_parser *p, const text_op *op, int operands, int results) {
  if (op->in.len != operands || op->operands.len != operands || op->types.len != results)
    TEXT_FAIL(p, op->at, "%s takes %d tensors and gives %d", op->form->name, operands, results);
}

void text_add_result(text_parser *p, text_op *op, ir_value *value) {
  BASE_PUSH(p->arena, &op->out, value);
}

void text_build(text_parser *p, text_op *op, ir_opcode code, const void *attrs) {
  static const ir_type *const no_types[1];
  ir_op *built =
      ir_build(&op->builder, &(ir_spec){.code = code,
                                        .in_count = op->in.len,
                                        .out_count = op->types.len,
                                        .region_count = op->regions.len,
                                        .in = op->in.at,
                                        .regions = op->regions.at,
                                        .attrs = attrs,
                                        .types = op->types.len ? op->types.at : no_types});
  for (int i = 0; i < built->out_count; i++) text_add_result(p, op, built->out[i]);
}

void text_build_forward(text_parser *p, text_op *op) {
  for (int i = 0; i < op->in.len; i++) text_add_result(p, op, op->in.at[i]);
}

/* These attributes only repeat what the types say, so the IR does not keep them. */
static void check_implied(text_parser *p, text_op *op) {
  if (op->form->code == IR_DYNAMIC_SLICE && op->types.len == 1) {
    const text_attr *brief = text_attr_named(&op->attrs, "sizes");
    ir_dims sizes = text_decode_dims(p, brief ? brief->value : text_required(p, op, "slice_sizes"));
    if (!ir_dims_equal(&sizes, &op->types.at[0]->shape))
      TEXT_FAIL(p, op->at, "%s: the sizes are not those of the result type", op->form->name);
  } else if (op->form->code == IR_MAP && op->in.len) {
    ir_dims axes = text_decode_dims(p, text_required(p, op, "dimensions"));
    if (axes.len != ir_rank(op->in.at[0]) || !ir_dims_is_identity(&axes))
      TEXT_FAIL(p, op->at, "%s: the dimensions must be all the axes, in order", op->form->name);
  }
}

void text_build_row(text_parser *p, text_op *op) {
  ir_opcode code = op->form->code;
  check_implied(p, op);
  if (!ir_ops[code].attrs) {
    text_build(p, op, code, NULL);
    return;
  }
#define AS_MEMBER(name) ir_##name##_attrs name;
  union {
    IR_ATTRS_STRUCTS(AS_MEMBER)
  } attrs;
  memset(&attrs, 0, sizeof attrs);
  text_decode_fields(p, op, code, &attrs);
  text_build(p, op, code, &attrs);
}

static ir_value *build_value(text_parser *p, text_op *op, text_constant constant) {
  text_decode_fields(p, op, IR_CONSTANT, &constant.attrs);
  ir_spec spec = {IR_CONSTANT, .out_count = 1, .attrs = &constant.attrs, .types = &constant.type};
  return ir_build(&op->builder, &spec)->out[0];
}

static text_constant decode_value(text_parser *p, text_op *op) {
  return text_decode_constant(p, text_required(p, op, "value"));
}

/* The value of a quantised one may be written as integers of either sign. */
static void build_constant(text_parser *p, text_op *op) {
  const text_constant constant = decode_value(p, op);
  ir_value *value = build_value(p, op, constant);
  if (op->out_types.len == 0) {
    BASE_PUSH(p->arena, &op->out_types, (text_type){value->type, .quantised = constant.quantised});
    BASE_PUSH(p->arena, &op->types, value->type);
  }
  text_expect_counts(p, op, 0, 1);
  if (op->out_types.at[0].quantised && value->type != op->types.at[0])
    value = ir_bitcast(&op->builder, value, op->types.at[0]->dtype);
  text_add_result(p, op, value);
}

/* Calls */

static const text_form *find_form(text_parser *p, text_span name);

/* The pretty forms all give the callee under one name. */
static const char *callee_name(text_parser *p, text_op *op, const char *attribute) {
  const text_attr *pretty = text_attr_named(&op->attrs, "callee");
  return text_decode_name(p, pretty ? pretty->value : text_required(p, op, attribute));
}

static void build_call_of(text_parser *p, text_op *op, const char *attribute) {
  const char *name = callee_name(p, op, attribute);
  text_func *callee = text_find(&p->funcs, text_span_of(name));
  if (!callee) TEXT_FAIL(p, op->at, "the function @%s is not defined", name);
  if (!callee->func) TEXT_FAIL(p, op->at, "the function @%s is declared, but has no body", name);
  BASE_PUSH(p->arena, &p->func->calls, (text_call){callee, op->at});
  ir_call_attrs attrs = {.callee = callee->func};
  text_decode_fields(p, op, op->form->code, &attrs);
  text_build(p, op, op->form->code, &attrs);
}

static void build_call(text_parser *p, text_op *op) { build_call_of(p, op, "callee"); }

/* An export wraps each op of CHLO in a composite. The op itself is faster than its decomposition,
 * and has a better derivative. A scan keeps its region there, and needs fixed sizes. */
static void build_composite(text_parser *p, text_op *op) {
  const text_span name = text_span_of(text_decode_name(p, text_required(p, op, "name")));
  const text_form *form =
      text_starts(name, "chlo.") && !text_is_quantised(op) ? find_form(p, name) : NULL;
  const bool is_fixed_scan = op->regions.len && op->in.len && ir_count(op->in.at[0]) != IR_DYNAMIC;
  if (!form || (form->build != text_build_row && !is_fixed_scan)) {
    op->regions.len = 0;
    build_call_of(p, op, "decomposition");
    return;
  }
  const text_attr *attrs = text_attr_named(&op->attrs, "composite_attributes");
  if (attrs) {
    p->at = attrs->value.at;
    text_read_dictionary(p, &op->attrs);
  }
  op->form = form;
  form->build(p, op);
}

static void build_enzyme(text_parser *p, text_op *op) {
  text_attr_named(&op->attrs, "width"); /* it follows from the types */
  build_call_of(p, op, "fn");
}

/* Custom calls */

/* VHLO gives the functions as strings. And one has a new name if its own was taken in the module.
 */
static const char *called_functions(text_parser *p, text_span list) {
  base_text text = {.arena = p->arena};
  base_text_put(&text, "[");
  p->at = list.at;
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    text_accept(p, '@');
    text_span name = text_name(p);
    const text_func *func = text_find(&p->funcs, name);
    if (func && func->func) name = text_span_of(func->func->name);
    base_text_format(&text, "%s@\"%.*s\"", text.len > 1 ? ", " : "", (int)text_size(name), name.at);
  }
  base_text_put(&text, "]");
  return text.at;
}

static ir_settings unread_settings(text_parser *p, const text_attrs *attrs) {
  BASE_LIST(ir_setting) settings = {0};
  for (int i = 0; i < attrs->len; i++) {
    text_attr *attr = &attrs->at[i];
    if (attr->read || text_starts(attr->name, "sdy.") || text_is(attr->name, "mhlo.sharding"))
      continue;
    attr->read = true;
    const char *text = p->bytecode && text_is(attr->name, "called_computations")
                           ? called_functions(p, attr->value)
                           : text_decode_verbatim(p, attr->value);
    BASE_PUSH(p->arena, &settings, (ir_setting){text_unescape(p, attr->name).at, text});
  }
  return (ir_settings){settings.len, settings.at};
}

/* XLA wants both lists of layouts or neither, and VHLO does not tell an empty one from none. */
static void pair_layouts(text_parser *p, ir_settings *settings) {
  const bool of_operands = ir_setting_text(*settings, "operand_layouts");
  if (!p->bytecode || of_operands == !!ir_setting_text(*settings, "result_layouts")) return;
  ir_setting *both = BASE_NEW(p->arena, ir_setting, settings->len + 1);
  memcpy(both, settings->at, (size_t)settings->len * sizeof *both);
  both[settings->len] = (ir_setting){of_operands ? "result_layouts" : "operand_layouts", "[]"};
  *settings = (ir_settings){settings->len + 1, both};
}

static void build_custom_call(text_parser *p, text_op *op) {
  ir_custom_attrs attrs = {.target = callee_name(p, op, "call_target_name")};
  if (text_is_placement(attrs.target)) {
    text_build_placement(p, op);
    return;
  }
  const text_attr *effect = text_attr_named(&op->attrs, "has_side_effect");
  attrs.has_side_effect = effect && text_decode_bool(p, effect->value);
  attrs.has_side_effect |= ir_is_callback(attrs.target); /* even a pure one may raise */
  attrs.settings = unread_settings(p, &op->attrs);
  pair_layouts(p, &attrs.settings);
  text_attrs entries = {0};
  static const char *const configs[] = {"backend_config", "mhlo.backend_config"};
  for (int i = 0; i < BASE_COUNT(configs); i++) {
    const text_attr *config = text_attr_named(&op->attrs, configs[i]);
    if (!config) continue;
    p->at = config->value.at;
    text_read_dictionary(p, &entries);
  }
  attrs.config = unread_settings(p, &entries);
  text_build(p, op, IR_CUSTOM_CALL, &attrs);
}

void text_build_builtin(text_parser *p, text_op *op) {
  const ir_custom_attrs attrs = {op->form->name, .settings = unread_settings(p, &op->attrs)};
  text_build(p, op, IR_CUSTOM_CALL, &attrs);
}

/* As an op, expect_almost_eq has a tighter default than as a custom call. */
static void build_check(text_parser *p, text_op *op) {
  static const ir_setting default_tolerance = {"tolerance", "1.000000e-04 : f64"};
  const char *name = op->form->name, *suffix = strstr(name, "_const");
  text_expect_counts(p, op, suffix ? 1 : 2, 0);
  if (suffix) BASE_PUSH(p->arena, &op->in, build_value(p, op, decode_value(p, op)));
  ir_custom_attrs attrs = {
      .target = suffix ? base_arena_format(p->arena, "%.*s", (int)(suffix - name), name) : name,
      .has_side_effect = true,
      .settings = unread_settings(p, &op->attrs)};
  if (strstr(name, "almost") && !ir_setting_text(attrs.settings, "tolerance"))
    attrs.settings = (ir_settings){1, &default_tolerance};
  text_build(p, op, IR_CUSTOM_CALL, &attrs);
}

/* Tuples */

static void expect_result_type(text_parser *p, const text_op *op, text_type type) {
  if (op->out_types.len != 1 || !text_types_equal(op->out_types.at[0], type))
    TEXT_FAIL(p, op->at, "%s gives %s, which is not the type written", op->form->name,
              text_type_str(p, type));
}

static void build_tuple(text_parser *p, text_op *op) {
  expect_result_type(p, op, text_tuple_of(p, op->in_types));
  text_build_forward(p, op);
}

static void build_tuple_element(text_parser *p, text_op *op) {
  text_span written = text_required(p, op, "index");
  p->at = written.at;
  text_accept(p, '[');
  int64_t index = text_integer(p);
  const text_tuple *tuple = op->operands.len == 1 ? op->operands.at[0].type.tuple : NULL;
  if (!tuple || index < 0 || index >= tuple->parts.len)
    TEXT_FAIL(p, op->at, "%s: the operand is not a tuple with an element %lld", op->form->name,
              (long long)index);
  expect_result_type(p, op, tuple->parts.at[index]);
  int first = 0;
  for (int i = 0; i < index; i++) first += text_leaf_count(tuple->parts.at[i]);
  for (int i = 0; i < op->types.len; i++) text_add_result(p, op, op->in.at[first + i]);
}

/* The table of names */

/* clang-format off */
static const text_form own_forms[] = {
  {"stablehlo.constant",           build_constant,      .layout = TEXT_VALUE},
  {"chlo.constant",                build_constant,      .layout = TEXT_VALUE},
  {"sdy.constant",                 build_constant,      .layout = TEXT_VALUE},
  {"arith.constant",               build_constant,      .layout = TEXT_VALUE},
  {"call",                         build_call,          TEXT_CALL,  .code = IR_CALL},
  {"func.call",                    build_call,          TEXT_CALL,  .code = IR_CALL},
  {"stablehlo.composite",          build_composite,     TEXT_NAMED, .code = IR_CALL},
  {"enzyme.autodiff",              build_enzyme,        TEXT_CALL,  .code = IR_AUTODIFF},
  {"enzyme.fwddiff",               build_enzyme,        TEXT_CALL,  .code = IR_FWDDIFF},
  {"enzyme.batch",                 build_enzyme,        TEXT_CALL,  .code = IR_BATCH},
  {"enzyme.ignore_derivatives",    text_build_row,      TEXT_CLAUSES, .code = IR_STOP_GRADIENT},
  {"enzymexla.math.fmuladd",       text_build_row,      TEXT_CLAUSES, .code = IR_FMA},
  {"stablehlo.custom_call",        build_custom_call,   .layout = TEXT_CALL},
  {"check.expect_eq",              build_check,         .layout = TEXT_CHECK},
  {"check.expect_eq_const",        build_check,         .layout = TEXT_CHECK},
  {"check.expect_almost_eq",       build_check,         .layout = TEXT_CHECK},
  {"check.expect_almost_eq_const", build_check,         .layout = TEXT_CHECK},
  {"check.expect_close",           build_check,         .layout = TEXT_CHECK},
  {"stablehlo.uniform_quantize",   text_build_forward,  TEXT_CLAUSES, .code = IR_CONVERT},
  {"stablehlo.uniform_dequantize", text_build_forward,  TEXT_CLAUSES, .code = IR_CONVERT},
  {"stablehlo.tuple",              build_tuple,         .layout = TEXT_CLAUSES},
  {"stablehlo.get_tuple_element",  build_tuple_element, .layout = TEXT_INDEX},
  {0},
};

/* The ops that become builtins, written `%x, %y, name = value`. */
static const char *const builtins[] = {
  "stablehlo.exp2", "stablehlo.log2", "enzymexla.math.relu", "enzymexla.math.gelu",
  "enzymexla.math.softplus", "enzymexla.math.elu", "enzymexla.math.celu", "enzymexla.math.selu",
  "enzymexla.math.tgamma", "enzymexla.math.lgamma", "enzymexla.math.hypot", "enzymexla.math.sinc",
  "enzymexla.math.cosc", "enzymexla.rotate", "enzymexla.multi_rotate", "enzymexla.wrap",
  "enzymexla.extend", "enzymexla.blas.symm", "enzymexla.blas.syrk", "enzymexla.blas.trmm",
  "enzymexla.blas.trsm", "enzymexla.linalg.lu", "enzymexla.linalg.qr", "enzymexla.linalg.svd",
  "enzymexla.lapack.getrf", "enzymexla.lapack.getri", "enzymexla.lapack.potrf",
  "enzymexla.lapack.geqrf", "enzymexla.lapack.orgqr", "enzymexla.lapack.ormqr",
  "enzymexla.lapack.gesdd", "enzymexla.lapack.gesvd", "enzymexla.lapack.gesvj",
  "enzymexla.lapack.geqrt", "enzymexla.lapack.gemqrt", "enzymexla.lapack.syevd",
  "enzymexla.lapack.gtsv", "enzymexla.blas.gemm", "enzymexla.special.besselj",
  "enzymexla.special.besseljx", "enzymexla.special.bessely", "enzymexla.special.besselyx",
  "enzymexla.special.besseli", "enzymexla.special.besselix", "enzymexla.special.besselk",
  "enzymexla.special.besselkx", "enzymexla.special.sphericalbesselj",
  "enzymexla.special.sphericalbessely", "enzymexla.special.besselh", "enzymexla.special.hankelh1x",
  "enzymexla.special.hankelh2x", "enzymexla.special.jinc", "enzymexla.linalg.tridiagonal_solve",
};

/* Earlier names of the same ops, by how they start. */
static const struct {
  const char *then, *now;
} renamed[] = {{"mhlo.", "stablehlo."}, {"enzymexla.ml.", "enzymexla.math."}};

/* clang-format on */

typedef struct {
  text_span name;
  text_form form;
} named_form;

static void define_form(text_parser *p, text_form form) {
  named_form *named = BASE_NEW(p->arena, named_form, 1);
  *named = (named_form){text_span_of(form.name), form};
  text_define(&p->forms, named);
}

/* A later form replaces an earlier one of its name. */
void text_define_forms(text_parser *p) {
  for (ir_opcode code = 0; code < IR_OPCODE_COUNT; code++)
    define_form(p, (text_form){ir_ops[code].name, text_build_row, text_syntaxes[code].layout,
                               .code = code});
  for (int i = 0; i < BASE_COUNT(builtins); i++)
    define_form(p, (text_form){builtins[i], text_build_builtin, .layout = TEXT_CLAUSES});
  const text_form *const tables[] = {own_forms,         text_legacy_forms, text_accelerated_forms,
                                     text_device_forms, text_size_forms,   text_reactant_forms,
                                     text_mpi_forms};
  for (int i = 0; i < BASE_COUNT(tables); i++)
    for (const text_form *form = tables[i]; form->name; form++) define_form(p, *form);
}

static const text_form *find_form(text_parser *p, text_span name) {
  const named_form *named = text_find(&p->forms, name);
  for (int i = 0; !named && i < BASE_COUNT(renamed); i++) {
    if (!text_starts(name, renamed[i].then)) continue;
    const text_span rest = {name.at + strlen(renamed[i].then), name.end};
    const char *now = base_arena_format(p->arena, "%s%.*s", renamed[i].now, TEXT_SHOW(rest));
    named = text_find(&p->forms, text_span_of(now));
  }
  return named ? &named->form : NULL;
}

const text_form *text_find_form(text_parser *p, text_span name) {
  const text_form *form = find_form(p, name);
  if (!form) text_refuse_op(p, name.at, name);
  return form;
}
