/* Converting between element types, and asking about them. */
#include "array/check.h"
#include "array/element.h"

static ir_value *astype(trace_op_call *c) {
  const base_dtype dtype = trace_dtype_arg(c->params[0]);
  return dtype == BASE_BOOL ? array_is_nonzero(c->b, c->in[0]) : ir_convert(c->b, c->in[0], dtype);
}

rg_array(rg_astype)(rg_arg x, rg_dtype dtype) {
  static const trace_op op = {astype, .operands = 1,
                              .flags = TRACE_IN_ROWS | TRACE_ANY_LENGTH | TRACE_STRONG};
  return TRACE_APPLY(&op, 0, NULL, x, dtype);
}

static ir_value *bitcast(trace_op_call *c) {
  const base_dtype dtype = array_dtype_arg(c->params[0], ARRAY_REAL);
  if (base_dtypes[dtype].bits != base_dtypes[ir_dtype(c->in[0])].bits)
    TRACE_THROW("the elements of %s do not have the size of %s", trace_value_str(c->in[0]),
                base_dtypes[dtype].name);
  return ir_reinterpret(c->b, c->in[0], dtype);
}

rg_array(rg_bitcast)(rg_arg x, rg_dtype dtype) {
  static const trace_op op = {bitcast, .operands = 1,
                              .flags = TRACE_IN_ROWS | TRACE_ANY_LENGTH | TRACE_STRONG,
                              .kinds = ARRAY_REAL};
  return TRACE_APPLY(&op, 0, NULL, x, dtype);
}

/* Promotion */

static trace_dtype dtype_of_operand(rg_arg arg) {
  if (trace_is_scalar(arg)) return (trace_dtype){trace_scalar_dtype(arg), true};
  const trace_array *array = trace_any_array_arg(arg);
  return (trace_dtype){array->dtype, array->weak};
}

static void ask_result_type(const trace_call *c) {
  const trace_dtype common =
      trace_promote(dtype_of_operand(c->args.at[0]), dtype_of_operand(c->args.at[1]));
  *(rg_dtype *)c->data = trace_public_dtype(common.dtype);
}

rg_dtype(rg_result_type)(rg_arg x, rg_arg y) {
  rg_dtype dtype = RG_NO_DTYPE;
  TRACE_DO(ask_result_type, .args = TRACE_ARGS(x, y), .data = &dtype);
  return dtype;
}

static void ask_can_cast(const trace_call *c) {
  const base_dtype from = trace_dtype_arg(c->args.at[0]), to = trace_dtype_arg(c->args.at[1]);
  const bool has_no_common_type = (from == BASE_U64 && base_is(to, BASE_KIND_SIGNED)) ||
                                  (to == BASE_U64 && base_is(from, BASE_KIND_SIGNED));
  *(bool *)c->data =
      !has_no_common_type &&
      trace_promote((trace_dtype){from, false}, (trace_dtype){to, false}).dtype == to;
}

bool(rg_can_cast)(rg_dtype from, rg_dtype to) {
  bool can = false;
  TRACE_DO(ask_can_cast, .args = TRACE_ARGS(from, to), .data = &can);
  return can;
}

/* Kinds, sizes, names and limits */

static void ask_is_of_kind(const trace_call *c) {
  static const char *const names[] = {
      "bool",          "signed integer",   "unsigned integer", "integral",
      "real floating", "complex floating", "numeric",          NULL};
  static const base_kind kinds[] = {BASE_KIND_BOOL,    BASE_KIND_SIGNED, BASE_KIND_UNSIGNED,
                                    BASE_KIND_INTEGER, BASE_KIND_FLOAT,  BASE_KIND_COMPLEX,
                                    BASE_KIND_NUMBER};
  const base_dtype dtype = trace_dtype_arg(c->args.at[0]);
  *(bool *)c->data = base_is(dtype, kinds[array_choice_arg(c->args.at[1], "the kind", names)]);
}

bool(rg_isdtype)(rg_dtype dtype, const char *kind) {
  bool is = false;
  TRACE_DO(ask_is_of_kind, .args = TRACE_ARGS(dtype, kind), .data = &is);
  return is;
}

static void ask_info(const trace_call *c) {
  *(base_dtype *)c->data = trace_dtype_arg(c->args.at[0]);
}

int(rg_dtype_size)(rg_dtype dtype) {
  base_dtype known;
  return TRACE_DO(ask_info, .args = TRACE_ARGS(dtype), .data = &known) == RG_OK
             ? base_dtype_bytes(known)
             : -1;
}

const char *(rg_dtype_name)(rg_dtype dtype) {
  base_dtype known;
  return TRACE_DO(ask_info, .args = TRACE_ARGS(dtype), .data = &known) == RG_OK
             ? base_dtypes[known].name
             : NULL;
}

typedef enum { LARGEST, LOWEST, EPSILON, SMALLEST_NORMAL } limit_kind;

static ir_value *limit(trace_op_call *c) {
  const limit_kind which = c->op->variant;
  const base_dtype dtype = base_real_dtype(
      array_dtype_arg(c->params[0], which <= LOWEST ? BASE_KIND_NUMBER : BASE_KIND_INEXACT));
  if (base_is(dtype, BASE_KIND_INTEGER))
    return ir_splat(c->b, ir_scalar_type(c->b->module, dtype),
                    ir_identity(which == LARGEST ? IR_MINIMUM : IR_MAXIMUM, dtype));
  const double limits[] = {array_largest(dtype), -array_largest(dtype), base_epsilon(dtype),
                           ldexp(1, 1 - base_dtypes[dtype].bias)};
  return ir_scalar(c->b, dtype, limits[which]);
}

#define LIMIT(name, which)                                                                         \
  rg_array(name)(rg_dtype dtype) {                                                                 \
    static const trace_op op = {limit, .variant = (which)};                                        \
    return TRACE_APPLY(&op, 0, NULL, dtype);                                                       \
  }

LIMIT(rg_dtype_max, LARGEST)
LIMIT(rg_dtype_min, LOWEST)
LIMIT(rg_dtype_eps, EPSILON)
LIMIT(rg_dtype_smallest_normal, SMALLEST_NORMAL)
