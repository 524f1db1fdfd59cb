/* The numbers that a trace takes from its call: C integers, and bounds on sizes. An imported
 * function needs them. Exported code can be given other integers, so the program checks those too.
 */
#include "trace/record/premises.h"

#include "ir/size.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"

void trace_named_lengths(const trace_program *program, trace_arrays operands, int64_t *lengths) {
  for (int i = 0; i < TRANSFORM_MOST_NAMED; i++) lengths[i] = 1; /* no argument has one of `ones` */
  for (int i = 0; i < program->arg_count; i++) {
    const ir_dims *shape = &program->operands.at[i].form.type->shape;
    for (int k = 0; k < shape->len; k++)
      if (ir_is_symbolic(shape->at[k]))
        lengths[transform_given_index(shape->at[k])] = operands.at[i]->shape[k];
  }
}

/* Integers */

static int64_t integer_of(const trace_program *program, trace_arrays args, int operand) {
  const trace_array *array =
      operand < program->arg_count ? args.at[operand] : program->operands.at[operand].capture;
  return base_load(array->dtype, trace_dense(array), 0).i;
}

typedef struct {
  ir_value *value;        /* NULL if it is no weak integer */
  trace_operand *operand; /* NULL unless the call gave it */
  int64_t given;
} integer;

static integer find_integer(trace_array *array) {
  const trace_recorder *r = trace_here.recorder;
  if (!array->weak || array->rank || array->dtype != BASE_I64) return (integer){0};
  for (const trace_shadow *s = r->shadows; s; s = s->next)
    if (s->argument == array && !s->written && !s->origin->rank) array = s->origin;
  ir_value *x = trace_read(array);
  if (x->op || x->block != r->top->builder.block) return (integer){.value = x};
  const int index = r->program->inputs.at[x->index].operand;
  return (integer){x, &r->program->operands.at[index], integer_of(r->program, r->given, index)};
}

bool trace_fix_integer(trace_array *array, int64_t *value) {
  const integer n = find_integer(array);
  base_scalar known;
  if (n.value && ir_splat_value(n.value, &known)) {
    *value = known.i;
    return true;
  }
  if (!n.operand) return false;
  *value = n.operand->least = n.operand->most = n.given;
  n.operand->is_bounded = true;
  ir_builder *b = trace_builder();
  trace_check(IS(n.value, NE, ir_index(b, n.given)), n.value,
              "an integer is {}, and the code was compiled for %" PRId64, n.given);
  return true;
}

int64_t trace_integer_as_size(trace_array *array) {
  const trace_recorder *r = trace_here.recorder;
  const integer n = find_integer(array);
  if (n.value && n.value->op && ir_is_length(n.value->op)) {
    const int64_t size = ir_count(n.value->op->in[0]);
    return ir_is_symbolic(size) ? size : 0;
  }
  int64_t lengths[TRANSFORM_MOST_NAMED];
  if (!n.operand || !r->program->sizes) return 0;
  trace_named_lengths(r->program, r->given, lengths);
  for (int i = 0; i < r->program->sizes->given.named_count; i++) {
    if (lengths[i] != n.given) continue;
    ir_builder *b = trace_builder();
    n.operand->equal_size = ir_symbol(b->module, transform_given_symbol(i));
    trace_check(IS(n.value, NE, n.operand->equal_size), n.value,
                "an integer is {}, and the code was compiled for one that equals a varying size");
    return n.operand->equal_size;
  }
  return 0;
}

int64_t trace_bound_integer(trace_array *array, bool is_costly) {
  const integer n = find_integer(array);
  if (!n.operand || n.given < 0 || n.given > INT32_MAX) return 0;
  const int64_t bound = transform_capacity(n.given, is_costly);
  n.operand->most = n.operand->is_bounded ? base_min(n.operand->most, bound) : bound;
  n.operand->is_bounded = true;
  ir_builder *b = trace_builder();
  trace_check(OR(IS(n.value, LT, 0), IS(n.value, GT, bound)), n.value,
              "an integer is {}, and the code was compiled for 0 to %" PRId64, bound);
  return bound;
}

/* Sizes */

static int64_t bound_symbol(int number, bool is_costly) {
  const trace_recorder *r = trace_here.recorder;
  trace_sizes *sizes = r->program->sizes;
  const int index = number / 2;
  if (number % 2 == 0 && index < sizes->given.named_count) {
    int64_t lengths[TRANSFORM_MOST_NAMED];
    trace_named_lengths(r->program, r->given, lengths);
    sizes->has_close_bound[index] |= is_costly;
    sizes->bounds[index] = transform_capacity(lengths[index], sizes->has_close_bound[index]);
    return transform_capacity(lengths[index], is_costly);
  }
  const ir_value *mask = number % 2 ? r->row_lengths.at[index].mask : NULL;
  if (mask) return trace_bound_size(ir_count(mask), is_costly);
  const transform_length_rule rule =
      number % 2 ? r->row_lengths.at[index].rule : sizes->given.rules.at[index];
  if (!rule.step) ir_refuse_symbol(trace_here.loc, "this function");
  return transform_rule_capacity(&rule, trace_bound_size(rule.whole, is_costly) +
                                            trace_bound_size(rule.added, is_costly));
}

int64_t trace_bound_size(int64_t size, bool is_costly) {
  const ir_size_parts parts = ir_size_parts_of(size);
  int64_t bound = parts.factor;
  for (int i = 0; i < parts.count; i++)
    if (__builtin_mul_overflow(bound, bound_symbol(parts.numbers[i], is_costly), &bound))
      TRACE_THROW("a padded array is too large\n  hint: fix a length with RG_SIZE");
  return bound;
}

bool trace_keeps_premises(const trace_program *program, trace_arrays args) {
  const trace_sizes *sizes = program->sizes;
  int64_t lengths[TRANSFORM_MOST_NAMED];
  if (sizes) trace_named_lengths(program, args, lengths);
  for (int i = 0; sizes && (sizes->compares || sizes->ones) && i < sizes->given.named_count; i++)
    if (lengths[i] == 1 && !(sizes->ones >> i & 1)) return false;
  for (int i = 0; sizes && i < sizes->given.named_count; i++)
    if (sizes->bounds[i] &&
        sizes->bounds[i] != transform_capacity(lengths[i], sizes->has_close_bound[i]))
      return false;
  for (int i = 0; i < program->operands.len; i++) {
    const trace_operand *operand = &program->operands.at[i];
    if (!operand->is_bounded && !operand->equal_size) continue;
    const int64_t value = integer_of(program, args, i);
    if (operand->is_bounded && (value < operand->least || value > operand->most)) return false;
    if (operand->equal_size && value != lengths[transform_given_index(operand->equal_size)])
      return false;
  }
  return true;
}
