/* Finding the true elements of a mask, and the row of each place. A custom call stands for the
 * scans and the scatter of ir_find_true or ir_find_owners, and a routine does their work in one
 * pass. */
#include "runtime/find.h"
#include "cpu/library/parts.h"
#include "ir/toolkit/masks.h"
#include "ir/toolkit/range.h"
#include "runtime/owners.h"

#include <inttypes.h>
#include <string.h>

static const char find_target[] = "reagent.find_true", owners_target[] = "reagent.find_owners";

static bool calls(const ir_op *op, const char *target) {
  return op->code == IR_CUSTOM_CALL && strcmp(op->custom->target, target) == 0;
}

static bool takes(const ir_op *op) { return calls(op, find_target) || calls(op, owners_target); }

static ir_value *call(ir_builder *b, ir_value *x, const ir_type *type, ir_custom_attrs attrs) {
  const ir_type *narrow = ir_with_dtype(b->module, type, BASE_I32);
  const ir_spec spec = {IR_CUSTOM_CALL, 1, 1, .in = &x, .types = &narrow, .attrs = &attrs};
  return ir_convert(b, ir_build(b, &spec)->out[0], type->dtype);
}

/* `missing` stands for each position that is not found. */
static ir_value *find_by_routine(ir_builder *b, ir_value *mask, const ir_type *type,
                                 int64_t missing) {
  ir_setting setting = {"missing", base_arena_format(&b->module->arena, "%" PRId64, missing)};
  return call(b, mask, type, (ir_custom_attrs){find_target, .settings = {1, &setting}});
}

/* JAX goes on to take the positions modulo the length, which only turns missing ones into 0. */
static ir_value *mask_of_wrapped(const ir_op *op) {
  if (op->code != IR_REMAINDER || base_dtype_bytes(ir_dtype(op->out[0])) < 4) return NULL;
  const ir_op *find = op->in[0]->op;
  if (find && find->code == IR_CONVERT) find = find->in[0]->op;
  ir_wide divisor;
  const bool wraps = find && calls(find, find_target) && ir_constant_integer(op->in[1], &divisor) &&
                     divisor == ir_count(find->in[0]);
  return wraps ? find->in[0] : NULL;
}

static bool prepare(ir_builder *b, const ir_op *op, const cpu_machine *machine,
                    ir_value **results) {
  (void)machine;
  if (takes(op))
    base_throw(BASE_UNSUPPORTED, op->loc, "the custom call @%s is reserved for the compiler",
               op->custom->target);
  ir_value *wrapped = mask_of_wrapped(op), *mask = wrapped ? wrapped : ir_searched_mask(op);
  if (mask) results[0] = find_by_routine(b, mask, op->out[0]->type, wrapped ? 0 : ir_count(mask));
  ir_value *ends = mask ? NULL : ir_searched_ends(op);
  if (ends)
    results[0] = call(b, ends, op->out[0]->type, (ir_custom_attrs){.target = owners_target});
  return mask || ends;
}

static cpu_library_call plan(base_arena *arena, const ir_op *op, const ir_dims *strides,
                             const cpu_machine *machine) {
  (void)strides;
  if (calls(op, owners_target)) {
    const rt_owners_plan made = {ir_count(op->in[0]), ir_count(op->out[0]), machine->threads};
    return (cpu_library_call){"rt_find_owners", base_arena_copy(arena, &made, 1, sizeof made),
                              sizeof made, 0, .flops = made.size};
  }
  const rt_find_plan made = {ir_count(op->in[0]), ir_count(op->out[0]),
                             (int64_t)ir_setting_number(op->custom->settings, "missing", 0),
                             machine->threads};
  return (cpu_library_call){"rt_find_true", base_arena_copy(arena, &made, 1, sizeof made),
                            sizeof made, 0, .flops = made.length};
}

const cpu_library_part cpu_library_find = {prepare, takes, plan, .reads_any_strides = false};
