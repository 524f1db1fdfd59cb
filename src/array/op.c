/* Applying ops that take any number of operands, or whose results' length depends on the data. */
#include "array/op.h"

#include "array/check.h"

static trace_arrays apply_to_many(const trace_call *c) {
  const trace_op *op = c->data;
  trace_args given = c->tags;
  const trace_args tags = trace_split_tags(&given, op->tags);
  for (int i = 0; i < given.count; i++)
    if (given.at[i].tag) trace_check_tags((trace_args){1, &given.at[i]}, op->tags);
  const trace_arrays operands = trace_splice(given, false);
  if (!operands.count) TRACE_THROW("it needs at least one array");
  return trace_apply_to(op, operands, c->args, tags);
}

void *array_of_many(const trace_call *c) { return apply_to_many(c).at[0]; }

void *array_list_of_many(const trace_call *c) { return trace_list_new(apply_to_many(c)); }

trace_arrays array_apply_sized(const trace_call *c) {
  const array_sized_op *op = c->data;
  trace_check_tags(c->tags, op->fill.tags);
  trace_arrays operands = trace_arrays_new(c->args.count);
  for (int i = 0; i < operands.count; i++) operands.at[i] = trace_operand_arg(c->args.at[i]);
  const rg_arg *given = trace_tag(c->tags, "RG_SIZE");
  if (op->shared.build) {
    const trace_arrays more = trace_apply_to(&op->shared, operands, (trace_args){0}, c->tags);
    const trace_arrays all = trace_arrays_new(operands.count + more.count);
    for (int i = 0; i < all.count; i++)
      all.at[i] = i < operands.count ? operands.at[i] : more.at[i - operands.count];
    operands = all;
  }
  int64_t size = IR_DYNAMIC;
  if (given) {
    size = array_count_arg(*given, "RG_SIZE");
  } else if (!trace_here.recorder) {
    trace_copy_out(trace_apply_to(&op->count, operands, (trace_args){0}, c->tags).at[0], &size);
  }
  return trace_apply_to(&op->fill, operands, TRACE_ARGS(size), c->tags);
}

int64_t array_checked_size(const trace_op_call *c, ir_value *needed) {
  ir_builder *b = c->b;
  const int64_t size = trace_integer(c->params[0], "the size");
  if (ir_is_symbolic(size)) TRACE_THROW("RG_SIZE must be a number\n  hint: leave it out");
  if (trace_tag(c->tags, "RG_SIZE") && !trace_tag(c->tags, "RG_TRUNCATE") && array_checks_values(c))
    trace_check(IS(needed, GT, size), needed,
                "the result has the length {}, and RG_SIZE is %" PRId64
                "\n  hint: raise RG_SIZE, or cut the result with RG_TRUNCATE",
                size);
  return size;
}
