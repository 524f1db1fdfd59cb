/* What all ops' checks share: counts, dynamic sizes, messages and common constraints. */
#include "ir/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_OPERANDS_SHOWN = 8, LONGEST_CAUSE = 2048 };
#define LARGEST_ATTRIBUTE ((int64_t)1 << 40)

const char *ir_show_type(const ir_check *c, const ir_type *type) {
  return ir_type_str(&c->module->arena, type);
}

const char *ir_show_dims(const ir_check *c, const ir_dims *dims) {
  return ir_dims_str(&c->module->arena, dims);
}

_Noreturn void ir_reject(const ir_check *c, const char *format, ...) {
  char cause[LONGEST_CAUSE];
  va_list args;
  va_start(args, format);
  vsnprintf(cause, sizeof cause, format, args);
  va_end(args);

  const ir_op *op = c->op;
  base_text text = {.arena = &c->module->arena};
  base_text_format(&text, "%s(", ir_ops[op->code].name);
  for (int i = 0; i < base_min(op->in_count, MOST_OPERANDS_SHOWN); i++)
    base_text_format(&text, "%s%s", i ? ", " : "", ir_show_type(c, op->in[i]->type));
  if (op->in_count > MOST_OPERANDS_SHOWN) base_text_put(&text, ", ...");
  base_text_format(&text, "): %s", cause);
  if (!strstr(cause, "\n  hint: ")) base_text_format(&text, "\n  hint: %s", ir_hint_for(op));
  base_throw(BASE_INVALID, op->loc, "%s", text.at);
}

const ir_type *ir_given_type(const ir_check *c, int result) {
  IR_REQUIRE(c, c->op->out[result]->type, "the result type must be given");
  return c->op->out[result]->type;
}

void ir_infer_type(const ir_check *c, int result, const ir_type *type) {
  const ir_type **slot = &c->op->out[result]->type;
  if (*slot && *slot != type && !(c->refine && ir_types_compatible(*slot, type)))
    ir_reject(c,
              "result %d is %s, but is declared as %s\n  hint: correct the declared type, or the "
              "operands and attributes that it follows from",
              result, ir_show_type(c, type), ir_show_type(c, *slot));
  *slot = type;
}

void ir_infer(const ir_check *c, int result, base_dtype dtype, const ir_dims *shape) {
  IR_REQUIRE(
      c, ir_shape_fits(c->module, dtype, shape),
      "the result's shape %s is unknown, negative or too large\n  hint: use fixed, smaller sizes",
      ir_show_dims(c, shape));
  ir_infer_type(c, result, ir_tensor_type(c->module, dtype, shape));
}

void ir_require_axis(const ir_check *c, const char *what, int64_t axis, int rank) {
  IR_REQUIRE(c, axis >= 0 && axis < rank,
             "%s: axis %" PRId64
             " is out of range for rank %d\n  hint: axes count from 0 to the rank less 1",
             what, axis, rank);
}

void ir_require_axes(const ir_check *c, const char *what, const ir_dims *axes, int rank) {
  for (int i = 0; i < axes->len; i++) {
    ir_require_axis(c, what, axes->at[i], rank);
    IR_REQUIRE(c, ir_dims_find(axes, axes->at[i]) == i,
               "%s: axis %" PRId64 " is repeated in %s\n  hint: list each axis once", what,
               axes->at[i], ir_show_dims(c, axes));
  }
}

ir_dims ir_require_disjoint(const ir_check *c, const char *what, const ir_dims *a, const ir_dims *b,
                            int rank) {
  IR_REQUIRE(c, a->len + b->len <= rank, "%s: %s and %s are too many axes for rank %d", what,
             ir_show_dims(c, a), ir_show_dims(c, b), rank);
  ir_dims both = ir_dims_concat(a, b);
  ir_require_axes(c, what, &both, rank);
  return both;
}

