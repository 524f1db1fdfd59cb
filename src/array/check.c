/* Reading and checking arguments and tags. */
#include "array/check.h"

#include "array/shape.h"

void array_require_eager(void) {
  if (trace_here.recorder)
    TRACE_THROW("it does not work inside a trace\n  hint: call it outside; a compiled function "
                "captures the arrays that it uses");
}

void array_require_rank(const ir_value *x, const char *what, int least, int most) {
  if (ir_rank(x) >= least && ir_rank(x) <= most) return;
  const int bound = ir_rank(x) < least ? least : most;
  const char *side = least == most ? "" : bound == least ? "at least " : "at most ";
  TRACE_THROW("%s is %s, and must have %s%d %s", what, trace_value_str(x), side, bound,
              bound == 1 ? "axis" : "axes");
}

static const char *kinds_str(base_kind kinds) {
  if (kinds == BASE_KIND_BOOL) return "bool";
  if (kinds == BASE_KIND_INTEGER) return "integer";
  if (kinds == BASE_KIND_FLOAT) return "floating";
  if (kinds == BASE_KIND_INEXACT) return "floating or complex";
  return kinds & BASE_KIND_COMPLEX ? "numeric" : "real";
}

void array_require_kind(const ir_value *x, const char *what, base_kind kinds) {
  if (!base_is(ir_dtype(x), kinds))
    TRACE_THROW("%s is %s, and must be %s\n  hint: convert it with rg_astype", what,
                trace_value_str(x), kinds_str(kinds));
}

int64_t array_count_arg(rg_arg arg, const char *what) {
  const int64_t count = trace_integer(arg, what);
  if (count < 0) TRACE_THROW("%s is %" PRId64 ", and must not be negative", what, count);
  return count;
}

base_dtype array_dtype_arg(rg_arg arg, base_kind kinds) {
  const base_dtype dtype = trace_dtype_arg(arg);
  if (!base_is(dtype, kinds))
    TRACE_THROW("the type is %s, and must be %s", base_dtypes[dtype].name, kinds_str(kinds));
  return dtype;
}

int array_choice_arg(rg_arg arg, const char *what, const char *const *words) {
  const char *given = trace_string(arg, what), *choices = "";
  for (int i = 0; words[i]; i++) {
    if (strcmp(given, words[i]) == 0) return i;
    choices = trace_format("%s \"%s\"", choices, words[i]);
  }
  TRACE_THROW("%s is \"%s\"\n  hint: it may be one of%s", what, given, choices);
}

int array_tag_choice(trace_args tags, const char *name, const char *const *words) {
  const rg_arg *tag = trace_tag(tags, name);
  return tag ? array_choice_arg(*tag, name, words) : 0;
}

double array_tag_tolerance(trace_args tags, const char *name, double otherwise) {
  const double tolerance = trace_tag_number(tags, name, otherwise);
  if (!(tolerance >= 0)) TRACE_THROW("%s is %g, and must not be negative", name, tolerance);
  return tolerance;
}

double array_tag_fraction(trace_args tags, const char *name, double otherwise) {
  const double fraction = trace_tag_number(tags, name, otherwise);
  if (!(fraction >= 0 && fraction <= 1))
    TRACE_THROW("%s is %g, and must be from 0 to 1", name, fraction);
  return fraction;
}

bool array_checks_values(const trace_op_call *c) {
  return !trace_tag(c->tags, "RG_UNCHECKED") && !trace_here.recorder->unchecked;
}

ir_value *array_in_range(ir_builder *b, ir_value *ids, int64_t count) {
  return AND(IS(ids, GE, 0), IS(ids, LT, count));
}

ir_value *array_clamp_ids(ir_builder *b, ir_value *ids, int64_t count) {
  return BINARY(IR_MINIMUM, BINARY(IR_MAXIMUM, ids, 0),
                array_spread(b, SUB(ir_length(b, count), 1), ids));
}

ir_value *array_checked_ids(const trace_op_call *c, ir_value *ids, const char *what,
                            int64_t count) {
  ir_builder *b = c->b;
  array_require_kind(ids, trace_format("each %s", what), BASE_KIND_INTEGER);
  if (ir_dtype(ids) == BASE_U64) ids = BINARY(IR_MINIMUM, ids, INT64_MAX);
  ids = ir_convert(b, ids, BASE_I64);
  const bool can_skip = strstr(c->op->tags, "RG_SKIP_OUT_OF_RANGE");
  if (array_checks_values(c) && !trace_tag(c->tags, "RG_SKIP_OUT_OF_RANGE"))
    trace_check(CALL(NOT, array_in_range(b, ids, count)), ids, "%s {} is not from 0 to %s%s", what,
                ir_is_symbolic(count) ? "the last" : trace_format("%" PRId64, count - 1),
                can_skip ? "\n  hint: RG_SKIP_OUT_OF_RANGE leaves such ones out" : "");
  return ids;
}

ir_dims array_tag_axes_or_last(trace_args tags, int rank) {
  if (trace_tag(tags, "RG_AXES")) return trace_tag_axes(tags, rank);
  return IR_DIMS(trace_tag_axis(tags, rank, -1));
}

ir_value *array_tag_array(const trace_op_call *c, const char *name) {
  const rg_arg *tag = trace_tag(c->tags, name);
  if (tag && tag->kind != RG_KIND_HANDLE) TRACE_THROW("%s must be an array", name);
  return tag ? c->tag_values[tag - c->tags.at] : NULL;
}

ir_value *array_tag_fill(trace_op_call *c, base_dtype dtype) {
  ir_value *fill = trace_tag_value(c, "RG_FILL", dtype);
  return fill ? array_scalar(c->b, fill, "RG_FILL") : ir_scalar(c->b, dtype, 0);
}
