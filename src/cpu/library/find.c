/* Finding the true elements of a mask. StableHLO has no op for it, so JAX and ir_find_true both
 * write two scans and a scatter:
 *
 *   mask                              0 1 0 1 1
 *   its running sum                   0 1 1 2 3
 *   how often each sum comes          1 2 1 1
 *   the running sum of that           1 3 4 5      the positions, and then the length
 *
 * A custom call stands for all that, and a routine does it in one pass. */
#include "runtime/find.h"
#include "cpu/library/parts.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/range.h"

#include <string.h>

static const char find_target[] = "reagent.find_true";

static bool takes(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL && strcmp(op->custom->target, find_target) == 0;
}

static bool is_splat_of(const ir_value *v, ir_wide wanted) {
  ir_wide number;
  return ir_constant_integer(v, &number) && number == wanted;
}

/* Whether the type holds any count below 2^31. */
static bool holds_counts(const ir_value *v) {
  return base_is(ir_dtype(v), BASE_KIND_INTEGER) && base_dtype_bytes(ir_dtype(v)) >= 4;
}

/* Goes back through the ops that leave a list of counts as it is. */
static ir_value *source_of_counts(ir_value *v) {
  while (v->op && holds_counts(v) &&
         (v->op->code == IR_RESHAPE || v->op->code == IR_CONVERT ||
          (v->op->code == IR_MAXIMUM && is_splat_of(v->op->in[1], 0))))
    v = v->op->in[0];
  return v;
}

/* The source of the terms, if this is a vector's running sum from its first element. */
static ir_value *summed_by(const ir_op *op) {
  const bool sums = op && op->out_count == 1 && ir_scan_axis(op) == 0 && ir_rank(op->in[0]) == 1 &&
                    op->window->low.at[0] > 0 && holds_counts(op->out[0]) &&
                    ir_region_opcode(op->regions[0]) == IR_ADD && is_splat_of(op->in[1], 0);
  return sums ? source_of_counts(op->in[0]) : NULL;
}

/* The source of the indices, if this counts how often each comes. */
static ir_value *counted_by(const ir_value *v) {
  const ir_op *op = v ? ir_defined_by(v, IR_SCATTER) : NULL;
  const bool counts = op && op->out_count == 1 && ir_rank(v) == 1 && holds_counts(v) &&
                      op->gather->index_map.len == 1 && op->gather->collapsed_axes.len == 1 &&
                      ir_region_opcode(op->regions[0]) == IR_ADD && is_splat_of(op->in[0], 0) &&
                      is_splat_of(op->in[2], 1);
  return counts ? source_of_counts(op->in[1]) : NULL;
}

static ir_value *find_by_routine(ir_builder *b, const ir_op *op) {
  const ir_value *sums = counted_by(summed_by(op));
  ir_value *mask = sums ? summed_by(sums->op) : NULL;
  if (!mask || ir_dtype(mask) != BASE_BOOL || ir_count(mask) > INT32_MAX) return NULL;
  const ir_type *type = ir_with_dtype(b->module, op->out[0]->type, BASE_I32);
  const ir_custom_attrs attrs = {.target = find_target};
  const ir_op *call =
      ir_build(b, &(ir_spec){IR_CUSTOM_CALL, 1, 1, .in = &mask, .types = &type, .attrs = &attrs});
  return ir_convert(b, call->out[0], ir_dtype(op->out[0]));
}

/* JAX goes on to take the positions modulo the length, which needs no division. */
static ir_value *wrapped_positions(ir_builder *b, const ir_op *op) {
  const ir_op *find =
      ir_defined_by(op->in[0], IR_CONVERT) ? op->in[0]->op->in[0]->op : op->in[0]->op;
  if (!find || !takes(find) || !holds_counts(op->out[0]) ||
      !is_splat_of(op->in[1], ir_count(find->in[0])))
    return NULL;
  return SELECT(IS(op->in[0], EQ, op->in[1]), 0, op->in[0]);
}

static bool prepare(ir_builder *b, const ir_op *op, const cpu_machine *machine,
                    ir_value **results) {
  (void)machine;
  if (takes(op))
    base_throw(BASE_UNSUPPORTED, op->loc, "the custom call @%s is reserved for the compiler",
               find_target);
  ir_value *made = op->code == IR_REMAINDER ? wrapped_positions(b, op) : find_by_routine(b, op);
  if (made) results[0] = made;
  return made;
}

static cpu_library_call plan(base_arena *arena, const ir_op *op, const ir_dims *strides,
                             const cpu_machine *machine) {
  (void)strides;
  const rt_find_plan made = {ir_count(op->in[0]), ir_count(op->out[0]), machine->threads};
  return (cpu_library_call){"rt_find_true", base_arena_copy(arena, &made, 1, sizeof made),
                            sizeof made, 0, .flops = made.length};
}

const cpu_library_part cpu_library_find = {prepare, takes, plan, .reads_any_strides = false};