void ir_require_list(const ir_check *c, const char *what, const ir_dims *list, int len,
                     int64_t least) {
  IR_REQUIRE(c, list->len == len,
             "%s %s must have %d entries\n  hint: give one for each axis that it applies to", what,
             ir_show_dims(c, list), len);
  for (int i = 0; i < len; i++) {
    const bool is_huge = list->at[i] < -LARGEST_ATTRIBUTE || list->at[i] > LARGEST_ATTRIBUTE;
    if (is_huge && c->module->symbol_count) {
      if (ir_is_symbolic(list->at[i])) continue;
      ir_refuse_symbol(c->op->loc, ir_ops[c->op->code].name); /* it is n / 2, or the like */
    }
    IR_REQUIRE(c, list->at[i] >= least, "%s %s must be at least %" PRId64, what,
               ir_show_dims(c, list), least);
    IR_REQUIRE(c, !is_huge, "%s %s is past the limit of 2^40\n  hint: use smaller numbers", what,
               ir_show_dims(c, list));
  }
}

void ir_require_scalar(const ir_check *c, const char *what, const ir_value *v, base_dtype dtype) {
  IR_REQUIRE(c, !ir_rank(v) && ir_dtype(v) == dtype && !v->type->token, "%s must be %s[], not %s",
             what, base_dtypes[dtype].name, ir_show_type(c, v->type));
}

void ir_require_one_shape(const ir_check *c, const char *what, int count, ir_value *const *values) {
  for (int i = 1; i < count; i++)
    IR_REQUIRE(c, ir_dims_equal(ir_shape(values[0]), ir_shape(values[i])),
               "%s differ in shape: %s and %s", what, ir_show_type(c, values[0]->type),
               ir_show_type(c, values[i]->type));
}

void ir_require_known(const ir_check *c, int64_t size) {
  if (ir_is_symbolic(size)) ir_refuse_symbol(c->op->loc, ir_ops[c->op->code].name);
}

int64_t ir_padded_size(const ir_check *c, int64_t size, int64_t dilation, int64_t low,
                       int64_t high) {
  /* A shift towards the end brings in nothing from beyond it. */
  if (ir_is_symbolic(size) && dilation == 1 && low >= 0 && high == -low) return size;
  ir_require_known(c, size);
  int64_t span = 0;
  IR_REQUIRE(c,
             !size || (!__builtin_mul_overflow(size - 1, dilation, &span) && span < INT64_MAX / 4),
             "a dilated axis is too large");
  return span + (size > 0) + low + high;
}

static int regions_expected(const ir_op *op) {
  switch (op->code) {
  case IR_SCATTER:
  case IR_REDUCE:
  case IR_REDUCE_WINDOW:
  case IR_SORT:
  case IR_CHECKPOINT:
  case IR_MAP: return 1;
  case IR_SELECT_AND_SCATTER:
  case IR_WHILE:
  case IR_CUSTOM_JVP:
  case IR_CUSTOM_VJP:
  case IR_IF: return 2;
  case IR_CASE: return (int)base_max(op->region_count, 1);
  default: return 0;
  }
}

int ir_check_counts(const ir_check *c) {
  const ir_op *op = c->op;
  int count = op->in_count, arity = ir_ops[op->code].arity;
  IR_REQUIRE(c, arity == IR_VARIADIC || count == arity,
             "takes %d operands, not %d\n  hint: " IR_HINT_SPECIFICATION, arity, count);
  IR_REQUIRE(c, op->region_count == regions_expected(op),
             "takes %d regions, not %d\n  hint: " IR_HINT_SPECIFICATION, regions_expected(op),
             op->region_count);
  switch (op->code) {
  case IR_CONCATENATE:
  case IR_DYNAMIC_SLICE:
  case IR_MAP:
  case IR_SORT:
    IR_REQUIRE(c, count >= 1, "needs an operand");
    return op->code == IR_SORT ? count : 1;
  case IR_DYNAMIC_UPDATE_SLICE:
    IR_REQUIRE(c, count >= 2, "needs an operand and an update");
    return 1;
  case IR_SCATTER:
    IR_REQUIRE(c, count >= 3 && count % 2, "needs inputs, indices and an update for each input");
    return count / 2;
  case IR_REDUCE:
  case IR_REDUCE_WINDOW:
    IR_REQUIRE(c, count >= 2 && count % 2 == 0, "needs inputs and an initial value for each");
    return count / 2;
  case IR_WHILE:
  case IR_BARRIER: return count;
  case IR_IF:
  case IR_CHECKPOINT:
  case IR_CUSTOM_JVP:
  case IR_CUSTOM_VJP:
  case IR_CASE: return op->regions[0]->results.len;
  case IR_TOP_K:
  case IR_RNG_BIT_GENERATOR: return 2;
  case IR_BATCH_NORM_TRAINING:
  case IR_BATCH_NORM_GRAD: return 3;
  case IR_CUSTOM_CALL: return -1;
  default: break;
  }
  if (!ir_has_callee(op)) return 1;
  IR_REQUIRE(c, op->call->callee, "needs a callee");
  return op->code == IR_CALL || op->code == IR_BATCH ? op->call->callee->body->results.len : -1;
}

/* `loose` marks a check that copes with IR_DYNAMIC sizes, and `tokens` an op that carries them.
 * `known` marks an op whose meaning depends on its sizes, so that none may be symbolic. Elementwise
 * ops need no row. */
static const struct {
  ir_checker *check;
  bool loose, tokens, known;
} checks[IR_OPCODE_COUNT] = {
    [IR_CONSTANT] = {.check = ir_check_constant, .loose = true, .tokens = true},
    [IR_IOTA] = {.check = ir_check_iota, .loose = true},
    [IR_BITCAST] = {.check = ir_check_bitcast},
    [IR_TOP_K] = {.check = ir_check_top_k},
    [IR_BROADCAST_IN_DIM] = {.check = ir_check_broadcast},
    [IR_RESHAPE] = {.check = ir_check_reshape},
    [IR_TRANSPOSE] = {.check = ir_check_transpose},
    [IR_REVERSE] = {.check = ir_check_reverse},
    [IR_SLICE] = {.check = ir_check_slice},
    [IR_PAD] = {.check = ir_check_pad},
    [IR_CONCATENATE] = {.check = ir_check_concatenate},
    [IR_DYNAMIC_SLICE] = {.check = ir_check_dynamic_slice},
    [IR_DYNAMIC_UPDATE_SLICE] = {.check = ir_check_dynamic_update_slice},
    [IR_GATHER] = {.check = ir_check_gather},
    [IR_SCATTER] = {.check = ir_check_scatter},
    [IR_REDUCE] = {.check = ir_check_reduce},
    [IR_REDUCE_WINDOW] = {.check = ir_check_reduce_window},
    [IR_SELECT_AND_SCATTER] = {.check = ir_check_select_and_scatter},
    [IR_DOT_GENERAL] = {.check = ir_check_dot},
    [IR_CONVOLUTION] = {.check = ir_check_convolution},
    [IR_SORT] = {.check = ir_check_sort},
    [IR_FFT] = {.check = ir_check_fft},
    [IR_CHOLESKY] = {.check = ir_check_cholesky},
    [IR_TRIANGULAR_SOLVE] = {.check = ir_check_triangular_solve},
    [IR_RNG_BIT_GENERATOR] = {.check = ir_check_rng, .known = true},
    [IR_WHILE] = {.check = ir_check_while, .loose = true, .tokens = true},
    [IR_IF] = {.check = ir_check_branches, .loose = true, .tokens = true},
    [IR_CASE] = {.check = ir_check_branches, .loose = true, .tokens = true},
    [IR_BARRIER] = {.check = ir_check_barrier, .loose = true, .tokens = true},
    [IR_AFTER_ALL] = {.check = ir_check_after_all, .loose = true, .tokens = true},
    [IR_CUSTOM_CALL] = {.check = ir_check_custom_call, .loose = true, .tokens = true},
    [IR_CALL] = {.check = ir_check_call, .loose = true, .tokens = true},
    [IR_MAP] = {.check = ir_check_map},
    [IR_DIMENSION_SIZE] = {.check = ir_check_dimension_size, .loose = true},
    [IR_BATCH_NORM_INFERENCE] = {.check = ir_check_batch_norm, .known = true},
    [IR_BATCH_NORM_TRAINING] = {.check = ir_check_batch_norm, .known = true},
    [IR_BATCH_NORM_GRAD] = {.check = ir_check_batch_norm, .known = true},
    [IR_DYNAMIC_BROADCAST] = {.check = ir_check_shape_operands, .loose = true},
    [IR_DYNAMIC_RESHAPE] = {.check = ir_check_shape_operands, .loose = true},
    [IR_DYNAMIC_IOTA] = {.check = ir_check_shape_operands, .loose = true},
    [IR_DYNAMIC_PAD] = {.check = ir_check_shape_operands, .loose = true},
    [IR_DYNAMIC_GATHER] = {.check = ir_check_shape_operands, .loose = true},
    [IR_DYNAMIC_CONV] = {.check = ir_check_shape_operands, .loose = true},
    [IR_REAL_DYNAMIC_SLICE] = {.check = ir_check_shape_operands, .loose = true},
    [IR_AUTODIFF] = {.check = ir_check_derivative, .loose = true, .tokens = true},
    [IR_FWDDIFF] = {.check = ir_check_derivative, .loose = true, .tokens = true},
    [IR_SHARDING] = {.check = ir_check_sharding, .loose = true},
    [IR_STOP_GRADIENT] = {.check = ir_check_barrier, .loose = true},
    [IR_PAST_RULES] = {.check = ir_check_barrier, .loose = true},
    [IR_CHECKPOINT] = {.check = ir_check_mark, .loose = true, .tokens = true},
    [IR_CUSTOM_JVP] = {.check = ir_check_mark, .loose = true, .tokens = true},
    [IR_CUSTOM_VJP] = {.check = ir_check_mark, .loose = true, .tokens = true},
    [IR_BATCH] = {.check = ir_check_batch},
};

/* Whether one of the values has a dynamic size. Rejects tokens and symbolic sizes where they do
 * not belong. */
static bool scan_types(const ir_check *c, int count, ir_value *const *values) {
  bool dynamic = false;
  for (int i = 0; i < count; i++) {
    const ir_type *type = values[i]->type;
    if (!type) continue;
    IR_REQUIRE(c, !type->token || checks[c->op->code].tokens,
               "works on arrays, not on tokens\n  hint: join tokens with stablehlo.after_all");
    for (int k = 0; checks[c->op->code].known && k < type->shape.len; k++)
      ir_require_known(c, type->shape.at[k]);
    dynamic |= type->count == IR_DYNAMIC;
  }
  return dynamic;
}

void ir_check_op(const ir_check *c) {
  const ir_op *op = c->op;
  bool dynamic = scan_types(c, op->in_count, op->in);
  dynamic |= scan_types(c, op->out_count, op->out) && !c->refine;
  if (op->in_count) {
    base_dtype dtype = ir_dtype(op->in[op->in_count - 1]);
    IR_REQUIRE(c, base_is(dtype, ir_ops[op->code].kinds),
               "does not take %s elements\n  hint: convert them to another type first",
               base_dtypes[dtype].name);
  }
  bool elementwise = ir_has_trait(op, IR_ELEMENTWISE);
  if (dynamic && !checks[op->code].loose && (!elementwise || op->out[0]->type)) {
    for (int i = 0; i < op->out_count; i++) ir_given_type(c, i);
    return;
  }
  (elementwise ? ir_check_elementwise : checks[op->code].check)(c);
}
